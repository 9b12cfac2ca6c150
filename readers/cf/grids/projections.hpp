#pragma once

#include "readers/cf/roles.hpp"
#include "readers/geometry/grid.hpp"

// The ways in which files state a projection: CF's grid mappings, WKT, PROJ strings and EPSG codes, under the
// attributes of CF, GDAL, rioxarray and GeoZarr; and IOAPI's numbers.

namespace gridstream {

/// The array whose attributes give the variable's projection, or null.
const Array* find_grid_mapping(const Container& file, const Array& variable);

/// Sets the projection and the mapping numbers of a grid that has its axes.
void read_projection(const CoordinateIndex& index, const Array& variable, Grid& grid);

/// Adds to the attributes of a grid mapping what they lack for read_projection() to find the grid's projection again.
void complete_grid_mapping(const Grid& grid, Attributes& mapping);

}  // namespace gridstream
