#include "writers/cache/region_choice.hpp"

#include <algorithm>
#include <tuple>

#include "loader/fields/selection.hpp"

namespace gridstream::cache {
namespace {

/// The shortest run of cells that holds all that are used. It may go round the end of an axis that wraps.
std::pair<AxisMap, std::vector<double>> covering(const GridAxis& axis, const std::vector<bool>& used, bool wraps) {
  const Index size = axis.size();
  Index first = std::find(used.begin(), used.end(), true) - used.begin();
  Index last = used.rend() - std::find(used.rbegin(), used.rend(), true) - 1;
  Index widest = size - 1 - last + first;
  for (Index cell = first, previous = first, end = last; wraps && cell <= end; ++cell) {
    if (!used[cell]) continue;
    if (const Index gap = cell - previous - 1; gap > widest) {
      widest = gap;
      first = cell;
      last = previous;
    }
    previous = cell;
  }
  const AxisMap cells{first, 1, size};
  std::vector<double> values;
  for (Index i = 0; i < size - widest; ++i) values.push_back(axis.values[cells(i)]);
  return {cells, values};
}

/// Of a flat grid, just those that are used.
void choose_cells(const Grid& grid, const std::vector<bool>& used, GridMemory& memory, SchemaRequest& request) {
  const Index count = std::count(used.begin(), used.end(), true);
  const auto first = std::find(used.begin(), used.end(), true);
  Index next = first - used.begin();
  request.cells.x = {next, 1, grid.x.size()};
  if (std::find(first, first + count, false) != first + count) {
    const auto list_cells = [&](Index /*first*/, std::span<Index> piece) {
      for (Index& cell : piece) {
        while (!used[next]) ++next;
        cell = next++;
      }
    };
    request.cells.x = AxisMap::onto(memory.list<Index>(count, list_cells), grid.x.size());
  }
  request.x = memory.pick(grid.x.values, request.cells.x, count);
}

}  // namespace

void choose_region(const OpenedJob& opened, SchemaRequest& request) {
  const Grid& grid = *request.field.series.grid;
  std::vector<bool> rows(grid.y.size());
  std::vector<bool> columns(grid.x.size());
  for (const Split& split : opened.job().splits) {
    const View view = view_of(opened, split);
    for (Index i = 0; i < view.y.size(); ++i) rows[view.y.cells(i)] = true;
    for (Index i = 0; i < view.x.size(); ++i) columns[view.x.cells(i)] = true;
  }
  std::tie(request.cells.y, request.y) = covering(grid.y, rows, false);
  if (grid.is_flat) return choose_cells(grid, columns, opened.grid_memory(), request);
  std::tie(request.cells.x, request.x) = covering(grid.x, columns, grid.is_global());
}

}  // namespace gridstream::cache
