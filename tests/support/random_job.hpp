#pragma once

#include "tests/support/loading.hpp"

namespace gridstream::test {

/// Writes a small global series to the current folder, of mixed types, packings and directions and with missing
/// cells, and returns a job over it that may use every kind of subsampling, transform and output type.
Job random_job(Dice& dice);

}  // namespace gridstream::test
