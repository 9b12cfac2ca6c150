// Channels that are computed from the time and the cells' positions. tests/python compares them with earthkit's.

#include <cmath>
#include <numbers>
#include <numeric>

#include "loader/fields/channels/sun.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

constexpr double kDegree = std::numbers::pi / 180;

class Computed : public Test {
 protected:
  /// Whole maps in order, with a field "forcings" after that of a.nc.
  Dataset with_forcings(const std::string& keys, const std::string& split = "") {
    return open(fmt::format(
        "batch = 1\npatch = 'full'\n[field.data]\nfiles = 'a.nc'\n[field.forcings]\n{}\n[split.train]\nshuffle = "
        "'none'\n{}",
        keys, split));
  }

  /// The values of all samples.
  Numbers forcings(const std::string& keys, const std::string& split = "") {
    Numbers all;
    for (const Copy& batch : epoch_of(with_forcings(keys, split)))
      all.insert(all.end(), batch.fields[1].values.begin(), batch.fields[1].values.end());
    return all;
  }
};

TEST_F(Computed, MatchTheirMakersValuesAtMidsummer) {
  write("a.nc", {.times = {6, 6.75, 12}, .lat = {48}, .lon = {11}, .time_units = "hours since 2020-06-21"});
  EXPECT_TRUE(close(forcings("computed = 'anemoi.insolation'"), {0.40877794, 0.52429817, 0.89917627}, 2e-7));
  const Numbers joules = forcings("computed = 'graphcast.toa_incident_solar_radiation'");
  EXPECT_TRUE(close({joules[0], joules[2]}, {1'557'180, 4'301'270}, 1e-5));

  const double days = 18'434.25;
  const double year = 360 * kDegree * days / 365.24219;
  const double day = (90 + 11) * kDegree;
  EXPECT_TRUE(close(forcings("computed = ['graphcast.year_progress_sin', 'graphcast.year_progress_cos', "
                             "'graphcast.day_progress_sin', 'graphcast.day_progress_cos']",
                             "every = 3"),
                    {std::sin(year), std::cos(year), std::sin(day), std::cos(day)}, 2e-7));
}

