#include "loader/hold/cell_positions.hpp"

#include "core/threads/interruption.hpp"
#include "loader/hold/gather.hpp"
#include "loader/memory/memory_plan.hpp"
#include "readers/catalogue/grids/coordinates.hpp"

namespace gridstream {

Index bytes_to_scan_positions(const Grid& grid) { return grid.reading_bytes + 2 * kSweepTileBytes; }

void scan_positions(const Series& series, const PositionScan& scan, GridMemory& memory, RowVisitor visit) {
  const Index room_bytes = bytes_to_scan_positions(*series.grid);
  const GridMemory::Hold held = memory.hold(room_bytes);
  const Series positions = open_coordinates(series);
  MemoryPlan plan = plan_least_memory({.series = {&positions}});
  plan.budget_bytes = std::max(plan.budget_bytes, room_bytes);  // The rest keeps a row's chunks for the next row.
  PieceCache pieces{plan, 1};
  std::vector<float> latitudes(scan.columns);
  std::vector<float> longitudes(scan.columns);
  const Walk columns{scan.cells.x, scan.columns};
  for (Index row = 0; row < scan.rows; ++row) {
    Interruptible::poll();
    const Walk one_row = Walk::over(scan.cells.y, {row, row + 1});
    read_window(pieces, {.series = &positions, .channel = 0, .rows = one_row, .columns = columns}, latitudes.data());
    read_window(pieces, {.series = &positions, .channel = 1, .rows = one_row, .columns = columns}, longitudes.data());
    visit(row, latitudes, longitudes);
  }
}

}  // namespace gridstream
