#pragma once

#include <optional>
#include <string>

#include "readers/geometry/grid.hpp"

// Whether two files mean the same cells, in whatever units and words.

namespace gridstream {

/// Finds the cells of `wanted` in `grid`, flipped or rotated if need be. `grid` may hold more.
/// On failure, returns nothing and says in `difference` how `grid` differs.
std::optional<GridMap> find_cells(const Grid& wanted, const Grid& grid, std::string& difference);

/// For two projected or rotated grids: whether equal coordinates, once their units are converted, mean the same place.
/// Then rows lie along rows, and columns along columns.
bool share_a_plane(const Grid& a, const Grid& b);

}  // namespace gridstream
