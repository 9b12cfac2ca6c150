#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using HeldOut = Test;

TEST_F(HeldOut, DaysReachNeitherTheSamplesNorTheStatisticsOfTraining) {
  // Twice a day from 30 January to 3 February. The first of the month is far off the rest.
  write("a.nc", {.times = ramp(10, 29 * 24, 12), .value = [](double time, double /*lat*/, double /*lon*/) {
                   return time >= 31 * 24 && time < 32 * 24 ? 1000 : 2;
                 }});
  const Dataset data = open(
      "batch = 1\n[field.data]\nfiles = 'a.nc'\ntimes = [0, 1]\ntransform = [{ anomaly = 'month' }]\n"
      "[split.train]\nexcept = { days = [1] }\nshuffle = 'none'\n[split.val]\nonly = { days = 1 }");
  EXPECT_EQ(keys_of(epoch_of(data, 0, "train")), (std::vector<Key>{{0}, {1}, {2}, {6}, {7}, {8}}));
  const auto held_out = epoch_of(data, 0, "val");
  ASSERT_EQ(keys_of(held_out), std::vector<Key>{{4}});
  EXPECT_EQ(held_out[0].fields[0].values[0], 998);
  EXPECT_EQ(data.statistics()[0].count, 8 * 12);
  EXPECT_EQ(data.statistics()[0].max, 0);
  EXPECT_TRUE(refuses([&] { open("[field.data]\nfiles = 'a.nc'\n[split.val]\nonly = { months = [7] }"); },
                      {"no step", "`only`"}));
  EXPECT_TRUE(refuses([&] { open("[field.data]\nfiles = 'a.nc'\n[split.val]\nonly = { days = [32] }"); },
                      {"job.toml:4", "only.days"}));
}

}  // namespace
}  // namespace gridstream::test
