#pragma once

#include "readers/catalogue/series.hpp"

namespace gridstream {

/// The 2-D latitudes and longitudes of a series that has them, as a series of two channels.
Series open_coordinates(const Series& series);

}  // namespace gridstream
