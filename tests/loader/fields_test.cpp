// What a batch holds: fields matched in time and space.

#include <algorithm>
#include <cmath>
#include <set>

#include "core/values/dates.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using Fields = Test;

TEST_F(Fields, PointsAreDistinctValidEvenlySpreadAndPaddedOnlyWhenTheyRunOut) {
  write("a.nc", {.times = ramp(2), .lat = ramp(4), .lon = ramp(5), .value = [](double t, double y, double x) {
                   return x < 2 + t ? kNaN : y * 5 + x;
                 }});
  const Dataset data = open(
      "batch = 2\n[field.a]\nfiles = 'a.nc'\nsubsample = { points = 10 }\n[field.b]\nfiles = 'a.nc'\nsubsample = { "
      "points = 10 }\n[split.train]\nshuffle = 'none'");
  std::map<double, int> first_points;
  for (Index epoch = 0; epoch < 240; ++epoch) {
    const Copy batch = epoch_of(data, epoch)[0];
    const Numbers& values = batch.fields[0].values;
    ASSERT_EQ(std::count_if(values.begin(), values.begin() + 18, [](double value) { return std::isnan(value); }), 0);
    ASSERT_EQ(std::set(values.begin(), values.begin() + 10).size() +
                  std::set(values.begin() + 10, values.begin() + 18).size(),
              18U);
    ASSERT_TRUE(close({values[18], values[19], batch.fields[0].x[19]}, Numbers(3, kNaN)));
    ASSERT_NE(batch.fields[0].bytes, batch.fields[1].bytes);
    ++first_points[values[0]];
  }
  EXPECT_EQ(first_points.size(), 12U);
  for (const auto& entry : first_points) EXPECT_NEAR(entry.second, 20, 14);
}

TEST_F(Fields, FamiliesAreMatchedByTimeAndCoordinates) {
  write("hourly.nc", {.times = ramp(12, 0, 6), .lat = ramp(3, 2, -1), .lon = ramp(3, -1)});
  write("daily.nc", {.times = {12, 60}, .lat = ramp(5, -1), .lon = ramp(360)});
  write("static.nc", {.times = {200}, .lat = ramp(3), .lon = ramp(3, -1)});
  const auto batches =
      epoch_of(open("batch = 1\n[field.terrain]\nfiles = 'static.nc'\nstatic = 'v'\n"
                    "[field.state]\nfiles = 'hourly.nc'\ntimes = ['-6h', '0h']\n"
                    "[field.sea]\nfiles = 'daily.nc'\ntolerance = '12h'\n[split.train]\nshuffle = 'none'"));
  // The second day has no daily step, and its midnight does not borrow the first day's.
  EXPECT_EQ(keys_of(batches), (std::vector<Key>{{1}, {2}, {3}, {8}, {9}, {10}, {11}}));
  const Copy& batch = batches[3];
  EXPECT_EQ(batch.fields[0].values[1], code(200, 2, 0));
  EXPECT_EQ(batch.fields[1].values[9], code(48, 2, -1));
  EXPECT_EQ(batch.fields[2].values[8], code(60, 0, 1));
  const Time start = *to_time({2020}, Calendar::standard);
  EXPECT_EQ(batch.fields[0].times, std::vector{kNoTime});
  EXPECT_EQ(batch.fields[1].times, (std::vector{start + 42 * kHour, start + 48 * kHour}));
  EXPECT_EQ(batch.fields[2].times, std::vector{start + 60 * kHour});
  EXPECT_TRUE(refuses([&] { open("[field.a]\nfiles = 'daily.nc'\n[field.b]\nfiles = 'hourly.nc'"); },
                      {"hourly.nc", "daily.nc", "does not hold the cells"}));
  EXPECT_TRUE(
      refuses([&] { open("[field.a]\nfiles = 'hourly.nc'\ntimes = ['0h', '1h']"); }, {"job.toml:3", "6h apart"}));
}

