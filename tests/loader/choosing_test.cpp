// min_valid, weighting by area, and importance.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>
#include <thread>

#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using Choosing = Test;

TEST_F(Choosing, NoPatchFallsShortOfMinValid) {
  for_seeds(15, [&](Dice& dice) {
    const auto coast = static_cast<double>(dice.roll(10, 30));
    write("a.nc", {.times = ramp(4),
                   .lat = ramp(60),
                   .lon = ramp(72, 0, 5),
                   .storage = {{1, 13, 17}},
                   .value = [&](double t, double y, double x) {
                     return t == 1 || std::hypot(y - 10, x / 5 - 5) < coast ? kNaN : 1;
                   }});
    const double least = dice.pick({0.3, 0.7, 1.0});
    const auto batches =
        epoch_of(open(fmt::format("batch = 1\npatch = {{ size = [{}, {}], wrap = {} }}\n[field.data]\nfiles = "
                                  "'a.nc'\ntransform = [{{ fill = 0 }}]\n[split.train]\nper_step = 40\nmin_valid = {}",
                                  dice.roll(2, 25), dice.roll(2, 35), dice.flip(), least)));
    ASSERT_EQ(batches.size(), 160U);
    double poorest = 1;
    for (const Copy& batch : batches) {
      const Numbers& values = batch.fields[0].values;
      poorest = std::min(poorest, ratio(std::count(values.begin(), values.end(), 1), std::ssize(values)));
    }
    EXPECT_GE(poorest, least - 1e-9);
    EXPECT_LE(poorest, least == 1 ? 1 : 0.99) << "no patch reaches the coast";
  });
}

TEST_F(Choosing, ARejectedPatchIsNeverRead) {
  write("a.nc", {.times = ramp(10), .storage = {{1, 3, 4}}, .value = [](double t, auto... /*place*/) {
                   return t == 7 ? 1 : kNaN;
                 }});
  const std::string job = "[field.data]\nfiles = 'a.nc'\n[split.train]\nmin_valid = 0.5\n";
  epoch_of(open(job));
  Stream stream = open(job).stream();
  EXPECT_EQ(keys_of(take(stream)), std::vector<Key>(10, Key{7}));
  // A batch of the next epoch may have decoded the chunk, and its work is counted only when that ends.
  while (stream.metrics().decoded_bytes == 0) std::this_thread::yield();
  EXPECT_EQ(stream.metrics().decoded_bytes, 3 * 4 * 4);
  EXPECT_TRUE(
      refuses([&] { epoch_of(open(job + "time = ['', '2020-01-01T05']")); }, {"min_valid", "no patch qualifies"}));
}

TEST_F(Choosing, AreaWeightsFollowTheCosineOfTheLatitude) {
  write("a.nc", {.times = ramp(50), .lat = ramp(4, 0, 30), .lon = {0}});
  std::array<double, 4> counts{};
  for (const Key& key : keys_of(epoch_of(open(
           "batch = 100\npatch = 1\n[field.data]\nfiles = 'a.nc'\n[split.train]\nweight = 'area'\nper_step = 100"))))
    ++counts.at(key.row);
  EXPECT_TRUE(
      close({counts[1] / counts[0], counts[2] / counts[0], counts[3]}, {std::numbers::sqrt3 / 2, 0.5, 0}, 0.01));
}

TEST_F(Choosing, ImportancePrefersRainAndItsProbabilitiesUndoIt) {
  const auto rain = [](double t, double y, double x) { return t == 2 && y < 3 && x > 8 ? 50 : 0; };
  write("a.nc", {.times = ramp(6), .lat = ramp(12), .lon = ramp(12), .value = rain});
  const auto batches =
      epoch_of(open("batch = 500\npatch = 3\n[field.radar]\nfiles = 'a.nc'\n[split.train]\nper_step = 2500\nimportance "
                    "= { floor = 0.5 }"));
  std::map<Key, std::pair<double, double>> seen;  // How often, and with which probability.
  for (const Copy& batch : batches) {
    for (const Sample& sample : batch.samples) seen[sample.key] = {seen[sample.key].first + 1, sample.probability};
  }
  ASSERT_EQ(seen.size(), 600U);
  double total = 0;
  for (const auto& [key, tally] : seen) {
    total += tally.second;
    EXPECT_NEAR(tally.first, 15000 * tally.second, 5 * std::sqrt(15000 * tally.second));
  }
  EXPECT_NEAR(total, 1, 1e-9);
  EXPECT_NEAR(seen.at({2, 0, 9}).second / seen.at({0, 0, 0}).second, 50.5 / 0.5, 1e-6);
}

}  // namespace
}  // namespace gridstream::test
