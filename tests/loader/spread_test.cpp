// How well plans mix, what they cost, and what is said about both.

#include <cmath>
#include <map>

#include "tests/support/long_series.hpp"

namespace gridstream::test {
namespace {

using Spread = Test;

/// By its definition, from the keys that a rank really gets.
double measured_spread(Stream& stream, Index steps_in_day = 4) {
  std::vector<Index> days;
  while (const auto batch = stream.next()) {
    for (const Sample& sample : batch->samples()) days.push_back(sample.key.step / steps_in_day);
  }
  const Index runs = std::ssize(days) / 256;
  double sum = 0;
  for (Index run = 0; run < runs; ++run) {
    std::map<Index, double> shares;
    for (Index i = 0; i < 256; ++i) shares[days[run * 256 + i]] += 1.0 / 256;
    double entropy = 0;
    for (const auto& [day, share] : shares) entropy -= share * std::log(share);
    sum += std::exp(entropy);
  }
  return sum / static_cast<double>(runs);
}

TEST_F(Spread, AutoReachesTheFloorAtTheCostThatItForecasts) {
  for (const Storage& storage : {Storage{{1, 90, 120}, true, true}, Storage{{6, 45, 60}, true}}) {
    write_long_series(storage);
    const Dataset data = open(long_job("memory = '2200KiB'\nthreads = 2"));
    const SplitReport plan = plan_of(data);
    ASSERT_NE(plan.shuffle.plan, "full");
    Stream stream = data.stream();
    const double spread = measured_spread(stream);
    EXPECT_GE(spread, 16) << plan.shuffle.plan;
    EXPECT_NEAR(plan.shuffle.spread, spread, 0.1 * spread) << plan.shuffle.plan;
    EXPECT_GT(plan.spread_of_full, 50);
    const double decoded = ratio(stream.metrics().decoded_bytes, plan.samples_per_epoch);
    EXPECT_NEAR(plan.shuffle.decoded_bytes_per_sample, decoded, 0.25 * decoded) << plan.shuffle.plan;
    EXPECT_LT(decoded, 3 * plan.used_bytes_per_sample) << plan.shuffle.plan;
  }
}

TEST_F(Spread, TwentyDaysMixInBlocksOfWholeMapsAsALongSeriesDoes) {
  for (const double first : ramp(12, 0, 40)) {
    write(fmt::format("{:03}.nc", first),
          {.times = ramp(20, first, 2), .lat = ramp(90, -45), .lon = ramp(120, 0, 3), .storage = {{1, 90, 120}, true}});
  }
  const Dataset data = open(long_job("memory = '2200KiB'\nthreads = 2"));
  const SplitReport plan = plan_of(data);
  EXPECT_TRUE(mentions(plan.shuffle.plan, {"deal:1x90x120:"}));
  Stream stream = data.stream();
  EXPECT_GE(measured_spread(stream, 12), 0.8 * plan.spread_of_full);
  const std::string staggered = std::string{plan.shuffle.plan}.replace(0, 4, "stagger");
  EXPECT_LT(plan_of(open(long_job("memory = '2200KiB'", staggered))).shuffle.spread, plan.shuffle.spread - 2);
}

TEST_F(Spread, TheForecastHoldsWhereBlocksAndChunksAreInStep) {
  write("a.nc", {.times = ramp(481, 0), .lat = ramp(60, -45), .lon = ramp(120, 0, 3), .storage = {{8, 60, 120}, true}});
  const SplitReport plan = plan_of(open(long_job("memory = '10MiB'", "deal:2x60x120:1")));
  // A block has 16 samples, and one block in four has its last step in the next chunk.
  EXPECT_NEAR(plan.shuffle.decoded_bytes_per_sample, 1.25 * 8 * 60 * 120 * 4 / 16, 500);
}

TEST_F(Spread, AHigherSpreadIsReachedAndCostsMore) {
  write_long_series();
  double cost_before = 0;
  for (const double wanted : {2, 20, 40}) {
    const SplitReport plan = plan_of(open(long_job("memory = '2200KiB'", fmt::format("spread:{}", wanted))));
    EXPECT_GE(plan.shuffle.spread, wanted);
    EXPECT_GT(plan.shuffle.decoded_bytes_per_sample, std::exchange(cost_before, plan.shuffle.decoded_bytes_per_sample));
  }
  EXPECT_EQ(plan_of(open(long_job("memory = '2200KiB'", "spread:200"))).shuffle.plan, "full");
  EXPECT_TRUE(mentions(notes(), {"no order reaches a spread of 200"}));
  EXPECT_TRUE(refuses([&] { open(long_job("", "spread:300")); }, {"shuffle.spread", "1 to 256"}));
}

TEST_F(Spread, ManyRanksDecodeLittleMoreThanOne) {
  write_long_series();
  const Dataset data = open(long_job("memory = '4MiB'"));
  constexpr Index kWorld = 10;
  const SplitReport plan = plan_of(data, kWorld);
  EXPECT_GE(plan.shuffle.spread, 16);
  Stream stream = data.stream("train", {3, kWorld});
  skip(stream);
  // Its 24 anchors need 48 of the 240 maps, or as many again where it has read ahead into the next epoch.
  EXPECT_LT(stream.metrics().decoded_bytes, 110 * 90 * 120 * 4) << plan.shuffle.plan;
  EXPECT_EQ(plan.batches_per_epoch, stream.batches_per_epoch());
}

TEST_F(Spread, AStateKeepsItsPlanOnOtherRanksAndInAnotherBudget) {
  write_long_series();
  const Dataset before = open(long_job("memory = '2200KiB'", "stagger:2x45x120:9"));
  Stream running = before.stream("train", {1, 2});
  skip(running, 30);
  const std::string state = running.state();
  EXPECT_TRUE(mentions(state, {"\"version\":2", "stagger", "\"shuffle_ranks\":2"}));
  const std::string expected = bytes_of(take(running, 20));
  for (const char* memory : {"1400KiB", "1GiB"}) {
    Stream resumed = open(long_job(fmt::format("memory = '{}'", memory), "spread:8")).stream("train", {1, 2});
    resumed.restore(state);
    EXPECT_TRUE(bytes_of(take(resumed, 20)) == expected) << memory;
  }
  // Rank 0 of 2 had the first half. So one rank alone gets what that had left, and then the same samples.
  Stream alone = before.stream();
  alone.restore(state);
  skip(alone, running.batches_per_epoch() - 30);
  EXPECT_TRUE(bytes_of(take(alone, 20)) == expected);
}

TEST_F(Spread, TheOrdersThatStatesNameNeverChange) {
  write_long_series({{1, 90, 120}, true, true});
  const auto keys_under = [this](const char* shuffle) {
    Stream stream = open(long_job("", shuffle)).stream("train", {1, 3});
    skip(stream, 40);
    const auto batch = stream.next();
    std::string keys;
    for (const Sample& sample : batch->samples().first(3))
      keys += fmt::format("{},{},{} ", sample.key.step, sample.key.row, sample.key.column);
    return keys;
  };
  EXPECT_EQ(keys_under("stagger:2x45x120:5"), "198,26,29 203,23,15 24,5,86 ");
  EXPECT_EQ(keys_under("deal:2x45x120:5"), "143,1,2 54,13,61 136,52,26 ");
  EXPECT_EQ(keys_under("local:4"), "91,38,72 90,48,26 193,60,20 ");
}

TEST_F(Spread, ASlowPlanNamesWhatWouldCureItAndNeverCountsOnTheDataFitting) {
  write_long_series({{20, 90, 120}, true});
  const SplitReport plan = plan_of(open(long_job("memory = '2900KiB'")));
  EXPECT_TRUE(
      mentions(notes(), {"bytes for each one that it uses", "memory.host = ", "disk.size = ", "gridstream convert"}));
  ASSERT_EQ(plan.alternatives.at(0).change, AlternativeReport::Change::memory);
  const AlternativeReport& cure = plan.alternatives[0];
  EXPECT_GT(cure.shuffle.decoded_bytes_per_sample, 0);
  EXPECT_LT(cure.shuffle.decoded_bytes_per_sample, plan.shuffle.decoded_bytes_per_sample / 2);
  EXPECT_GE(cure.shuffle.spread, 16);
}

}  // namespace
}  // namespace gridstream::test