TEST_F(Fields, RegionsCrossEitherSeamAndCoordinatesFollowTheCells) {
  write("a.nc", {.times = {0}, .lat = ramp(4, 10, 10), .lon = ramp(12, 0, 30)});
  write("b.nc", {.times = {0}, .lat = ramp(4, 10, 10), .lon = ramp(12, -180, 30)});
  const auto field = [&](const std::string& file, const std::string& patch, const std::string& rest) {
    return epoch_of(
               open(fmt::format("[patch]\nsize = 'full'\n{}\n[field.data]\nfiles = '{}'\n{}", patch, file, rest)))[0]
        .fields[0];
  };
  const auto greenwich = field("a.nc", "lat = 'descending'\nlon = '-180..180'",
                               "[split.train]\nregion = { lat = [20, 35], lon = [-30, 45] }");
  EXPECT_EQ(greenwich.y, (Numbers{30, 20}));
  EXPECT_EQ(greenwich.x, (Numbers{-30, 0, 30}));
  EXPECT_EQ(greenwich.values, (Numbers{code(0, 30, 330), code(0, 30, 0), code(0, 30, 30), code(0, 20, 330),
                                       code(0, 20, 0), code(0, 20, 30)}));
  const auto date_line = field("b.nc", "", "subsample = { mean = 2 }\n[split.train]\nregion = { lon = [150, -150] }");
  EXPECT_EQ(date_line.y, (Numbers{15, 35}));
  EXPECT_EQ(date_line.x, (Numbers{165, -150}));
  const auto rotated = field("b.nc", "lon = '0..360'", "subsample = { stride = 5 }");
  EXPECT_EQ(rotated.x, (Numbers{0, 150, 300}));
  EXPECT_EQ(rotated.values, (Numbers{code(0, 10, 0), code(0, 10, 150), code(0, 10, 300)}));
  EXPECT_TRUE(refuses([&] { field("a.nc", "", "[split.train]\nregion = { lat = [50, 60] }"); },
                      {"split.train.region", "10 to 40"}));
}

TEST_F(Fields, ColumnsPastAFullCircleShiftNothingBeyondTheSeam) {
  const auto by_longitude = [](double /*time*/, double /*lat*/, double lon) { return std::fmod(lon + 360, 360); };
  write("plain.nc", {.lon = ramp(6, 0, 60), .value = by_longitude});
  write("closed.nc", {.lon = ramp(7, 0, 60), .value = by_longitude});
  write("centred.nc", {.lon = ramp(7, 180, -60), .value = by_longitude});
  write("padded.nc", {.lon = ramp(9, -60, 60), .value = by_longitude});
  for (const char* first : {"plain", "closed"}) {
    std::string job = "batch = 1\n[patch]\nsize = [1, 4]\nwrap = true\n[split.train]\nper_step = 12\n";
    job += fmt::format("[field.first]\nfiles = '{}.nc'\n", first);
    for (const char* name : {"closed", "centred", "padded"})
      job += fmt::format("[field.{0}]\nfiles = '{0}.nc'\n", name);
    Index crossings = 0;
    for (const Copy& batch : epoch_of(open(job))) {
      for (const Copy::Field& field : batch.fields) EXPECT_EQ(field.values, field.x);
      if (batch.samples[0].key.column > 2) ++crossings;
    }
    EXPECT_GT(crossings, 0);
  }
  EXPECT_TRUE(mentions(notes(), {"closed.nc", "past a full circle by 1 column"}));
  EXPECT_EQ(epoch_of(open("[field.a]\nfiles = 'closed.nc'"))[0].fields[0].shape[4], 7);
}

TEST_F(Fields, Float16IsRefusedForTheChannelAndSplitThatWouldOverflow) {
  write("a.nc", {.name = "small", .value = [](auto... /*place*/) { return 65504; }});
  write("b.nc", {.name = "large", .value = [](double t, double /*y*/, double x) { return t == 0 ? x : 1e6; }});
  const std::string job =
      "[split.train]\ntime = ['', '2020-01-01T01']\n[split.val]\nmay_overlap = true\n"
      "[field.data]\nfiles = '*.nc'\ndtype = 'float16'\n";
  EXPECT_EQ(epoch_of(open(job))[0].fields[0].bytes.substr(0, 2), "\xff\x7b");
  EXPECT_TRUE(refuses([&] { epoch_of(open(job), 0, "val"); }, {"float16", "'val'", "channel large reaches 1e+06;"}));
  EXPECT_TRUE(refuses([&] { epoch_of(open(job + "transform = 'normalise'"), 0, "val"); }, {"large reaches"}));
  EXPECT_NO_THROW(epoch_of(open(job + "transform = ['normalise', { clip = [-9, 9] }]"), 0, "val"));
}

}  // namespace
}  // namespace gridstream::test