TEST_F(Computed, TheHoursRadiationIsTheIntegralOfTheFluxAtDawnAndAtThePoles) {
  const Numbers latitudes{90, 80, 66.6, 66.5, 30, 0, -66.4, -66.6, -90};
  const Numbers longitudes = ramp(48, -180, 7.5);
  write("a.nc",
        {.times = {0, 24 * 91 + 13}, .lat = latitudes, .lon = longitudes, .time_units = "hours since 1987-06-21"});
  for (const Copy& batch : epoch_of(with_forcings("computed = 'graphcast.toa_incident_solar_radiation'"))) {
    constexpr Index kSlice = 10 * kSecond;
    Numbers expected(latitudes.size() * longitudes.size());
    for (Time time = batch.fields[1].times[0] - kHour + kSlice / 2; time < batch.fields[1].times[0]; time += kSlice) {
      const Sun sun = graphcast_sun(time, Calendar::standard);
      for (std::size_t i = 0; i < expected.size(); ++i) {
        const double lat = latitudes[i / longitudes.size()] * kDegree;
        const double hour_angle = sun.hour_angle + longitudes[i % longitudes.size()] * kDegree;
        const double height =
            sun.sin_declination * std::sin(lat) + sun.cos_declination * std::cos(lat) * std::cos(hour_angle);
        expected[i] += sun.irradiance * std::max(height, 0.0) * ratio(kSlice, kSecond);
      }
    }
    // Against about five million at the most.
    for (std::size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(batch.fields[1].values[i], expected[i], 250) << i;
  }
}

TEST_F(Computed, AreaWeightsEndAtThePolesAndAverageOneOverTheRegion) {
  write("a.nc", {.times = {0}, .lat = {90, 30, -30, -90}, .lon = {0}});
  const double cap = 1 - std::sin(60 * kDegree);
  EXPECT_TRUE(close(forcings("computed = 'area_weight'"), {2 * cap, 2 - 2 * cap, 2 - 2 * cap, 2 * cap}, 1e-6));
  EXPECT_TRUE(close(forcings("computed = 'area_weight'", "region = { lat = [-40, 40] }"), {1, 1}, 1e-6));
}

TEST_F(Computed, FollowTheTwoDimensionalCoordinatesOfATurnedGrid) {
  // Rows run east and columns north.
  Numbers latitudes;
  Numbers longitudes;
  for (Index cell = 0; cell < 12; ++cell) {
    latitudes.push_back(50 + ratio(cell % 4, 2));
    longitudes.push_back(ratio(cell / 4 - 1, 2));
  }
  {
    NcFile file{"a.nc"};
    file.axis("time", {3}, "hours since 2020-01-01").dim("y", 3).dim("x", 4);
    file.var("lat", NC_FLOAT, {"y", "x"}).attr("units", "degrees_north").put(latitudes);
    file.var("lon", NC_FLOAT, {"y", "x"}).attr("units", "degrees_east").put(longitudes);
    file.var("v", NC_FLOAT, {"time", "y", "x"}).attr("coordinates", "lat lon").put(ramp(12));
  }
  EXPECT_EQ(forcings("computed = 'anemoi.latitude'"), latitudes);
  Numbers areas;
  Numbers local_times;
  for (Index cell = 0; cell < 12; ++cell) {
    areas.push_back(std::cos(latitudes[cell] * kDegree));
    local_times.push_back(3 + longitudes[cell] / 15);
  }
  const double mean = std::accumulate(areas.begin(), areas.end(), 0.0) / 12;
  for (double& area : areas) area /= mean;
  EXPECT_TRUE(close(forcings("computed = 'area_weight'"), areas, 1e-4));
  EXPECT_TRUE(close(forcings("computed = 'anemoi.local_time'"), local_times, 1e-6));
}

TEST_F(Computed, NeedNoDataAtTheirTimesAndFollowAStaticMap) {
  write("a.nc", {.times = {0, 6}, .lat = {0}, .lon = {0}});
  write("map.nc", {.times = {99}, .lat = {0}, .lon = {0}, .value = [](auto... /*place*/) { return 5; }});
  const Dataset data = with_forcings("computed = 'anemoi.julian_day'\ntimes = ['1d', 6]\ntransform = [{ scale = 4 }]");
  const std::vector<Copy> batches = epoch_of(data);
  ASSERT_EQ(batches.size(), 2U);
  EXPECT_EQ(batches[1].fields[1].values, (Numbers{5, 7}));
  EXPECT_EQ(batches[1].fields[1].times[1] - batches[1].fields[0].times[0], 36 * kHour);
  EXPECT_EQ(forcings("files = 'map.nc'\nstatic = 'v'\ncomputed = 'anemoi.local_time'"), (Numbers{5, 0, 5, 6}));

  const std::vector<TimeOffset> later{std::chrono::hours{240}, Index{-1}};
  const SampleSet first = data.stream().next()->sample_set();
  EXPECT_EQ(data.computed(first, "forcings", later), (std::vector<float>{40, 4 * 364.75}));
  EXPECT_TRUE(refuses([&] { std::ignore = data.computed(first, "data", later); }, {"no computed channel"}));
  EXPECT_TRUE(refuses([&] { std::ignore = data.reader("forcings"); }, {"is computed"}));
  EXPECT_EQ(data.describe().splits[0].fields[1].channels[0], "anemoi.julian_day");
}

TEST_F(Computed, OnDemandTheyEqualThoseOfABatchAtEverySubsampling) {
  write("a.nc", {.lat = ramp(5, 40, -9), .lon = ramp(6, 0, 60)});
  for (const char* subsample : {"none", "stride:2", "mean:2", "points:4"}) {
    const Dataset data = with_forcings(
        fmt::format("computed = ['anemoi.insolation', 'area_weight']\ntimes = ['9h', '30d']\nsubsample = '{}'\n"
                    "transform = [{{ sqrt = true, vars = 'area_weight' }}]",
                    subsample));
    const Batch batch = *data.stream().next();
    const auto values = data.computed(batch.sample_set(), "forcings",
                                      std::vector<TimeOffset>{std::chrono::hours{9}, std::chrono::hours{720}});
    EXPECT_TRUE(close({values.begin(), values.end()}, Copy{batch}.fields[1].values)) << subsample;
  }
}

TEST_F(Computed, AreRefusedWhereTheyHaveNoMeaning) {
  write("a.nc", {.times = {6}, .lat = {0}, .lon = {15}, .calendar = "360_day"});
  EXPECT_EQ(forcings("computed = 'anemoi.local_time'"), Numbers{7});
  EXPECT_TRUE(refuses([&] { forcings("computed = 'toa_incident_solar_radiation'"); }, {"anemoi.toa", "graphcast.toa"}));
  EXPECT_TRUE(refuses([&] { open("[field.a]\ncomputed = 'area_weight'"); }, {"no field has files"}));
  NcFile{"a.nc"}.dim("y", 2).dim("x", 2).var("v", NC_FLOAT, {"y", "x"}).put(ramp(4));
  EXPECT_TRUE(refuses([&] { forcings("computed = 'area_weight'"); }, {"needs latitudes", "a.nc"}));
  EXPECT_TRUE(refuses([&] { forcings("computed = 'anemoi.julian_day'"); }, {"needs dates"}));
}

}  // namespace
}  // namespace gridstream::test
