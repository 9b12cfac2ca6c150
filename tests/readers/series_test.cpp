// Many files as one series.

#include <sys/resource.h>

#include <cmath>

#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

namespace fs = std::filesystem;

using ManyFiles = Test;

Numbers codes(const Numbers& times, const Numbers& lat = ramp(3, 50, -1), const Numbers& lon = ramp(4, 10)) {
  Numbers values;
  for (const double t : times) {
    for (const double y : lat) {
      for (const double x : lon) values.push_back(code(t, y, x));
    }
  }
  return values;
}

std::function<void(NcFile&)> units(const std::string& text) {
  return [=](NcFile& file) { file.attr("units", text); };
}

void write_levels(const std::string& path, double time, const std::string& name, const Numbers& levels) {
  NcFile{path}
      .axis("time", {time}, "days since 2000-1-1")
      .axis(name, levels, "hPa")
      .dim("y", 1)
      .dim("x", 1)
      .var("t", NC_FLOAT, {"time", name, "y", "x"})
      .put(levels);
}

TEST_F(ManyFiles, FilesAreOrderedByTimeWhateverTheirNamesFormatsAndPacking) {
  write("z.nc", {.times = {1, 0}, .format = 0});
  write("m.nc", {.times = {0, 120},
                 .time_units = "minutes since 2020-01-01 02:00",
                 .calendar = "proleptic_gregorian",
                 .value = [](double t, double y, double x) { return code(2 + t / 60, y, x); }});
  write("a.nc",
        {.times = {3},
         .type = NC_INT,
         .value = [](double t, double y, double x) { return (code(t, y, x) - 7) * 2; },
         .more = [](NcFile& f) { f.attr("scale_factor", NC_DOUBLE, {0.5}).attr("add_offset", NC_DOUBLE, {7}); }});
  EXPECT_TRUE(close(values_of(reader(".")), codes(ramp(5))));
}

TEST_F(ManyFiles, FlippedAndRotatedGridsAreTurnedToTheFirst) {
  write("a.nc", {.times = {0}, .lon = ramp(8, 0, 45)});
  write("b.nc", {.times = {1}, .lat = ramp(3, 48), .lon = ramp(8, -180, 45), .storage = {.chunk = {1, 2, 3}}});
  write("c.nc", {.times = {2}, .lon = ramp(8, 90, -45)});
  write("d.nc",
        {.times = {3}, .lat = {50.004, 49, 47.996}, .lon = ramp(8, 0, 45), .value = [](double t, double y, double x) {
           return code(t, std::round(y), x);
         }});
  EXPECT_TRUE(close(values_of(reader("*.nc")), codes(ramp(4), ramp(3, 50, -1), ramp(8, 0, 45))));
}

TEST_F(ManyFiles, VariablesMayBeSplitOverFilesAndKeepTheirCommonTimes) {
  write("u1.nc", {.times = {0, 1}, .name = "u"});
  write("u2.nc", {.times = {2, 3}, .name = "u"});
  write("v.nc", {.times = {1, 2, 3, 4}});
  EXPECT_TRUE(close(values_of(reader("*.nc")), codes({1, 1, 2, 2, 3, 3})));
  EXPECT_TRUE(mentions(notes(), {"leaving out 1 step"}));
}

TEST_F(ManyFiles, AGridIsKnownByItsCoordinatesAndAFileThatAddsNothingIsNamed) {
  write("a.nc", {.times = {0}, .lat = {5}, .lon = {6}});
  NcFile{"b.nc"}
      .axis("time", {0}, "days since 2020-1-1")
      .axis("latitude", {5}, "")
      .axis("longitude", {6}, "")
      .var("w", NC_FLOAT, {"time", "latitude", "longitude"});
  EXPECT_EQ(reader("*.nc").channels(), (Words{"v", "w"}));
  reader("*.nc", "vars = 'v'");
  EXPECT_TRUE(mentions(notes(), {"none of its variables is in b.nc"}));
}

