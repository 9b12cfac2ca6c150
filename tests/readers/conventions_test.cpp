// One file: its packing, its time, and which dimension is which.

#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using Conventions = Test;

TEST_F(Conventions, MasksApplyToStoredValuesBeforeUnpacking) {
  struct Case {
    const char* about;
    nc_type type;
    std::function<void(NcFile&)> attributes;
    Numbers stored, expected;
  };
  const std::vector<Case> cases{
      {"packing",
       NC_SHORT,
       [](NcFile& f) {
         f.attr("scale_factor", NC_DOUBLE, {0.1})
             .attr("add_offset", NC_DOUBLE, {1e4})
             .attr("_FillValue", NC_SHORT, {-1});
       },
       {-1, 3, -32767},
       {kNaN, float{10000.3F}, float{6723.3F}}},
      {"a list",
       NC_INT,
       [](NcFile& f) {
         f.attr("missing_value", NC_INT, {1, 2, 3, 4});
       },
       {1, 4, 5, NC_FILL_INT},
       {kNaN, kNaN, 5, kNaN}},
      {"a double on floats",
       NC_FLOAT,
       [](NcFile& f) { f.attr("missing_value", NC_DOUBLE, {1e20}); },
       {1e20, 1, NC_FILL_FLOAT},
       {kNaN, 1, kNaN}},
      {"a number as text", NC_FLOAT, [](NcFile& f) { f.attr("missing_value", "-9999.9f"); }, {-9999.9, 1}, {kNaN, 1}},
      {"one that the type lacks",
       NC_SHORT,
       [](NcFile& f) {
         f.attr("missing_value", NC_DOUBLE, {1e20, 0.5});
       },
       {0, 32767},
       {0, 32767}},
      {"bytes have no default", NC_BYTE, [](NcFile& /*f*/) {}, {-127, 0}, {-127, 0}},
      {"a stored range",
       NC_SHORT,
       [](NcFile& f) {
         f.attr("valid_min", NC_SHORT, {2}).attr("valid_max", NC_SHORT, {4}).attr("scale_factor", NC_FLOAT, {10});
       },
       {1, 2, 4, 5},
       {kNaN, 20, 40, kNaN}},
      {"a physical range",
       NC_SHORT,
       [](NcFile& f) {
         f.attr("valid_range", NC_FLOAT, {0.3, 0.7}).attr("scale_factor", NC_DOUBLE, {0.1});
       },
       {2, 3, 7, 8},
       {kNaN, 0.3F, 0.7F, kNaN}},
      {"and a falling scale",
       NC_SHORT,
       [](NcFile& f) { f.attr("valid_min", NC_FLOAT, {0}).attr("scale_factor", NC_DOUBLE, {-2}); },
       {-1, 0, 1},
       {2, 0, kNaN}},
      {"unsigned",
       NC_SHORT,
       [](NcFile& f) {
         f.attr("_Unsigned", "TRUE").attr("_FillValue", NC_SHORT, {-9}).attr("valid_range", NC_SHORT, {1, -3});
       },
       {-9, -3, -2, 0, -32767},
       {kNaN, 65533, kNaN, kNaN, 32769}},
      {"unsigned bytes",
       NC_BYTE,
       [](NcFile& f) { f.attr("_Unsigned", "true").attr("missing_value", NC_SHORT, {254}); },
       {-1, -2},
       {255, kNaN}},
  };
  for (const Case& own : cases) {
    for (const int format : {0, NC_NETCDF4}) {
      own.attributes(NcFile{"a.nc", format}
                         .dim("y", 1)
                         .dim("x", std::ssize(own.stored))
                         .var("v", own.type, {"y", "x"})
                         .put(own.stored));
      EXPECT_TRUE(close(values_of(reader("a.nc")), own.expected)) << own.about;
    }
  }
}

