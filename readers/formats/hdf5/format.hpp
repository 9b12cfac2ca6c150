#pragma once

#include "readers/formats/format.hpp"

namespace gridstream {

/// NetCDF-4 and plain HDF5.
const Format& hdf5_format();

}  // namespace gridstream
