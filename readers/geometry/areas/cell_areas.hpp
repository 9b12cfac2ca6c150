#pragma once

#include <span>
#include <vector>

#include "readers/geometry/geometry.hpp"

// Numbers in proportion to the areas of cells, for each kind of grid.

namespace gridstream {

/// For a flat grid: those that its file gives; else, where the cells lie in rings of latitude, their shares of the
/// rings; else their Voronoi areas. NaN for a cell without a position, and empty if the grid has neither areas nor
/// positions.
SharedList<float> flat_cell_areas(const Grid& grid, GridMemory& memory);

/// For a rectilinear grid, a cell's area is its row's height times its column's width. The height is the change of
/// sin(latitude) across the row, which ends at the poles. The width is in degrees.
std::vector<double> band_heights(std::span<const double> latitudes);
std::vector<double> column_widths(std::span<const double> longitudes);

/// For any other grid of rows: the parallelogram of one step along the rows and one along the columns.
void scan_areas_by_neighbours(const Geometry& geometry, const CellWindow& window, GridMemory& memory,
                              CellVisitor<double> visit);

}  // namespace gridstream
