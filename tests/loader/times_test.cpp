// Which times a sample holds: offsets, strides, ranges, sums and differences, and what is said when anchors are lost.

#include "core/values/dates.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

class Times : public Test {
 protected:
  /// A file whose every cell holds its time's number.
  static void write_clock(const std::string& path, Numbers times, const std::string& name = "v",
                          const std::string& unit = "hours") {
    write(path, {.times = std::move(times),
                 .lat = {0},
                 .lon = {0, 1},
                 .time_units = unit + " since 2020-01-01",
                 .name = name,
                 .value = [](double time, double /*lat*/, double /*lon*/) { return time; }});
  }

  static std::string job_of(const std::string& fields, const std::string& split = "") {
    return fmt::format("batch = 1\n[field.data]\nfiles = 'a*.nc'\n{}\n[split.train]\nshuffle = 'none'\n{}", fields,
                       split);
  }

  /// For each sample in order, the first cell of each map of the last field.
  std::vector<Numbers> samples(const std::string& fields, const std::string& split = "") {
    std::vector<Numbers> all;
    for (const Copy& batch : epoch_of(open(job_of(fields, split)))) {
      Numbers& maps = all.emplace_back();
      const Numbers& values = batch.fields.back().values;
      for (std::size_t i = 0; i < values.size(); i += 2) maps.push_back(values[i]);
    }
    return all;
  }
};

using Samples = std::vector<Numbers>;

TEST_F(Times, OffsetsInStepsKeepOneLengthAcrossAChangeOfCadence) {
  write_clock("a.nc", {0, 6, 12, 18, 24, 25, 26});
  EXPECT_EQ(samples("times = [0, 1]"), (Samples{{0, 6}, {6, 12}, {12, 18}, {18, 24}}));
  EXPECT_TRUE(mentions(notes(), {"loses 2 of 7 anchors", "uneven", "6h apart"}));
  EXPECT_EQ(samples("average = { v = '6h' }"), (Samples{{0}, {6}, {12}, {18}, {24}}));
  EXPECT_TRUE(refuses([&] { samples("accumulate = { v = '6h' }"); }, {"accumulate.v", "spans = { v = \"6h\" }"}));
  write_clock("a.nc", {0, 3, 6, 8, 10, 12});
  EXPECT_EQ(samples("times = [-1, 0]"), (Samples{{6, 8}, {8, 10}, {10, 12}}));
}

TEST_F(Times, MonthsAreEvenStepsAndADurationThatMissesThemGetsANote) {
  write_clock("a.nc", {0, 31, 60, 91, 121, 152, 182, 213}, "v", "days");
  EXPECT_EQ(samples("times = [0, 1]").size(), 7U);
  EXPECT_EQ(samples("average = { v = 2 }")[0], Numbers{15.5});
  EXPECT_EQ(notes(), "");
  EXPECT_EQ(samples("times = ['0d', '31d']").size(), 4U);
  EXPECT_TRUE(mentions(notes(), {"loses 3 of 8 anchors", "1 month apart", "in steps"}));
  EXPECT_EQ(inspect(parse_job(job_of(""))).fields[0].time.spacing, "1 month");
  EXPECT_TRUE(refuses([&] { samples("average = { v = '62d' }"); }, {"average.v", "1 month apart"}));
}

TEST_F(Times, TheNoteOnAMissingMonthGivesTheSpacingInMonths) {
  write_clock("a.nc", {0, 31, 60, 91, 152, 182, 213}, "v", "days");
  EXPECT_EQ(samples("times = [0, 1]").size(), 5U);
  EXPECT_TRUE(mentions(notes(), {"1 gap", "usually 1 month apart"}));
}

TEST_F(Times, AToleranceIncludesItsEndsAtEveryHourOfTheDay) {
  write_clock("a.nc", ramp(8, 20));
  write_clock("b.nc", {18, 24, 30});
  EXPECT_EQ(samples("[field.b]\nfiles = 'b.nc'\ntolerance = '1h'"), (Samples{{24}, {24}, {24}}));
  write_clock("a.nc", {0, 24, 48, 72});
  write_clock("b.nc", {0, 96});
  EXPECT_EQ(samples("[field.b]\nfiles = 'b.nc'\ntolerance = '1d'"), (Samples{{0}, {0}, {96}}));
}

TEST_F(Times, EveryStridesTheAnchorsOnlyAndCountsFromMidnight) {
  write_clock("a.nc", ramp(20, 2));
  EXPECT_EQ(samples("times = ['-1h', '0h']", "every = '6h'"), (Samples{{5, 6}, {11, 12}, {17, 18}}));
  EXPECT_EQ(samples("", "every = 8"), (Samples{{2}, {10}, {18}}));
  EXPECT_EQ(notes(), "");
  EXPECT_TRUE(refuses([&] { samples("", "every = '1d'"); }, {"split.train.every", "midnight", "1h apart"}));
  EXPECT_TRUE(refuses([&] { samples("times = ['-1h', '0h']", "only = { hours = [6, 12] }"); },
                      {"split.train.only", "no anchors", "every"}));
  EXPECT_TRUE(refuses([&] { samples("", "only = { months = [6] }"); }, {"split.train.only", "no anchors"}));
}

