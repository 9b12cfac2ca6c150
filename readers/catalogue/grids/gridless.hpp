#pragma once

#include "readers/catalogue/series.hpp"

namespace gridstream {

/// The layout of a series with no grid, such as co2(time), as maps on `grid` that have its value in every cell.
/// `stored` is the description's own layout, or that of a slice of it.
Layout as_even_maps(const std::shared_ptr<const Description>& series, const Layout& stored, const Grid& grid);

/// The value of such a variable at a step of its series, in one of its own channels.
float gridless_value(const Variable& variable, Index step, Index channel);

}  // namespace gridstream