TEST_F(Conventions, TimeUnitsAreReadAsTheyAreWritten) {
  const std::vector<std::tuple<std::string, std::string, nc_type, double, std::string>> cases{
      {"Hour since 2020-1-1T8:00:00 +08:00", "Gregorian", NC_DOUBLE, 3, "2020-01-01T03:00:00"},
      {"mins since 2020-01-01T00:00:00Z", "", NC_SHORT, 90, "2020-01-01T01:30:00"},
      {"days since 1-1-1 00:00:0.0", "standard", NC_INT, 725738, "1988-01-01T00:00:00"},
      {"days since 1-1-1", "proleptic_gregorian", NC_INT, 725738, "1988-01-03T00:00:00"},
      {"d since 1900-02-28", "julian", NC_INT, 1, "1900-02-29T00:00:00"},
      {"days since 2000-02-28", "365_day", NC_INT, 1, "2000-03-01T00:00:00"},
      {"days since 2001-02-28", "all_leap", NC_INT, 1, "2001-02-29T00:00:00"},
      {"days since 0000-01-01", "360_day", NC_INT, 59, "0000-02-30T00:00:00"},
      {"months since 1995-1-1", "360_day", NC_DOUBLE, 65.5, "2000-06-16T00:00:00"},
      {"months since 1958-1-31", "", NC_INT, 13, "1959-02-28T00:00:00"},
      {"years since 2000-07-01", "noleap", NC_INT, -2, "1998-07-01T00:00:00"},
      {"days since 2000-01-01", "", NC_FLOAT, 7305 + 1.0 / 24, "2020-01-01T01:00:00"},
      {"days since 2000-01-01", "", NC_DOUBLE, static_cast<float>(7305 + 1.0 / 24), "2020-01-01T01:00:00"},
      {"days since 2000-01-01", "", NC_DOUBLE, 0.041667, "2000-01-01T01:00:00"},
      {"seconds since 2000-01-01", "", NC_DOUBLE, 0.25, "2000-01-01T00:00:00.250000"},
      {"nanoseconds since 1970-01-01", "", NC_INT64, 1577836800e9, "2020-01-01T00:00:00"},
      {"day as %Y%m%d.%f", "", NC_DOUBLE, 20200229.75, "2020-02-29T18:00:00"},
  };
  for (const auto& [units, calendar, type, value, expected] : cases) {
    NcFile{"a.nc"}
        .axis("t", {value}, units, type)
        .attr("calendar", calendar)
        .dim("y", 1)
        .dim("x", 1)
        .var("v", NC_FLOAT, {"t", "y", "x"});
    EXPECT_EQ(times_of(reader("a.nc")), Words{expected}) << units;
  }
}

TEST_F(Conventions, ATimeAxisWithoutDatesIsReadByStep) {
  for (const char* units : {"Month", "days since 0000-01-01", "fortnights since 2000-01-01"}) {
    write("a.nc", {.time_units = units});
    EXPECT_EQ(reader("a.nc").shape()[0], 2);
    EXPECT_TRUE(reader("a.nc").times().empty());
    EXPECT_TRUE(mentions(notes(), {units, "read by step"}));
  }
}

TEST_F(Conventions, TheTimeMayBeAScalarAnAuxiliaryOrText) {
  const std::string units = "hours since 2020-01-01";
  NcFile{"scalar.nc"}
      .dim("y", 1)
      .dim("x", 1)
      .var("start_time", NC_INT, {})
      .attr("units", units)
      .put({5})
      .var("valid_time", NC_INT64, {})
      .attr("units", units)
      .put({6})
      .var("v", NC_FLOAT, {"y", "x"});
  NcFile{"nemo.nc"}
      .axis("time_counter", {0}, "")
      .dim("y", 1)
      .dim("x", 1)
      .var("centred", NC_DOUBLE, {"time_counter"})
      .attr("units", units)
      .put({6})
      .var("v", NC_FLOAT, {"time_counter", "y", "x"});
  NcFile{"forecast.nc"}
      .axis("step", {3}, "hours")
      .dim("y", 1)
      .dim("x", 1)
      .var("valid_time", NC_INT, {"step"})
      .attr("units", units)
      .put({6})
      .var("v", NC_FLOAT, {"step", "y", "x"});
  for (const int format : {0, NC_NETCDF4}) {
    NcFile{fmt::format("wrf{}.nc", format), format}
        .dim("Time", 1, true)
        .dim("n", 19)
        .dim("south_north", 1)
        .dim("west_east", 1)
        .var("Times", NC_CHAR, {"Time", "n"})
        .put_text("2020-01-01_06:00:00")
        .var("v", NC_FLOAT, {"Time", "south_north", "west_east"})
        .put({1});
  }
  for (const auto& entry : std::filesystem::directory_iterator{"."}) {
    if (entry.path().extension() != ".nc") continue;
    EXPECT_EQ(times_of(reader(entry.path())), Words{"2020-01-01T06:00:00"}) << entry.path();
  }
}

