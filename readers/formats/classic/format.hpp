#pragma once

#include "readers/formats/format.hpp"

namespace gridstream {

/// Classic NetCDF: CDF-1, CDF-2 and CDF-5.
const Format& classic_format();

}  // namespace gridstream
