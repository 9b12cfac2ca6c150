#include "loader/engine/cell_positions.hpp"

#include "loader/engine/gather.hpp"
#include "loader/engine/memory_plan.hpp"
#include "readers/catalogue/coordinates.hpp"

namespace gridstream {

void scan_positions(const Series& series, const PositionScan& scan, RowVisitor visit) {
  const Series positions = open_coordinates(series);
  const MemoryPlan memory =
      plan_memory({.budget_bytes = scan.budget_bytes, .index_bytes = scan.index_bytes, .series = {&positions}});
  const auto pool = memory.make_pool(1);
  std::vector<float> latitudes(scan.columns);
  std::vector<float> longitudes(scan.columns);
  const Walk columns{scan.cells.x, scan.columns};
  for (Index row = 0; row < scan.rows; ++row) {
    const Walk one_row = Walk::over(scan.cells.y, {row, row + 1});
    read_window(*pool, {.series = &positions, .channel = 0, .rows = one_row, .columns = columns}, latitudes.data());
    read_window(*pool, {.series = &positions, .channel = 1, .rows = one_row, .columns = columns}, longitudes.data());
    visit(row, latitudes, longitudes);
  }
}

}  // namespace gridstream