TEST_F(ManyFiles, LevelsMatchByValueAcrossFiles) {
  write_levels("a.nc", 0, "level", {500, 700, 850});
  write_levels("b.nc", 1, "pressure_level", {850, 700, 500});
  EXPECT_TRUE(close(values_of(reader("*.nc")), {500, 700, 850, 500, 700, 850}));
  write_levels("c.nc", 2, "level", {500, 850, 1000});
  EXPECT_TRUE(refuses([&] { reader("*.nc"); }, {"c.nc", "a.nc", "1000"}));
  const Reader some = reader("*.nc", "select = { level = [850, 500] }\nvars = { temperature = 't' }");
  EXPECT_TRUE(close(values_of(some), {850, 500, 850, 500, 850, 500}));
  EXPECT_EQ(some.channels(), (Words{"temperature[level=850]", "temperature[level=500]"}));
  EXPECT_TRUE(refuses([&] { reader("*.nc", "select = { level = 600 }"); }, {"job.toml:3", "500, 700, 850"}));
  EXPECT_TRUE(refuses([&] { reader("*.nc", "select = { levle = 500 }"); }, {"did you mean 'level'"}));
}

TEST_F(ManyFiles, FilesThatDisagreeAreRefusedByName) {
  write("a.nc", {.more = units("m s**-1")});
  const std::vector<std::pair<Simple, std::string>> cases{
      {{.times = {2}, .lon = ramp(4, 10.1)}, "'lon'"},     {{.times = {2}, .lat = ramp(4, 50, -1)}, "4 x 4"},
      {{.times = {2}, .calendar = "noleap"}, "calendars"}, {{.times = {2}, .more = units("km/h")}, "units"},
      {{.times = {1, 2}}, "2020-01-01T01:00:00"},          {{.times = {2}, .time_units = "Month"}, "no time"},
  };
  for (const auto& entry : cases) {
    write("b.nc", entry.first);
    EXPECT_TRUE(refuses([&] { reader("*.nc"); }, {"a.nc", "b.nc", entry.second}));
  }
  for (const char* spelling : {"m/s", "m s-1", "meters per second", "m.s^-1", ""}) {
    write("b.nc", {.times = {2}, .more = units(spelling)});
    EXPECT_EQ(reader("*.nc").shape()[0], 3) << spelling;
  }
}

TEST_F(ManyFiles, GridsWithoutAxesAreToldApartByTheirCoordinatesAndProjection) {
  const auto write_grid = [](const std::string& path, double time, double north, double pole) {
    NcFile{path}
        .axis("time", {time}, "days since 2000-1-1")
        .dim("y", 1)
        .dim("x", 2)
        .var("lat", NC_FLOAT, {"y", "x"})
        .put({north, north})
        .var("lon", NC_FLOAT, {"y", "x"})
        .put({1, 2})
        .var("crs", NC_INT, {})
        .attr("grid_north_pole_latitude", NC_DOUBLE, {pole})
        .var("v", NC_FLOAT, {"time", "y", "x"})
        .attr("grid_mapping", "crs");
  };
  write_grid("a.nc", 0, 50, 39);
  write_grid("b.nc", 1, 50, 39);
  EXPECT_EQ(reader("*.nc").shape(), (Reader::Shape{2, 1, 1, 2}));
  write_grid("b.nc", 1, 51, 39);
  EXPECT_TRUE(refuses([&] { reader("*.nc"); }, {"a.nc", "b.nc", "'lat'"}));
  write_grid("b.nc", 1, 50, 40);
  EXPECT_TRUE(refuses([&] { reader("*.nc"); }, {"a.nc", "b.nc", "grid_north_pole_latitude"}));
}

TEST_F(ManyFiles, TheJobSaysWhichDuplicateWins) {
  write("late.nc", {.times = {1, 2}, .lat = {0}, .lon = {0}, .value = [](auto... /*place*/) { return 20; }});
  write("soon.nc", {.times = {0, 1}, .lat = {0}, .lon = {0}, .value = [](auto... /*place*/) { return 10; }});
  EXPECT_TRUE(close(values_of(reader("*.nc", "duplicates = 'first'")), {10, 10, 20}));
  EXPECT_TRUE(close(values_of(reader("*.nc", "duplicates = 'last'")), {10, 20, 20}));
}

TEST_F(ManyFiles, GapsAreReportedAndNoSampleSpansOne) {
  write("a.nc", {.times = {0, 1, 2, 5, 6}});
  const auto batches =
      epoch_of(open("batch = 1\n[field.data]\nfiles = 'a.nc'\ntimes = [0, 1]\n[split.train]\nshuffle = 'none'"));
  EXPECT_EQ(keys_of(batches), (std::vector<Key>{{0}, {1}, {3}}));
  EXPECT_TRUE(mentions(notes(), {"1 gap", "2020-01-01T02:00:00", "2020-01-01T05:00:00"}));
}

