#pragma once

#include <memory>
#include <vector>

#include "readers/geometry/grid.hpp"

namespace gridstream {

/// For the image of a geostationary satellite: the columns of each row that show the Earth. Empty for any other grid,
/// and for one that shows nothing else, or nothing of it.
std::vector<Range> find_columns_on_disc(const std::shared_ptr<const Grid>& grid);

}  // namespace gridstream
