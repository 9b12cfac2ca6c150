#pragma once

#include "loader/hold/engine.hpp"
#include "readers/formats/zarr/chunks/shard.hpp"
#include "writers/cache/plan.hpp"

namespace gridstream::cache {

/// Writes the shards of one array. Each is made by one thread, so that its bytes do not depend on timing.
///
/// It works in slabs: one row of tiles, for as many steps as a source chunk has. A slab is filled chunk by chunk, so
/// it needs only one at a time. The pool keeps those that the next slab needs too, if it has room.
class ShardWriter {
 public:
  /// Slabs take at most `slab_bytes`, or one tile for each channel of a shard.
  ShardWriter(const FolderPlan& folder, const ArrayPlan& plan, Index slab_bytes);

  /// Beyond this a slab gains nothing: it has all steps of a source chunk, and is wide enough for merged reads.
  static Index useful_slab_bytes(const ArrayPlan& plan);

  /// What one thread takes for itself, and what it would like the pool to keep.
  [[nodiscard]] Index own_bytes() const;
  [[nodiscard]] Index pool_bytes() const;

  struct Task {
    PieceCache& pieces;
    Position shard;
    const File& out;
    const Object* previous;  ///< The shard as it is, if it holds steps that stay.
    Index run;
    std::atomic<Index>& cell_bytes_done;
  };

  /// Returns the shard's size.
  [[nodiscard]] Index write(const Task& task) const;

  /// Lists what write() will read for a shard.
  void announce(PieceCache& pieces, const Position& shard, Needs& needs) const;

  /// Stored bytes for each byte of cells, judged by a few tiles.
  [[nodiscard]] double sample_ratio(Engine& engine) const;

 private:
  class Work;

  /// A box of the array, with a range for each axis.
  using Slab = std::vector<Range>;

  /// Up to the end of the source's chunk.
  [[nodiscard]] Index steps_at_once(Index step) const;
  /// Until `visit` returns false.
  void for_each_slab(const Position& shard, FunctionRef<void(const Slab&)> visit) const;
  void for_each_map_of(const Slab& slab, FunctionRef<void(const Position& map, Index number)> visit) const;
  /// Visits a slab chunk by chunk: each window, and the place of its first cell among the slab's.
  void for_each_window_of(const Slab& slab, FunctionRef<void(const MapWindow&, Index cell)> visit) const;
  [[nodiscard]] MapWindow window(const Position& map, Range rows, Range columns) const;

  const FolderPlan& folder_;
  const ArrayPlan& plan_;
  int y_;  ///< The axis; x follows.
  Index tile_rows_, tile_columns_, tile_bytes_;
  Index slab_steps_ = 1;
  Index slab_tiles_ = 1;  ///< Along x.
  Index channels_ = 1;    ///< In a shard.
};

}  // namespace gridstream::cache
