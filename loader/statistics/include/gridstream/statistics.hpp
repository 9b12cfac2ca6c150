#pragma once

#include <cstdint>
#include <string>

namespace gridstream {

/// Of the finite cells of one channel. Without any, the four numbers are NaN.
struct ChannelStatistics {
  std::string name;
  std::int64_t count = 0;
  double mean = 0, std = 0, min = 0, max = 0;
  /// The standard errors of `mean` and `std` under `statistics.steps`. 0 where every step was read.
  double mean_error = 0, std_error = 0;
};

}  // namespace gridstream
