#pragma once

#include "tests/support/loading.hpp"

namespace gridstream::test {

/// Writes two small global series to the current folder, of mixed types, packings and directions and with missing
/// cells. The second may have another format, cadence and longitude convention, more rows, and a repeated column.
/// Returns a job with a field over each, which may use every kind of times, sum, subsampling, transform and output
/// type. The variables are "a" and "b".
Job random_job(Dice& dice);

}  // namespace gridstream::test
