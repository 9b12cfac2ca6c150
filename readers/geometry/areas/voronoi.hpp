#pragma once

#include <span>
#include <vector>

#include "readers/geometry/cell_tree.hpp"

namespace gridstream {

/// What voronoi_areas() takes while it runs, beside its result.
inline constexpr Index kVoronoiBytesPerPoint = CellTree::kBytesPerCell;

/// For each point, given in degrees, the area of the unit sphere that is nearer to it than to any other. At the edge of
/// a mesh a cell reaches as far outwards as it does inwards. Points that coincide share their area, and one without a
/// position has NaN. It looks for an interrupt.
std::vector<float> voronoi_areas(std::span<const double> latitudes, std::span<const double> longitudes);

}  // namespace gridstream