TEST_F(Times, NoSampleReachesOutOfASplitsRanges) {
  write_clock("a.nc", ramp(24));
  const std::string ranges = "time = [['2020-01-01T20', ''], ['', '2020-01-01T04'], ['2021', '2022']]";
  EXPECT_EQ(samples("times = [2]", ranges), (Samples{{2}, {3}, {22}, {23}}));
  EXPECT_TRUE(mentions(notes(), {"no step from '2021' to '2022'"}));
  EXPECT_EQ(samples("accumulate = { v = '4h' }\nspans.v = '1h'", ranges), (Samples{{6}, {86}}));
  EXPECT_EQ(open(job_of("", ranges)).statistics()[0].mean, 11.5);
}

TEST_F(Times, ASumEndsAtEachTimeAndNeedsAllItsSteps) {
  const Numbers times{0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12};
  write_clock("a1.nc", times, "t");
  write_clock("a2.nc", times, "tp");
  EXPECT_EQ(samples("accumulate = { tp = '3h' }\nspans.tp = '1h'", "every = '3h'"),
            (Samples{{3, 6}, {6, 15}, {12, 33}}));
  EXPECT_EQ(samples("average = { tp = '3h' }\ntimes = ['0h', '3h']", "every = '3h'"), (Samples{{3, 2, 6, 5}}));
  EXPECT_TRUE(refuses([&] { samples("accumulate = { tp = '90min' }\nspans.tp = '1h'"); }, {"job.toml:4", "1h apart"}));
  EXPECT_TRUE(refuses([&] { samples("accumulate = { pt = '3h' }"); }, {"no stored variable 'pt'"}));
  write_clock("a1.nc", {0, 3, 6}, "t");
  EXPECT_EQ(samples("accumulate = { tp = '3h' }\nspans.tp = '1h'"), (Samples{{3, 6}, {6, 15}}));
}

TEST_F(Times, ADifferenceIsFromAnOffsetOrFromThePreviousTime) {
  write_clock("a.nc", ramp(9));
  const auto first = [&](const std::string& times, const std::string& from) {
    return samples(fmt::format("times = {}\ntransform = [{{ power = 2 }}, {{ difference = '{}' }}]", times, from))[0];
  };
  EXPECT_EQ(first("{ from = '2h', to = '6h', every = '2h' }", "0h"), (Numbers{4, 16, 36}));
  EXPECT_EQ(first("{ from = '2h', to = '6h', every = '2h' }", "previous"), (Numbers{4, 12, 20}));
  EXPECT_EQ(first("['3h']", "previous"), Numbers{9});
  EXPECT_EQ(first("['-2h', '0h']", "previous"), (Numbers{4, 12}));
  EXPECT_EQ(first("[0]", "previous"), Numbers{1});
  EXPECT_EQ(first("[0]", "-3h"), Numbers{9});
}

TEST_F(Times, InvertAddsPredictedTendenciesUpFromTheAnchor) {
  write_clock("a.nc", ramp(4, 10));
  const Dataset data =
      open(job_of("times = { from = 1, to = 3 }\ntransform = [{ difference = 'previous' }, { scale = 2 }]"));
  std::vector<float> values{10, 0, 10, 0, -4, 0};
  data.invert(*data.stream().next(), "data", values);
  EXPECT_EQ(values, (std::vector<float>{15, 10, 20, 10, 18, 10}));
}

TEST_F(Times, AStateFromBetweenEpochsLetsARolloutGrow) {
  write_clock("a.nc", ramp(6));
  Stream before = open(job_of("times = [1]")).stream();
  before.epoch(3);
  const std::string at_beginning = before.state();
  take(before, 2);
  const std::string within = before.state();
  take(before);

  const Dataset longer = open(job_of("times = [1, 2]"));
  Stream after = longer.stream();
  after.restore(before.state());
  EXPECT_EQ(after.current_epoch(), 4);
  EXPECT_FALSE(after.next());
  after.restore(at_beginning);
  EXPECT_EQ(after.current_epoch(), 3);
  EXPECT_EQ(take(after).size(), 4U);
  EXPECT_TRUE(refuses([&] { after.restore(within); }, {"field.data.times", "only between epochs"}));
  for (const std::string& other : {job_of("times = [1, 2]", "every = 2"), job_of("times = [2]\naverage = { v = 2 }")})
    EXPECT_TRUE(refuses([&] { open(other).stream().restore(before.state()); }, {"another job"}));
}

}  // namespace
}  // namespace gridstream::test
