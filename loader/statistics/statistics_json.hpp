#pragma once

#include "core/json.hpp"
#include "gridstream/statistics.hpp"

namespace gridstream {

/// As a file of statistics holds it, and as `stats --json` prints it.
inline Json json_of(const ChannelStatistics& channel) {
  return {{"name", channel.name},
          {"count", channel.count},
          {"mean", channel.mean},
          {"std", channel.std},
          {"min", channel.min},
          {"max", channel.max},
          {"mean_error", channel.mean_error},
          {"std_error", channel.std_error}};
}

}  // namespace gridstream
