#pragma once

#include "readers/formats/grib/packing/unpack.hpp"

namespace gridstream::grib {

/// Templates 5.2 and 5.3, in which GFS and HRRR come. The values lie in groups, each with a reference and a width of
/// its own, and may be first or second differences. Those that it marks as missing become NaN.
void unpack_complex(const PackedMap& packed, std::span<float> values);

}  // namespace gridstream::grib
