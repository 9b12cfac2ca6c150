#pragma once

#include "readers/cf/grid.hpp"
#include "readers/cf/roles.hpp"

namespace gridstream {

Grid read_grid(const CoordinateIndex& index, const Array& variable, const Roles& roles);

/// The array whose attributes give the variable's projection, or null.
const Array* find_grid_mapping(const Container& file, const Array& variable);

}  // namespace gridstream
