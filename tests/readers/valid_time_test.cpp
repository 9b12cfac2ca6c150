// Which of a file's times is the time of a map.

#include <set>

#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using ValidTime = Test;

constexpr const char* kHoursSince2020 = "hours since 2020-01-01";

Words at_hours(const std::vector<int>& hours) {
  Words times;
  for (const int hour : hours) times.push_back(fmt::format("2020-01-01T{:02}:00:00", hour));
  return times;
}

/// An array of times. Without a dimension it is a scalar.
struct Clock {
  std::string name, dimension;
  Numbers values;
  std::string standard_name;
  std::string units = kHoursSince2020;
};

void write_clocks(const std::string& path, const std::vector<Clock>& clocks, Words dimensions) {
  NcFile file{path};
  std::set<std::string> known{""};
  for (const Clock& clock : clocks) {
    if (known.insert(clock.dimension).second) file.dim(clock.dimension, std::ssize(clock.values));
    file.var(clock.name, NC_DOUBLE, clock.dimension.empty() ? Words{} : Words{clock.dimension})
        .attr("units", clock.units);
    if (!clock.standard_name.empty()) file.attr("standard_name", clock.standard_name);
    file.put(clock.values);
  }
  dimensions.insert(dimensions.end(), {"y", "x"});
  file.dim("y", 1).dim("x", 1).var("v", NC_FLOAT, dimensions).var("depth", NC_FLOAT, {"y", "x"}).put({7});
}

Clock run_starts(const std::string& dimension, const Numbers& hours) {
  return {"time", dimension, hours, "forecast_reference_time"};
}
Clock lead_times(const std::string& dimension, const Numbers& hours) {
  return {"step", dimension, hours, "forecast_period", "hours"};
}

TEST_F(ValidTime, IsTakenWhereverTheFileTellsIt) {
  struct Case {
    const char* about;
    std::vector<Clock> clocks;
    Words dimensions;
    std::vector<int> hours;
  };
  const std::vector<Case> cases{
      {"beside the starts", {run_starts("time", {0, 12}), {"valid_time", "time", {6, 18}}}, {"time"}, {6, 18}},
      {"beside a plain time", {{"time", "time", {0, 12}}, {"valid_time", "time", {6, 18}}}, {"time"}, {6, 18}},
      {"a scalar beside one start", {run_starts("time", {0}), {"valid_time", "", {6}}}, {"time"}, {6}},
      {"starts and one lead", {run_starts("time", {0, 12}), lead_times("", {6})}, {"time"}, {6, 18}},
      {"starts and a dimension of one lead",
       {run_starts("time", {0, 12}), lead_times("step", {6})},
       {"time", "step"},
       {6, 18}},
      {"one start and leads", {run_starts("", {3}), lead_times("step", {0, 6})}, {"step"}, {3, 9}},
      {"a plain time and leads", {{"time", "", {3}}, lead_times("step", {0, 6})}, {"step"}, {3, 9}},
      {"two scalars", {run_starts("", {3}), {"lead_time", "", {120}, "", "minutes"}}, {}, {5}},
      {"WeatherBench's names",
       {{"time", "time", {0, 12}}, {"prediction_timedelta", "", {216e11}, "", "nanoseconds"}},
       {"time"},
       {6, 18}},
      {"valid times that need no lead",
       {{"time", "time", {6, 18}, "time"}, {"reftime", "", {0}}, lead_times("time", {6, 18})},
       {"time"},
       {6, 18}},
      {"along records", {{"reftime", "record", {0, 0}}, {"valtime", "record", {6, 9}}}, {"record"}, {6, 9}},
      {"any dates along records", {{"observed", "n", {6, 9}}}, {"n"}, {6, 9}},
      {"a start alone", {run_starts("time", {0, 12})}, {"time"}, {0, 12}},
  };
  for (const Case& own : cases) {
    write_clocks("a.nc", own.clocks, own.dimensions);
    EXPECT_EQ(times_of(reader("a.nc", "vars = 'v'")), at_hours(own.hours)) << own.about;
  }
}

TEST_F(ValidTime, FilesOfOneLeadEachAreOneSeriesAndOverlappingRunsAreNot) {
  write_clocks("a.nc", {run_starts("time", {0}), lead_times("step", {6})}, {"time", "step"});
  write_clocks("b.nc", {run_starts("time", {0}), lead_times("step", {12})}, {"time", "step"});
  EXPECT_EQ(times_of(reader("*.nc", "vars = 'v'")), at_hours({6, 12}));
  write_clocks("c.nc", {run_starts("time", {6}), lead_times("step", {6})}, {"time", "step"});
  EXPECT_TRUE(refuses([&] { reader("*.nc", "vars = 'v'"); }, {"b.nc", "c.nc", "different runs", "T06:00", "one run"}));
}

