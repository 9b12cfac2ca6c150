#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "core/threads/stopwatch.hpp"
#include "readers/formats/source.hpp"
#include "readers/formats/zarr/changes/chunk_watch.hpp"

namespace gridstream::zarr {

inline constexpr std::string_view kFormatName = "zarr";

/// The key of the metadata at the root of a folder; empty if the folder is not a Zarr store.
std::string root_key(const Location& folder);

class OpenStore final : public Store {
 public:
  explicit OpenStore(Location folder);

  [[nodiscard]] std::string_view format() const override { return kFormatName; }
  [[nodiscard]] FileStamp stamp() const override { return stamp_; }
  [[nodiscard]] Index edition() const override { return cache_edition_.value_or(stamp_.modified_ns); }

  void add_stamps(const Layout& layout, const ArrayCells& cells, StampTaker& taker) const override;
  [[nodiscard]] Index sample_contents(const Layout& layout, const ArrayCells& cells) const override;
  [[nodiscard]] Location first_object(const Layout& layout, const ArrayCells& cells) const override;

  /// A cache, or a remote store, may have grown. A remote one is asked at most once a second.
  void require_unchanged() const override;

  [[nodiscard]] bool is_version_3() const { return root_key_ == "zarr.json"; }
  [[nodiscard]] bool is_cache() const { return cache_id_.has_value(); }
  [[nodiscard]] ChunkWatch& watch() const { return watch_; }

 private:
  [[nodiscard]] Index read_codings() const;
  void require_same_root() const;

  Location folder_;
  mutable ChunkWatch watch_{folder_};
  std::string root_key_;
  FileStamp stamp_;
  std::optional<Index> cache_id_, cache_edition_;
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
