#pragma once

#include <span>

#include "loader/fields/footprint.hpp"

namespace gridstream {

/// Weather is stored time by time, and the series at sites are often stored site by site. A block of one time and all
/// sites suits the weather, but would decode most of the sites' file anew. So where the sites' values fit in a share of
/// the pool, this makes their fields resident: they stay decoded, as static maps do, and blocks go by the weather
/// alone.
void make_sites_resident(const OpenedJob& opened, std::span<Footprint> footprints, Index pool_bytes);

}  // namespace gridstream
