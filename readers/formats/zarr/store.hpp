#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "core/reporter.hpp"
#include "core/stopwatch.hpp"
#include "readers/formats/source.hpp"

namespace gridstream::zarr {

inline constexpr std::string_view kFormatName = "zarr";

/// The key of the metadata at the root of a folder; empty if the folder is not a Zarr store.
std::string root_key(const Location& folder);

class OpenStore final : public Store {
 public:
  /// Warns if it is a cache whose sources have changed.
  OpenStore(Location folder, Reporter& reporter);

  [[nodiscard]] std::string_view format() const override { return kFormatName; }
  [[nodiscard]] FileStamp stamp() const override { return stamp_; }
  [[nodiscard]] Index edition() const override { return cache_id_.value_or(stamp_.modified_ns); }

  /// A cache, or a remote store, may have grown. A remote one is asked at most once a second.
  void require_unchanged() const override;

  [[nodiscard]] bool is_version_3() const { return root_key_ == "zarr.json"; }
  [[nodiscard]] bool is_cache() const { return cache_id_.has_value(); }

 private:
  [[nodiscard]] Index read_codings() const;
  void require_same_root() const;

  Location folder_;
  std::string root_key_;
  FileStamp stamp_;
  std::optional<Index> cache_id_;
  std::optional<Index> codings_;  ///< Of a remote Zarr 3 store.
  Stopwatch age_;
  mutable std::atomic<Index> asked_at_ns_ = 0;
  mutable std::atomic<Index> accepted_ns_;  ///< The root's modification time, which an append moves.
};

/// For a source that is a Zarr store.
inline const OpenStore& store_of(const SourceFile& file) { return static_cast<const OpenStore&>(*file.store); }

/// Whether the source is one of our caches.
inline bool is_cache(const SourceFile& file) {
  return file.store && file.store->format() == kFormatName && store_of(file).is_cache();
}

}  // namespace gridstream::zarr
