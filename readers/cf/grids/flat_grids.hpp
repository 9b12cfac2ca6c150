#pragma once

#include "readers/cf/roles.hpp"
#include "readers/geometry/grid_memory.hpp"

// Grids that are lists of cells: reduced Gaussian ones, HEALPix, meshes and sites.

namespace gridstream {

/// As the name of the y dimension: there is none.
inline constexpr std::string_view kNoRows = "none";
/// The y dimension, of length 1, that a flat grid has in a cache.
inline constexpr std::string_view kRowOfCells = "row_of_cells";

/// The dimension of a variable that lists its cells, or -1. `roles` has the names and the time.
int find_cell_axis(const CoordinateIndex& index, const Array& variable, const Roles& roles);

/// Some of a list of latitudes or longitudes, from the `first` on.
void read_degrees(const Container& file, const Array& array, Index first, std::span<double> degrees);

/// What reading some values of a coordinate takes beside them.
Index bytes_to_read_from(const Array& array);

/// All but its projection. An outline, if `memory` has no room for it.
Grid read_flat_grid(const CoordinateIndex& index, const Array& variable, const Roles& roles, GridMemory& memory);

}  // namespace gridstream
