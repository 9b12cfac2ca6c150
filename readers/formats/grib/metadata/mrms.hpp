#pragma once

#include <optional>
#include <vector>

#include "readers/formats/grib/framing/messages.hpp"

// NOAA's radar mosaics, MRMS, have no bitmap. Each product marks "missing" and "no coverage" by numbers of its own.

namespace gridstream::grib {

/// The physical values that stand for no data in this map. There are none, unless the map is of MRMS. No list at all
/// for a product of MRMS that is not known here.
std::optional<std::vector<double>> missing_values_of(const Sections& sections);

}  // namespace gridstream::grib
