#pragma once

#include "readers/formats/format.hpp"

namespace gridstream {

/// Editions 1 and 2, plain or under gzip. In a build without ecCodes it only knows such files, and refuses them.
const Format& grib_format();

/// Of a Container::format().
inline bool is_grib(std::string_view format) { return format.starts_with("GRIB"); }

/// What ecCodes keeps of its tables once it has named a message, for as long as the process lives.
inline constexpr Index kGribTableBytes = 32 * kMiB;

}  // namespace gridstream
