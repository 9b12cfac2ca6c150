#pragma once

#include <span>

#include "core/function_ref.hpp"
#include "readers/catalogue/series.hpp"

namespace gridstream {

/// The latitudes and longitudes of one row of cells.
using RowVisitor = FunctionRef<void(Index row, std::span<const float> latitudes, std::span<const float> longitudes)>;

/// Some cells of a grid, and the budget for reading their positions, of which `index_bytes` are in use.
struct PositionScan {
  GridMap cells;
  Index rows = 0;
  Index columns = 0;
  Index budget_bytes = 0;
  Index index_bytes = 0;
};

/// Passes the 2-D coordinates of `series` to `visit`, row by row. A split's region decides the memory plan, so this
/// works before there is an Engine, on the calling thread.
void scan_positions(const Series& series, const PositionScan& scan, RowVisitor visit);

}  // namespace gridstream
