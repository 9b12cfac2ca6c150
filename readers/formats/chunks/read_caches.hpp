#pragma once

#include <algorithm>
#include <memory>
#include <typeindex>

#include "core/containers/shared_cache.hpp"
#include "readers/formats/chunks/counters.hpp"
#include "readers/formats/source.hpp"

namespace gridstream {

/// What the reads of one dataset keep for each other: open files, and whatever each format has learnt about where
/// chunks lie. Thread-safe.
class ReadCaches {
 public:
  /// The formats keep up to `index_bytes` of chunk addresses.
  explicit ReadCaches(Index index_bytes) : index_bytes_(index_bytes) {}

  /// `location` is known by its address, so it must outlive this.
  std::shared_ptr<const Object> open(const SourceFile& file) { return open(file, file.stamp); }
  std::shared_ptr<const Object> open(const Location& location, const FileStamp& stamp) {
    if (auto known = files_.find(&location)) return std::move(*known);
    return files_.insert(&location, location.reopen(stamp));
  }

  /// A format's own cache, which is made at its first use from its share of the bytes.
  template <class Cache>
  Cache& of() {
    if (const auto known = by_type_.find(typeid(Cache))) return *static_cast<Cache*>(known->get());
    const Index size_bytes = std::max(index_bytes_ / kFormatsWithAddresses, kLeastAddressBytes);
    return *static_cast<Cache*>(by_type_.insert(typeid(Cache), std::make_shared<Cache>(size_bytes)).get());
  }

  [[nodiscard]] ReadPace& pace() { return pace_; }

 private:
  static constexpr Index kOpenFiles = 48;
  static constexpr Index kFormatsWithAddresses = 2;
  /// So little is among the program's own memory. An address that does not fit is learnt again, under HDF5's lock.
  static constexpr Index kLeastAddressBytes = 2 * kMiB;

  Index index_bytes_;
  ReadPace pace_;
  SharedCache<const Location*, std::shared_ptr<const Object>> files_{kOpenFiles};
  SharedCache<std::type_index, std::shared_ptr<void>> by_type_{kHuge};
};

}  // namespace gridstream
