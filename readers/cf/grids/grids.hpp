#pragma once

#include "readers/cf/grids/projections.hpp"
#include "readers/cf/roles.hpp"
#include "readers/geometry/grid_memory.hpp"

namespace gridstream {

/// An outline, if `memory` has no room for it.
Grid read_grid(const CoordinateIndex& index, const Array& variable, const Roles& roles, GridMemory& memory);

}  // namespace gridstream
