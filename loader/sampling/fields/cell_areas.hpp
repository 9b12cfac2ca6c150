#pragma once

#include <array>
#include <vector>

#include "readers/cf/grid.hpp"

namespace gridstream {

/// Numbers in proportion to the areas of a flat grid's cells: those that its file gives; else, where the cells lie in
/// rings of latitude, their shares of the rings; else their Voronoi areas. NaN for a cell without a position, and empty
/// if the grid has neither areas nor positions.
std::vector<float> cell_areas(const Grid& grid);

/// The distances from a cell to the one before it and to the one after. An end takes its one distance twice.
std::array<double, 2> distances_to_neighbours(const std::vector<double>& degrees, Index cell);

/// The change of sin(latitude) across a row, whose edges lie halfway to its neighbours, and end at the poles.
double band_height(const std::vector<double>& latitudes, Index row);

}  // namespace gridstream
