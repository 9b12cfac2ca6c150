#include "loader/engine/gather.hpp"

namespace gridstream {

Index Walk::run_length(Index i, Index chunk_length) const {
  const Index cell = cells(i);
  const Index begin = cell / chunk_length * chunk_length;
  const Index room = cells.step > 0 ? std::min(begin + chunk_length, cells.length) - 1 - cell : cell - begin;
  return std::min(room / std::abs(cells.step) + 1, count - i);
}

bool gather(ChunkPool& pool, const MapWindow& window, bool wait, ReadCounters& counters,
            FunctionRef<void(const Rect&)> visit) {
  const Variable& variable = window.variable();
  const Variable::Location at = variable.locate(window.step);
  const Source& source = at.segment->source;
  const Placement& placement = *at.segment->placement;
  const Layout& layout = *source.layout;
  pool.verify(*source.file);

  // All axes but y and x are fixed, and so are the piece and the plane's place in it.
  Position cell = placement.channels[window.channel - variable.channels.begin];
  if (layout.time_axis >= 0) cell[layout.time_axis] = at.index;
  const Position strides = strides_of(layout.chunk);
  Position chunk{};
  Index plane_offset = 0;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    chunk[axis] = cell[axis] / layout.chunk[axis];
    plane_offset += cell[axis] % layout.chunk[axis] * strides[axis];
  }
  const Index cell_bytes = size_bytes(layout.type);
  const PieceShape shape{layout};
  const Index step_in_chunk = at.index % layout.chunk_steps();
  const Index piece = step_in_chunk / shape.steps;
  plane_offset -= piece * (shape.size_bytes / cell_bytes);
  const auto also_keep = [&](Index other) {
    const Index first = window.step - step_in_chunk + other * shape.steps;
    return at.index - window.step + first < layout.steps() &&
           std::any_of(window.steps_to_keep.begin(), window.steps_to_keep.end(), [&](Range kept) {
             return kept.overlaps({first, first + shape.steps});
           });
  };

  const Walk rows{placement.cells.y.after(window.rows.cells), window.rows.count};
  const Walk columns{placement.cells.x.after(window.columns.cells), window.columns.count};
  const Index chunk_rows = layout.chunk[layout.y_axis];
  const Index chunk_columns = layout.chunk[layout.x_axis];
  std::optional<ChunkPool::Bypass> bypass;
  if (window.once && can_read_in_passing(layout)) bypass.emplace(pool, source, counters);
  const bool reads_rows =
      columns.cells.step > 0 && columns.cells.step <= chunk_columns && layout.x_axis == layout.rank() - 1;
  Rect rect{.packing = &source.packing,
            .row_step = rows.cells.step * strides[layout.y_axis],
            .column_step = columns.cells.step * strides[layout.x_axis]};
  while (rect.rows.end < rows.count) {
    rect.rows = {rect.rows.end, rect.rows.end + rows.run_length(rect.rows.end, chunk_rows)};
    const Index y = rows.cells(rect.rows.begin);
    for (rect.columns = {}; rect.columns.end < columns.count;) {
      rect.columns = {rect.columns.end, rect.columns.end + columns.run_length(rect.columns.end, chunk_columns)};
      const Index x = columns.cells(rect.columns.begin);
      chunk[layout.y_axis] = y / chunk_rows;
      chunk[layout.x_axis] = x / chunk_columns;
      const ChunkPool::Pin pin =
          bypass ? ChunkPool::Pin{} : pool.acquire({source, chunk, piece, also_keep}, wait, counters);
      if (!bypass && !pin) return false;
      const Index last_x = x + (columns.count - 1 - rect.columns.begin) * columns.cells.step;
      const Index ahead = reads_rows ? last_x / chunk_columns - x / chunk_columns : 0;
      rect.data =
          (bypass ? bypass->read(chunk, ahead) : pin.data()) +
          (plane_offset + y % chunk_rows * strides[layout.y_axis] + x % chunk_columns * strides[layout.x_axis]) *
              cell_bytes;
      visit(rect);
    }
  }
  return true;
}

void read_window(ChunkPool& pool, const MapWindow& window, float* out) {
  ReadCounters unused;
  gather(pool, window, true, unused,
         [&](const Rect& rect) { convert_rect(rect, {.cells = out, .columns = window.columns.count}); });
}

Index chunks_touched(const Segment& segment, const Walk& walk, bool along_y) {
  const Layout& layout = *segment.source.layout;
  const int axis = along_y ? layout.y_axis : layout.x_axis;
  const Walk stored{(along_y ? segment.placement->cells.y : segment.placement->cells.x).after(walk.cells), walk.count};
  Index runs = 0;
  for (Index i = 0; i < stored.count; i += stored.run_length(i, layout.chunk[axis])) ++runs;
  return std::min(runs, ceil_div(layout.shape[axis], layout.chunk[axis]));
}

}  // namespace gridstream
