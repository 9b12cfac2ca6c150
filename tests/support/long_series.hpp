#pragma once

#include "tests/support/loading.hpp"

namespace gridstream::test {

/// 60 days of 6-hourly maps of 90 x 120 cells in 12 files: 10 MB, which a budget of 2 MiB cannot hold.
inline void write_long_series(const Storage& storage = {{1, 90, 120}, true, true}) {
  for (const double day : ramp(12, 0, 5)) {
    write(fmt::format("{:02}.nc", day), {.times = ramp(20, day, 0.25),
                                         .lat = ramp(90, -45),
                                         .lon = ramp(120, 0, 3),
                                         .time_units = "days since 2020-01-01",
                                         .storage = storage});
  }
}

/// On that series, with 12 samples for each of its 239 anchors.
inline std::string long_job(const std::string& settings, const std::string& shuffle = "auto") {
  return fmt::format(
      "batch = 4\npatch = 30\n{}\n[field.data]\nfiles = '*.nc'\ntimes = [0, 1]\n[split.train]\nshuffle = '{}'\n",
      settings, shuffle);
}

inline SplitReport plan_of(const Dataset& data, Index world = 1) { return data.describe(world).splits[0]; }

/// Takes batches without copying them.
inline Index skip(Stream& stream, Index most = kHuge) {
  Index batches = 0;
  while (batches < most && stream.next()) ++batches;
  return batches;
}

}  // namespace gridstream::test
