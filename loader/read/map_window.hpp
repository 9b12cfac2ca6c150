#pragma once

#include <span>

#include "core/function_ref.hpp"
#include "gpu/cpu/convert.hpp"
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

  /// The same cells in an array whose axis `placement` leads to.
  [[nodiscard]] Walk through(const AxisMap& placement) const { return {placement.after(cells), count}; }

  /// Its cells number `some.begin` up to `some.end`.
  [[nodiscard]] Walk part(Range some) const { return {cells.from(some.begin), some.size()}; }

  /// How many cells from the ith on lie in `bounds`, which hold the ith, before the walk leaves them or wraps.
  [[nodiscard]] Index run_within(Index i, Range bounds) const;

  /// How many chunks of this length it meets.
  [[nodiscard]] Index parts_touched(Index chunk_length) const;

  /// How many cells from the ith on lie in one chunk of `chunk_length`.
  [[nodiscard]] Index run_length(Index i, Index chunk_length) const;

  /// How many of the `most` cells from the ith on are one step apart: all, unless the cells are listed.
  [[nodiscard]] Index evenly_spaced(Index i, Index most) const;
};

class Cutout;
class DiskPool;

/// A part of one map of a series, and where its cells are best found.
struct MapWindow {
  const Series* series = nullptr;
  Index step = 0;
  Index channel = 0;
  Walk rows, columns;
  std::span<const Range> steps_to_keep;  ///< Of a chunk that has to be decoded, besides the one asked for.
  bool once = false;                     ///< Its chunks are unlikely to be wanted again while the pool could keep them.
  const Cutout* cutout = nullptr;
  DiskPool* disk = nullptr;
  double factor = 1;  ///< For a term of a sum: its physical values are multiplied by this.

  [[nodiscard]] const Variable& variable() const { return series->variables[series->channels[channel].variable]; }
  [[nodiscard]] const Source& source() const { return variable().locate(step).segment->source; }
  [[nodiscard]] Packing packing() const;
};

/// A window in the terms of the array that stores it.
struct StoredWindow {
  const Source* source = nullptr;
  Position map{};  ///< Along all axes but y and x.
  Walk rows, columns;
  Index first_row = 0;  ///< Where it lies in the window that it is a part of.
  Index first_column = 0;

  [[nodiscard]] StoredWindow part(Range some_rows, Range some_columns) const {
    return {source,
            map,
            rows.part(some_rows),
            columns.part(some_columns),
            first_row + some_rows.begin,
            first_column + some_columns.begin};
  }
};

StoredWindow stored_window(const MapWindow& window);

/// The cells of a window that lie in one chunk.
struct ChunkPart {
  Position chunk{};
  Index first_cell = 0;  ///< In the chunk.
  Rect rect;             ///< Without its data.

  /// Of the chunk, from the part's lowest cell to its highest.
  [[nodiscard]] Range cells() const;
};

/// Visits what lies within some `cells` of its chunk: whole rows together, and a row that is cut by itself.
void for_each_part_within(const ChunkPart& part, Range cells, FunctionRef<void(const ChunkPart&)> visit);

/// Stops, and returns false, when `visit` does.
bool for_each_chunk_part(const StoredWindow& window, FunctionRef<bool(const ChunkPart&)> visit);

/// The same, as if the array had other chunks.
bool for_each_chunk_part(const StoredWindow& window, std::span<const Index> chunk_shape, std::span<const Index> strides,
                         FunctionRef<bool(const ChunkPart&)> visit);

}  // namespace gridstream
