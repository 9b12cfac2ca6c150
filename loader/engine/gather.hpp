#pragma once

#include "gpu/cpu/convert.hpp"
#include "loader/engine/chunk_pool.hpp"
#include "readers/catalogue/series.hpp"

namespace gridstream {

/// `count` cells along one axis of a series' grid.
struct Walk {
  AxisMap cells;
  Index count = 0;

  /// Every `stride`th of the cells of `view` in `range`.
  static Walk over(const AxisMap& view, Range range, Index stride = 1) {
    return {view.after({range.begin, stride, view.length}), ceil_div(range.size(), stride)};
  }

  /// How many cells from the ith on lie in one chunk of `chunk_length`.
  [[nodiscard]] Index run_length(Index i, Index chunk_length) const;
};

/// A part of one map of a series.
struct MapWindow {
  const Series* series = nullptr;
  Index step = 0;
  Index channel = 0;
  Walk rows, columns;
  std::span<const Range> steps_to_keep;  ///< Of a chunk that has to be decoded, besides the one asked for.
  bool once = false;                     ///< Its chunks are unlikely to be wanted again while the pool could keep them.

  [[nodiscard]] const Variable& variable() const { return series->variables[series->channels[channel].variable]; }
  [[nodiscard]] const Packing& packing() const { return variable().locate(step).segment->source.packing; }
};

/// Passes the window's stored cells to `visit`, one rectangle for each chunk. Flips, rotations and the order of the
/// dimensions end here: they are only steps of the rectangles.
/// Without `wait`, it returns false at the first chunk that another thread is still loading.
bool gather(ChunkPool& pool, const MapWindow& window, bool wait, ReadCounters& counters,
            FunctionRef<void(const Rect&)> visit);

/// The window's physical values, row after row.
void read_window(ChunkPool& pool, const MapWindow& window, float* out);

/// How many chunks of a segment a walk along y or x touches.
Index chunks_touched(const Segment& segment, const Walk& walk, bool along_y);

}  // namespace gridstream
