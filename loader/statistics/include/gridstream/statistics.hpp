#pragma once

#include <cstdint>
#include <string>

namespace gridstream {

/// Of the finite cells of one channel. Without any, the four numbers are NaN.
struct ChannelStatistics {
  std::string name;
  std::int64_t count = 0;
  double mean = 0, std = 0, min = 0, max = 0;
};

}  // namespace gridstream
