#include "loader/read/map_window.hpp"

#include <algorithm>

namespace gridstream {

Index Walk::run_within(Index i, Range bounds) const {
  if (cells.listed) {
    const auto first = cells.listed->cells.begin() + cells.place(i);
    return std::min(ceil_div(std::lower_bound(first, cells.listed->cells.end(), bounds.end) - first, cells.step),
                    count - i);
  }
  const Index cell = cells(i);
  const Index room = cells.step > 0 ? std::min(bounds.end, cells.length) - 1 - cell : cell - bounds.begin;
  return std::min(room / std::abs(cells.step) + 1, count - i);
}

Index Walk::run_length(Index i, Index chunk_length) const {
  const Index begin = cells(i) / chunk_length * chunk_length;
  return run_within(i, {begin, begin + chunk_length});
}

Index Walk::evenly_spaced(Index i, Index most) const {
  if (!cells.listed) return most;
  const Index* first = &cells.listed->cells[cells.place(i)];
  Index even = 1;
  while (even < most && first[even * cells.step] == *first + even * cells.step) ++even;
  return even;
}

Index Walk::parts_touched(Index chunk_length) const {
  Index runs = 0;
  for (Index i = 0; i < count; i += run_length(i, chunk_length)) ++runs;
  return cells.listed ? runs : std::min(runs, ceil_div(cells.length, chunk_length));
}

Packing MapWindow::packing() const {
  const Source& stored = source();
  Packing own = stored.packs_each_map() ? stored.packing_at(stored_window(*this).map) : stored.packing;
  if (factor == 1) return own;
  own.scale *= factor;
  own.offset *= factor;
  own.scaled = true;
  return own;
}

StoredWindow stored_window(const MapWindow& window) {
  const Variable& variable = window.variable();
  const Variable::Location at = variable.locate(window.step);
  const Placement& placement = *at.segment->placement;
  return {.source = &at.segment->source,
          .map = at.position(window.channel - variable.channels.begin),
          .rows = window.rows.through(placement.cells.y),
          .columns = window.columns.through(placement.cells.x)};
}

Range ChunkPart::cells() const {
  const Index down = (rect.rows.size() - 1) * rect.row_step;
  const Index across = (rect.columns.size() - 1) * rect.column_step;
  const Index lowest = first_cell + std::min<Index>(down, 0) + std::min<Index>(across, 0);
  return {lowest, lowest + std::abs(down) + std::abs(across) + 1};
}

void for_each_part_within(const ChunkPart& part, Range cells, FunctionRef<void(const ChunkPart&)> visit) {
  const Rect& rect = part.rect;
  if (const Range own = part.cells(); own.begin >= cells.begin && own.end <= cells.end) return visit(part);
  const Index step = std::abs(rect.column_step);
  const auto columns_of = [&](Index row) {
    const Index first = part.first_cell + row * rect.row_step;
    const Range ahead = rect.column_step > 0 ? Range{cells.begin - first, cells.end - first}
                                             : Range{first - cells.end + 1, first - cells.begin + 1};
    const auto column_at = [&](Index distance) {
      return std::clamp<Index>(step == 1 ? distance : ceil_div(distance, step), 0, rect.columns.size());
    };
    return Range{column_at(ahead.begin), column_at(ahead.end)};
  };
  for (Range rows; rows.end < rect.rows.size();) {
    rows = {rows.end, rows.end + 1};
    const Range columns = columns_of(rows.begin);
    if (columns.size() == 0) continue;
    while (rows.end < rect.rows.size() && columns_of(rows.end) == columns) ++rows.end;
    ChunkPart within = part;
    within.first_cell += rows.begin * rect.row_step + columns.begin * rect.column_step;
    within.rect.rows = {rect.rows.begin + rows.begin, rect.rows.begin + rows.end};
    within.rect.columns = {rect.columns.begin + columns.begin, rect.columns.begin + columns.end};
    visit(within);
  }
}

bool for_each_chunk_part(const StoredWindow& window, FunctionRef<bool(const ChunkPart&)> visit) {
  const Layout& layout = *window.source->layout;
  return for_each_chunk_part(window, layout.chunk, strides_of(layout.chunk), visit);
}

bool for_each_chunk_part(const StoredWindow& window, std::span<const Index> chunk_shape, std::span<const Index> strides,
                         FunctionRef<bool(const ChunkPart&)> visit) {
  const Layout& layout = *window.source->layout;
  const Walk& rows = window.rows;
  const Walk& columns = window.columns;
  const Index row_stride = layout.y_axis < 0 ? 0 : strides[layout.y_axis];
  ChunkPart part{.rect = {.packing = &window.source->packing,
                          .row_step = rows.cells.step * row_stride,
                          .column_step = columns.cells.step * strides[layout.x_axis]}};
  Index map_offset = 0;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    part.chunk[axis] = window.map[axis] / chunk_shape[axis];
    map_offset += window.map[axis] % chunk_shape[axis] * strides[axis];
  }
  const Index chunk_rows = layout.y_axis < 0 ? 1 : chunk_shape[layout.y_axis];
  const Index chunk_columns = chunk_shape[layout.x_axis];
  for (Index row = 0; row < rows.count; row += part.rect.rows.size()) {
    const Index y = rows.cells(row);
    part.rect.rows = {window.first_row + row, window.first_row + row + rows.run_length(row, chunk_rows)};
    for (Index column = 0; column < columns.count; column += part.rect.columns.size()) {
      const Index x = columns.cells(column);
      const Index count = columns.evenly_spaced(column, columns.run_length(column, chunk_columns));
      part.rect.columns = {window.first_column + column, window.first_column + column + count};
      if (layout.y_axis >= 0) part.chunk[layout.y_axis] = y / chunk_rows;
      part.chunk[layout.x_axis] = x / chunk_columns;
      part.first_cell = map_offset + y % chunk_rows * row_stride + x % chunk_columns * strides[layout.x_axis];
      if (!visit(part)) return false;
    }
  }
  return true;
}

}  // namespace gridstream
