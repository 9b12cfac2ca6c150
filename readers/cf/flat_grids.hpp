#pragma once

#include "readers/cf/grid.hpp"
#include "readers/cf/roles.hpp"

// Grids that are lists of cells: reduced Gaussian ones, HEALPix and meshes.

namespace gridstream {

/// As the name of the y dimension: there is none.
inline constexpr std::string_view kNoRows = "none";
/// The y dimension, of length 1, that a flat grid has in a cache.
inline constexpr std::string_view kRowOfCells = "row_of_cells";

/// The dimension of a variable that lists its cells, or -1. `roles` has the names and the time.
int find_cell_axis(const CoordinateIndex& index, const Array& variable, const Roles& roles);

/// Throws ErrorCode::unsupported, with the bare cause, if the x of `roles` lists stations or observations.
void refuse_stations(const CoordinateIndex& index, const Array& variable, const Roles& roles);

/// Of a list of latitudes or longitudes.
std::vector<double> read_degrees(const Container& file, const Array& array);

/// All but its projection.
Grid read_flat_grid(const CoordinateIndex& index, const Array& variable, const Roles& roles);

}  // namespace gridstream