TEST_F(ManyFiles, FilesWithoutATimeTakeItFromTheirNames) {
  for (const auto& [name, value] : {std::pair{"run9_20200102_06.nc", 1.0}, {"run10_20200101_18.nc", 2.0}})
    NcFile{name}.dim("y", 1).dim("x", 1).var("v", NC_FLOAT, {"y", "x"}).put({value});
  EXPECT_TRUE(refuses([&] { reader("*.nc"); }, {"run9", "run10", "time_from_name = "}));
  const Reader dated = reader("*.nc", "time_from_name = '%Y%m%d_%H'");
  EXPECT_EQ(times_of(dated), (Words{"2020-01-01T18:00:00", "2020-01-02T06:00:00"}));
  EXPECT_TRUE(close(values_of(dated), {2, 1}));
  EXPECT_TRUE(close(values_of(reader("*.nc", "time_from_name = 'order'")), {1, 2}));
  EXPECT_TRUE(refuses([&] { reader("*.nc", "time_from_name = '%Y-%j'"); }, {"run10", "%Y-%j"}));
}

TEST_F(ManyFiles, MoreFilesThanDescriptorsAreStreamed) {
  constexpr Index kFiles = 150;
  for (const double time : ramp(kFiles))
    write(fmt::format("{}.nc", time), {.times = {time}, .storage = {.chunk = {1, 3, 4}}});
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit tight{100, limit.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &tight);
  EXPECT_TRUE(close(values_of(reader("*.nc")), codes(ramp(kFiles))));
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

TEST_F(ManyFiles, TheFirstBadFileIsNamedWhateverTheThreadsAndAnInterruptStopsTheScan) {
  for (const double time : ramp(40)) write(fmt::format("{:02}.nc", time), {.times = {time}, .format = 0});
  const Job job = parse_job("threads = 8\n[field.data]\nfiles = '*.nc'");
  Hooks stopping = hooks();
  stopping.interrupted = [] { return true; };
  EXPECT_TRUE(refuses([&] { static_cast<void>(inspect(job, stopping)); }, {"interrupted"}));
  for (const char* name : {"17.nc", "18.nc", "39.nc"}) write_text(name, "not NetCDF");
  for (int round = 0; round < 5; ++round)
    EXPECT_TRUE(refuses([&] { static_cast<void>(inspect(job, hooks())); }, {"17.nc"}));
}

TEST_F(ManyFiles, TheIndexCacheIsUsedOnlyWhileTheStampHolds) {
  write("a.nc", {.format = 0});
  age("a.nc");
  const auto date = fs::last_write_time("a.nc");
  EXPECT_EQ(times_of(reader("a.nc"))[0], "2020-01-01T00:00:00");
  const fs::path pack = fs::directory_iterator(".cache/index")->path();
  const std::string records = read_text(pack);
  reader("a.nc");
  EXPECT_EQ(read_text(pack), records) << "the file was described again";
  write("a.nc", {.times = {7, 8}, .format = 0});
  fs::last_write_time("a.nc", date);
  EXPECT_EQ(times_of(reader("a.nc"))[0], "2020-01-01T07:00:00");
}

TEST_F(ManyFiles, ADamagedOrUnwritableCacheChangesNothing) {
  write("a.nc", {});
  age("a.nc");
  reader("a.nc");
  const std::string pack = fs::directory_iterator { ".cache/index" } -> path();
  const std::string sound = read_text(pack);
  for (std::size_t at = 0; at < sound.size(); at += 29) {
    std::string flipped = sound;
    flipped[at] ^= 0x41;
    for (const std::string& damaged : {flipped, sound.substr(0, at)}) {
      write_text(pack, damaged);
      ASSERT_TRUE(close(values_of(reader("a.nc")), codes({0, 1}))) << at;
    }
  }
  fs::remove_all(".cache");
  write_text(".cache", "in the way");
  EXPECT_TRUE(close(values_of(reader("a.nc")), codes({0, 1})));
}

}  // namespace
}  // namespace gridstream::test