TEST_F(Conventions, DimensionsAreFoundByAxisStandardNameUnitsOrName) {
  const std::vector<std::array<std::string, 3>> marks{
      {"axis", "X", "Y"},
      {"standard_name", "projection_x_coordinate", "projection_y_coordinate"},
      {"units", "degree_E", "degrees_north"}};
  for (const auto& [attribute, x, y] : marks) {
    // The names say the opposite, and lose.
    NcFile{"a.nc"}
        .axis("y", ramp(3), "")
        .attr(attribute, x)
        .axis("x", ramp(2), "")
        .attr(attribute, y)
        .var("v", NC_FLOAT, {"y", "x"})
        .put(ramp(6));
    EXPECT_TRUE(close(values_of(reader("a.nc")), {0, 2, 4, 1, 3, 5})) << attribute;
  }
  NcFile{"a.nc"}
      .dim("Longitude", 3)
      .dim("member", 2)
      .dim("LAT", 1)
      .var("v", NC_FLOAT, {"Longitude", "member", "LAT"})
      .put(ramp(6));
  EXPECT_EQ(reader("a.nc").shape(), (Reader::Shape{1, 2, 1, 3}));
  EXPECT_TRUE(close(values_of(reader("a.nc")), {0, 2, 4, 1, 3, 5}));
}

TEST_F(Conventions, TheUserNamesDimensionsThatNothingMarks) {
  NcFile{"a.nc"}.dim("a", 2).dim("b", 3).dim("level", 4).var("v", NC_FLOAT, {"a", "b", "level"}).put(ramp(24));
  EXPECT_TRUE(refuses([&] { reader("a.nc"); }, {"a.nc", "a, b, level", "dims = {"}));
  EXPECT_EQ(reader("a.nc", "dims = { y = 'a', x = 'b' }").shape(), (Reader::Shape{1, 4, 2, 3}));
  EXPECT_TRUE(refuses([&] { reader("a.nc", "dims = { y = 'a', x = 'levle' }"); }, {"did you mean 'level'"}));
}

TEST_F(Conventions, ARegionOnACurvilinearGridIsItsBoundingBox) {
  NcFile{"a.nc"}
      .dim("p", 3)
      .dim("q", 3)
      .dim("depth", 2)
      .var("gphit", NC_FLOAT, {"p", "q"})
      .attr("units", "degrees_north")
      .put({0, 1, 2, 10, 11, 12, 20, 21, 22})
      .var("glamt", NC_FLOAT, {"p", "q"})
      .attr("units", "degrees_east")
      .put({350, 0, 10, 351, 1, 11, 352, 2, 12})
      .var("v", NC_FLOAT, {"p", "q", "depth"})
      .attr("coordinates", "glamt gphit")
      .put(ramp(18));
  EXPECT_EQ(reader("a.nc").channels(), (Words{"v[depth=0]", "v[depth=1]"}));
  EXPECT_TRUE(close(
      values_of(reader("a.nc", "select = { depth = 0 }\n[split.train]\nregion = { lat = [5, 30], lon = [-20, 5] }")),
      {6, 8, 12, 14}));
}

TEST_F(Conventions, ExpverIsMergedCellByCell) {
  for (const Storage& storage : {Storage{}, Storage{{1, 1, 1, 2}, true}, Storage{{2, 2, 1, 1}}}) {
    NcFile{"a.nc"}
        .axis("time", {0, 1}, "days since 2000-1-1")
        .axis("expver", {1, 5}, "")
        .dim("y", 1)
        .dim("x", 2)
        .var("v", NC_SHORT, {"time", "expver", "y", "x"}, storage)
        .attr("_FillValue", NC_SHORT, {-1})
        .put({1, 2, 9, -1, -1, -1, 3, -1});
    EXPECT_TRUE(close(values_of(reader("a.nc")), {1, 2, 3, kNaN}));
  }
}

TEST_F(Conventions, TheMainGridIsChosenAndNamed) {
  write("a.nc", {.more = [](NcFile& f) {
          f.var("mask", NC_BYTE, {"lat", "lon"})
              .dim("rgb", 3)
              .dim("shade", 256)
              .var("palette", NC_BYTE, {"rgb", "shade"});
          f.group("more").var("w", NC_FLOAT, {"time", "lat", "lon"}).put(ramp(24));
        }});
  EXPECT_EQ(reader("a.nc").channels(), (Words{"v", "more/w"}));
  EXPECT_TRUE(mentions(notes(), {"main grid, 3 x 4", "mask", "palette"}));
  EXPECT_TRUE(close(values_of(reader("a.nc", "vars = 'w'")), ramp(24)));
}

}  // namespace
}  // namespace gridstream::test
