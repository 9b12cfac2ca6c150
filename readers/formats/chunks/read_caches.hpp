#pragma once

#include <map>
#include <memory>
#include <typeindex>

#include "core/containers/lru.hpp"
#include "core/threads/mutex.hpp"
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
    {
      const MutexLock lock{mutex_};
      if (const auto* known = files_.find(&location)) return *known;
    }
    std::shared_ptr<const Object> opened = location.reopen(stamp);
    const MutexLock lock{mutex_};
    return files_.insert(&location, std::move(opened));
  }

  /// A format's own cache, which is made at its first use from its share of the bytes.
  template <class Cache>
  Cache& of() {
    const MutexLock lock{mutex_};
    std::shared_ptr<void>& cache = by_type_[typeid(Cache)];
    if (!cache) cache = std::make_shared<Cache>(std::max(index_bytes_ / kFormatsWithAddresses, kLeastAddressBytes));
    return *static_cast<Cache*>(cache.get());
  }

  [[nodiscard]] ReadPace& pace() { return pace_; }

 private:
  static constexpr Index kOpenFiles = 48;
  static constexpr Index kFormatsWithAddresses = 2;
  /// So little is among the program's own memory. An address that does not fit is learnt again, under HDF5's lock.
  static constexpr Index kLeastAddressBytes = 2 * kMiB;

  Index index_bytes_;
  ReadPace pace_;
  /// A format's cache is made once, and never removed. Files are opened outside it.
  Mutex mutex_;
  Lru<const Location*, std::shared_ptr<const Object>> files_ GUARDED_BY(mutex_){kOpenFiles};
  std::map<std::type_index, std::shared_ptr<void>> by_type_ GUARDED_BY(mutex_);
};

}  // namespace gridstream
