#pragma once

#include "readers/formats/format.hpp"

namespace gridstream {

/// Zarr 2 and 3, and so our caches.
const Format& zarr_format();

}  // namespace gridstream
