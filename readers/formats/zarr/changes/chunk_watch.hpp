#pragma once

#include <map>
#include <tuple>

#include "core/threads/mutex.hpp"
#include "readers/formats/zarr/changes/sightings.hpp"
#include "storage/source_stamp.hpp"

namespace gridstream::zarr {

/// Tells what has become of a store's objects since it was opened, and takes their stamps. Thread-safe.
///
///   on disk        Each object is asked for its stamp. A folder's date tells that one may have been deleted,
///                  unless a listing from before that date shows that it never was there.
///   in a bucket    One listing of an array gives all of its stamps.
///   on a server    A sample of the objects stands for all. So it does where a listing would take more requests than
///                  the result reads steps.
///
/// Remote stamps are kept for bands of rows. Bands lie at fixed rows, so that they stay the same as the store grows,
/// and get wider with the row's number, so that 40 years have about a thousand.
class ChunkWatch {
 public:
  explicit ChunkWatch(Location store) : store_(std::move(store)), is_remote_(store_.is_remote()) {}

  /// Call it for each remote object that is opened.
  void note(const Layout& layout, const Position& object, const FileStamp& stamp);

  /// Call it for each array that will be read, before the store may be written to. It lists an array on disk if that
  /// is quick. Others are listed once they prove to be sparse.
  void expect_reads(const Layout& layout);

  /// For an object that was found absent: whether it may have been there when the store was opened. `document` is
  /// its array's metadata.
  [[nodiscard]] bool may_have_vanished(const Layout& layout, const Position& object, const Location& document);

  /// Adds the stamp of an object that has just been opened.
  void add_stamp(const Layout& layout, const Position& object, const FileStamp& stamp, StampTaker& taker);

  /// `is_vouched_for` names the objects on disk that need no stamp.
  void add_stamps(const ObjectRows& objects, Index steps_in_all, FunctionRef<bool(const Location&)> is_vouched_for,
                  StampTaker& taker);

 private:
  /// A stamp for the objects of each band, by its first row.
  using Bands = std::map<Index, FileStamp>;

  /// Sorted digests of the names in the outermost folder of an array's objects.
  using Names = std::vector<Index>;

  /// Null if names had come or gone there before it was first asked.
  std::shared_ptr<const Names> names_at_opening(const Layout& layout);
  [[nodiscard]] bool was_never_written(const ObjectGrid& grid, const Position& object);

  [[nodiscard]] Location location_of(const ObjectGrid& grid, const Position& object) const;
  [[nodiscard]] bool is_since_opening(Index time_ns) const;
  [[nodiscard]] FileStamp settled(const ObjectGrid& grid, const Position& object, FileStamp stamp);

  void add_from_disk(const ObjectRows& objects, FunctionRef<bool(const Location&)> is_vouched_for, StampTaker& taker);
  [[nodiscard]] bool add_from_listing(const ObjectRows& objects, StampTaker& taker);
  [[nodiscard]] std::shared_ptr<const Bands> list_bands(const ObjectRows& objects);
  void add_from_sample(const ObjectRows& objects, StampTaker& taker);

  const Location store_;
  const bool is_remote_;
  const Index opened_ns_ = file_clock_ns();
  Sightings sightings_;

  /// Each answer is kept as it was first given. No request is made, and no other lock taken, under it.
  Mutex mutex_;
  /// By the prefix of the array's keys, the axis and the end of the rows. Null if it cannot be listed.
  std::map<std::tuple<std::string, int, Index>, std::shared_ptr<const Bands>> listings_ GUARDED_BY(mutex_);
  std::map<std::string, FileStamp> sampled_ GUARDED_BY(mutex_);  ///< By key. All zeros for an absent object.
  std::map<std::string, std::shared_ptr<const Names>> names_ GUARDED_BY(mutex_);  ///< By the prefix of the keys.
};

}  // namespace gridstream::zarr