TEST_F(ValidTime, RunsWithSeveralLeadsKeepTheirStartsAndSaySo) {
  write_clocks("a.nc", {run_starts("time", {0, 12}), lead_times("step", {6, 9})}, {"time", "step"});
  EXPECT_EQ(times_of(reader("a.nc")), at_hours({0, 12}));
  EXPECT_TRUE(mentions(notes(), {"'v'", "starts of forecast runs", "'step'"}));
}

TEST_F(ValidTime, AStampOfTheFileIsNotTheTimeOfAStaticVariable) {
  write_clocks("a.nc", {{"time", "time", {0, 1}}, {"dstart", "", {-50}}}, {"time"});
  write_clocks("b.nc", {{"time", "time", {2}}, {"dstart", "", {-50}}}, {"time"});
  EXPECT_EQ(times_of(reader("*.nc", "vars = ['depth', 'v']")), at_hours({0, 1, 2}));
  EXPECT_TRUE(reader("a.nc", "vars = 'depth'").times().empty());
}

TEST_F(ValidTime, ADimensionNamedLikeTimeIsSteps) {
  for (const char* name : {"timestep", "Timesteps", "time_step", "TSTEP", "time1", "nt", "dates"}) {
    NcFile{"a.nc"}.dim(name, 3).dim("y", 1).dim("x", 1).var("v", NC_FLOAT, {name, "y", "x"});
    EXPECT_EQ(reader("a.nc").shape(), (Reader::Shape{3, 1, 1, 1})) << name;
  }
}

TEST_F(ValidTime, IoapiFlagsGiveTheDatesAndAreNoData) {
  NcFile{"a.nc", 0}
      .dim("TSTEP", 2, true)
      .dim("VAR", 2)
      .dim("DATE-TIME", 2)
      .dim("ROW", 1)
      .dim("COL", 1)
      .var("TFLAG", NC_INT, {"TSTEP", "VAR", "DATE-TIME"})
      .put({2020366, 233015, 2020366, 233015, 2021001, 0, 2021001, 0})
      .var("O3", NC_FLOAT, {"TSTEP", "ROW", "COL"})
      .put({1, 2});
  EXPECT_EQ(times_of(reader("a.nc")), (Words{"2020-12-31T23:30:15", "2021-01-01T00:00:00"}));
  EXPECT_EQ(notes(), "");
}

TEST_F(ValidTime, WhetherDoublesWereOnceFloat32IsDecidedForTheWholeAxis) {
  const auto read = [&](const Numbers& days) {
    write_clocks("a.nc", {{"time", "time", days, "", "days since 1800-01-01"}}, {"time"});
    return times_of(reader("a.nc"));
  };
  constexpr double kNewYear = 80353;
  const auto rounded = [](double days) { return static_cast<double>(static_cast<float>(days)); };
  EXPECT_EQ(read({rounded(kNewYear + 1.0 / 24), rounded(kNewYear + 2.0 / 24)}), at_hours({1, 2}));
  // float32 holds the first, but not the second.
  EXPECT_EQ(read({kNewYear + 1.0 / 128, kNewYear + 1.0 / 24}), (Words{"2020-01-01T00:11:15", "2020-01-01T01:00:00"}));
  EXPECT_EQ(read({kNewYear + 1.0 / 32, kNewYear + 3.0 / 32}), (Words{"2020-01-01T00:45:00", "2020-01-01T02:15:00"}));
}

TEST_F(ValidTime, AFillValueOfZeroDoesNotMaskCoordinates) {
  NcFile{"a.nc"}
      .axis("time", {0, 1}, kHoursSince2020)
      .attr("_FillValue", NC_DOUBLE, {0})
      .axis("lat", {0, 2}, "degrees_north")
      .attr("_FillValue", NC_DOUBLE, {0})
      .dim("x", 1)
      .var("v", NC_FLOAT, {"time", "lat", "x"});
  EXPECT_EQ(times_of(reader("a.nc")), at_hours({0, 1}));
  EXPECT_EQ(reader("a.nc").y()[1], 2);
}

}  // namespace
}  // namespace gridstream::test
