#pragma once

// All of the library. Start with Job and Dataset.

#include "gridstream/dataset.hpp"  // IWYU pragma: export
#include "gridstream/error.hpp"    // IWYU pragma: export
#include "gridstream/reader.hpp"   // IWYU pragma: export
