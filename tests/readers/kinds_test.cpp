// What a map is: files that only look like one series, and names that mean several things.

#include "gridstream/cache.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using SameThing = Test;

/// A file with one cell, at the given hours.
NcFile& one_cell(NcFile&& file, const Numbers& hours) {
  return file.axis("time", hours, "hours since 2020-01-01")
      .axis("lat", {5}, "degrees_north")
      .axis("lon", {6}, "degrees_east");
}

void write_on_levels(const std::string& path, const Numbers& hours, const std::string& dimension, const Numbers& levels,
                     const std::string& units, const Numbers& values) {
  one_cell(NcFile{path}, hours)
      .axis(dimension, levels, units)
      .var("z", NC_FLOAT, {"time", dimension, "lat", "lon"})
      .put(values);
}

void write_with_scalar(const std::string& path, const Numbers& hours, const std::string& name, double value,
                       const std::string& units = "") {
  one_cell(NcFile{path}, hours)
      .var(name, NC_DOUBLE, {})
      .attr("units", units)
      .put({value})
      .var("z", NC_FLOAT, {"time", "lat", "lon"})
      .attr("coordinates", name)
      .put(Numbers(hours.size(), value));
}

/// Labels of four letters each.
void write_labelled(const std::string& path, double hour, const std::string& labels, const Numbers& values) {
  one_cell(NcFile{path, 0}, {hour})
      .dim("what", std::ssize(values))
      .dim("letters", 4)
      .var("what", NC_CHAR, {"what", "letters"})
      .put_text(labels)
      .var("v", NC_FLOAT, {"time", "what", "lat", "lon"})
      .put(values);
}

void write_projected(const std::string& path, double hour, const std::function<void(NcFile&)>& mapping,
                     const Numbers& x = {1000, 2000}, const std::string& units = "m") {
  NcFile file{path};
  file.axis("time", {hour}, "hours since 2020-01-01").axis("y", {0}, "m").axis("x", x, units).var("crs", NC_INT, {});
  mapping(file);
  file.var("v", NC_FLOAT, {"time", "y", "x"}).attr("grid_mapping", "crs").put({1, 2});
}

TEST_F(SameThing, ChannelsAreAlignedSelectedAndNamedByTheirLabels) {
  write_labelled("a.nc", 0, "rainsnowhail", {1, 2, 3});
  write_labelled("b.nc", 1, "hailrainsnow", {30, 10, 20});
  EXPECT_TRUE(close(values_of(reader("*.nc")), {1, 2, 3, 10, 20, 30}));
  EXPECT_EQ(reader("*.nc").channels(), (Words{"v[what=rain]", "v[what=snow]", "v[what=hail]"}));
  for (const char* keys : {"select = { what = ['hail', 'rain'] }", "select = { what = [2, 0] }"}) {
    EXPECT_TRUE(close(values_of(reader("*.nc", keys)), {3, 1, 30, 10}));
    EXPECT_EQ(reader("*.nc", keys).channels(), (Words{"v[what=hail]", "v[what=rain]"}));
  }
  EXPECT_TRUE(refuses([&] { reader("*.nc", "select = { what = 'mist' }"); }, {"'mist'", "rain, snow, hail"}));
  write_labelled("b.nc", 1, "mistrainsnow", {30, 10, 20});
  EXPECT_TRUE(refuses([&] { reader("*.nc"); }, {"a.nc", "b.nc", "mist"}));
  EXPECT_TRUE(close(values_of(reader("*.nc", "select = { what = 'snow' }")), {2, 20}));
}

TEST_F(SameThing, ACacheKeepsLabelsAndWhereTheyStood) {
  write_labelled("a.nc", 0, "rainsnowhail", {1, 2, 3});
  write_labelled("b.nc", 1, "hailrainsnow", {30, 10, 20});
  const std::string keys = "select = { what = [1, 0] }\n";
  convert(parse_job("[field.data]\nfiles = 'a.nc'\n" + keys), "c.zarr", {}, hooks());
  convert(parse_job("[field.data]\nfiles = 'b.nc'\n"), "c.zarr", {.mode = ConvertOptions::Mode::append}, hooks());
  EXPECT_EQ(reader("c.zarr").channels(), (Words{"v[what=snow]", "v[what=rain]"}));
  EXPECT_TRUE(close(values_of(reader("c.zarr", keys)), {2, 1, 20, 10}));
  EXPECT_TRUE(close(values_of(reader("c.zarr", "select = { what = 'rain' }")), {1, 10}));
}

TEST_F(SameThing, LevelsAreComparedInTheirUnits) {
  write_on_levels("a.nc", {0}, "level", {500, 850}, "millibars", {1, 2});
  write_on_levels("b.nc", {1}, "plev", {85000, 50000}, "Pa", {20, 10});
  EXPECT_TRUE(close(values_of(reader("*.nc")), {1, 2, 10, 20}));
  EXPECT_TRUE(close(values_of(reader("*.nc", "select = { level = 850 }")), {2, 20}));
  for (const char* units : {"Pa", "m"}) {
    write_on_levels("b.nc", {1}, "level", {500, 850}, units, {10, 20});
    EXPECT_TRUE(refuses([&] { reader("*.nc"); }, {"a.nc", "b.nc", "level", units}));
  }
}

TEST_F(SameThing, OneLevelIsComparedAsAScalarOrAsADimension) {
  const auto read = [&] { return reader("*.nc", "vars = 'z'").shape()[0]; };
  write_with_scalar("a.nc", {0}, "plev", 500, "hPa");
  write_with_scalar("b.nc", {1}, "plev", 50000, "Pa");
  write_on_levels("c.nc", {2}, "level", {500}, "hPa", {1});
  one_cell(NcFile{"d.nc"}, {3}).var("z", NC_FLOAT, {"time", "lat", "lon"});
  EXPECT_EQ(read(), 4);
  write_on_levels("c.nc", {2}, "level", {850}, "hPa", {1});
  EXPECT_TRUE(refuses(read, {"a.nc", "c.nc", "z@plev=500", "z@level=850"}));
  write_with_scalar("c.nc", {2}, "plev", 500, "Pa");
  EXPECT_TRUE(refuses(read, {"a.nc", "c.nc", "z@plev=500hPa", "z@plev=500Pa"}));
  EXPECT_EQ(reader("*.nc", "vars = 'z@plev=500Pa'").shape()[0], 1);
}

TEST_F(SameThing, ScalarsThatGoWithTheTimeMayDiffer) {
  for (const auto& [name, units] :
       {std::pair{"step", "hours"}, {"month", ""}, {"expver", ""}, {"nadir_lon", "degrees_east"}}) {
    write_with_scalar("a.nc", {0}, name, 1, units);
    write_with_scalar("b.nc", {1}, name, 5, units);
    EXPECT_TRUE(close(values_of(reader("*.nc")), {1, 5})) << name;
  }
}

TEST_F(SameThing, TheJobCanSayThatAScalarDoesNotMatter) {
  write_with_scalar("a.nc", {0}, "orbit", 71);
  write_with_scalar("b.nc", {1}, "orbit", 72);
  EXPECT_TRUE(refuses([&] { reader("*.nc", "vars = 'z'"); }, {"z@orbit=71", "'z@any'"}));
  EXPECT_TRUE(close(values_of(reader("*.nc", "vars = 'z@any'")), {71, 72}));
}

TEST_F(SameThing, StepsThatTheJobMakesChannelsAreNoMaskThatFilesRepeat) {
  write("a.nc", {});
  write("b.nc", {.value = [](auto... /*place*/) { return 1; }});
  EXPECT_TRUE(refuses([&] { reader("*.nc", "dims = { time = 'none' }"); }, {"a.nc", "b.nc", "no time"}));
}

TEST_F(SameThing, MembersAreToldApartAndNeverCalledDuplicatesToDrop) {
  write_with_scalar("a.nc", {0, 1}, "number", 0);
  write_with_scalar("b.nc", {0, 1}, "number", 1);
  EXPECT_TRUE(refuses([&] { reader("*.nc", "vars = 'z'\nduplicates = 'first'"); }, {"z@number=0", "z@number=1"}));
  EXPECT_EQ(reader("*.nc").channels(), (Words{"z@number=0", "z@number=1"}));
  EXPECT_TRUE(close(values_of(reader("*.nc", "vars = { one = 'z@number=1' }")), {1, 1}));

  write("a.nc", {});
  write("b.nc", {.value = [](auto... /*place*/) { return 1; }});
  try {
    reader("*.nc");
    FAIL();
  } catch (const Error& error) {
    EXPECT_TRUE(mentions(error.what(), {"a.nc", "b.nc", "members", "field of its own"}));
    EXPECT_FALSE(mentions(error.what(), {"duplicates = "}));
  }
}

TEST_F(SameThing, AnAuxiliaryCoordinateTellsNumberedBandsApart) {
  const auto write_bands = [](const std::string& path, double hour, const Numbers& wavelengths) {
    one_cell(NcFile{path}, {hour})
        .dim("band", 2)
        .var("wavelength", NC_FLOAT, {"band"})
        .put(wavelengths)
        .var("v", NC_FLOAT, {"time", "band", "lat", "lon"})
        .attr("coordinates", "wavelength");
  };
  write_bands("a.nc", 0, {0.6, 10.8});
  write_bands("b.nc", 1, {0.6, 10.8});
  EXPECT_EQ(reader("*.nc").shape()[0], 2);
  write_bands("b.nc", 1, {0.6, 12});
  EXPECT_TRUE(refuses([&] { reader("*.nc"); }, {"a.nc", "b.nc", "band", "10.8"}));
}

TEST_F(SameThing, AxesAreComparedInTheirUnits) {
  const auto no_mapping = [](NcFile& /*file*/) {};
  write_projected("a.nc", 0, no_mapping);
  write_projected("b.nc", 1, no_mapping, {2, 1}, "km");
  EXPECT_TRUE(close(values_of(reader("*.nc")), {1, 2, 2, 1}));
  write_projected("b.nc", 1, no_mapping, {1000, 2000}, "km");
  EXPECT_TRUE(refuses([&] { reader("*.nc"); }, {"a.nc", "b.nc", "'x'", "km"}));
}

TEST_F(SameThing, AProjectionIsTheSameInEverySpellingAndNoOther) {
  using Mapping = std::function<void(NcFile&)>;
  const auto spellings = [](int zone) {
    const int centre = 6 * zone - 183;
    const auto text = [](const std::string& name, const std::string& value) {
      return Mapping{[=](NcFile& file) { file.attr(name, value); }};
    };
    return std::vector<Mapping>{
        text("spatial_ref",
             fmt::format(R"(PROJCS["a, [b]",GEOGCS["c",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],)"
                         R"(PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]],)"
                         R"(PROJECTION["Transverse_Mercator"],PARAMETER["central_meridian",{}],)"
                         R"(PARAMETER["scale_factor",0.9996],PARAMETER["false_easting",500000],UNIT["metre",1]])",
                         centre)),
        text("crs", fmt::format("+init=epsg:{}", 32600 + zone)),
        text("proj4", fmt::format("+proj=utm +zone={} +datum=WGS84", zone)),
        text("epsg_code", fmt::format("EPSG:{}", 32600 + zone)), [=](NcFile& file) {
          file.attr("grid_mapping_name", "transverse_mercator")
              .attr("longitude_of_central_meridian", NC_DOUBLE, {centre + 360.0})
              .attr("scale_factor_at_central_meridian", NC_DOUBLE, {0.9996})
              .attr("false_easting", NC_DOUBLE, {500000});
        }};
  };
  write_projected("a.nc", 0, spellings(10)[0]);
  for (std::size_t i = 0; i < spellings(10).size(); ++i) {
    write_projected("b.nc", 1, spellings(10)[i]);
    EXPECT_EQ(reader("*.nc").shape()[0], 2) << i;
    write_projected("b.nc", 1, spellings(11)[i]);
    EXPECT_TRUE(refuses([&] { reader("*.nc"); }, {"a.nc", "b.nc", "projection"})) << i;
  }
}

class OneState : public Test {
 protected:
  void SetUp() override {
    write_on_levels("levels0.nc", {0, 6}, "pressure_level", {500, 700, 850}, "hPa", {1, 2, 3, 4, 5, 6});
    write_on_levels("levels1.nc", {12}, "pressure_level", {500, 700, 850}, "hPa", {7, 8, 9});
    one_cell(NcFile{"surface.nc"}, {0, 6, 12}).var("t2m", NC_FLOAT, {"time", "lat", "lon"}).put({10, 20, 30});
    write_static({6});
  }

  static void write_static(const Numbers& stamp) {
    NcFile file{"static.nc"};
    Words dimensions{"lat", "lon"};
    if (!stamp.empty()) {
      file.axis("time", stamp, "hours since 2020-01-01");
      dimensions.insert(dimensions.begin(), "time");
    }
    file.axis("lat", {5}, "degrees_north").axis("lon", {6}, "degrees_east");
    file.var("z", NC_FLOAT, dimensions).put({99}).var("lsm", NC_FLOAT, dimensions).put({0.5});
  }

  const std::string keys_ =
      "vars = ['t2m', 'z', { orography = 'z@2d' }, 'lsm']\nselect = { pressure_level = [850, 500] }\n";
  const Numbers state_{10, 3, 1, 99, 0.5, 20, 6, 4, 99, 0.5, 30, 9, 7, 99, 0.5};
};

TEST_F(OneState, SurfaceLevelAndStaticFilesMakeOneField) {
  for (const Numbers& stamp : {Numbers{6}, Numbers{-1000}, Numbers{}}) {
    write_static(stamp);
    const Reader state = reader("*.nc", keys_);
    EXPECT_EQ(state.channels(), (Words{"t2m", "z[pressure_level=850]", "z[pressure_level=500]", "orography", "lsm"}));
    EXPECT_TRUE(close(values_of(state), state_));
  }
}

TEST_F(OneState, ASharedNameIsRefusedWithItsSpellingsAndShownByInspect) {
  EXPECT_TRUE(
      refuses([&] { reader("*.nc", "vars = 'z'"); }, {"levels0.nc", "static.nc", "'z@pressure_level'", "'z@2d'"}));
  EXPECT_TRUE(refuses([&] { reader("*.nc", "vars = 'z@level'"); }, {"no variable 'z@level'"}));
  EXPECT_EQ(reader("levels*.nc", "vars = { z = 'z@pressure_level' }").shape()[1], 3);
  EXPECT_TRUE(mentions(to_json(inspect(parse_job("[field.data]\nfiles = '*.nc'"), hooks())),
                       {"\"z@pressure_level\"", "\"z@2d\""}));
}

TEST_F(OneState, TheSameJobReadsItsCacheWhichCanGrow) {
  convert(parse_job("[field.data]\nfiles = ['levels0.nc', 'surface.nc', 'static.nc']\n" + keys_), "c.zarr", {},
          hooks());
  convert(parse_job("[field.data]\nfiles = '*.nc'\n" + keys_), "c.zarr", {.mode = ConvertOptions::Mode::append},
          hooks());
  EXPECT_TRUE(close(values_of(reader("c.zarr", keys_)), state_));
}

TEST_F(SameThing, AStaticFileNeedsNoDateInItsName) {
  for (const auto& [path, name, value] :
       {std::tuple{"20200101.nc", "v", 1.0}, {"20200102.nc", "v", 2.0}, {"mask.nc", "m", 9.0}})
    NcFile{path}.dim("y", 1).dim("x", 1).var(name, NC_FLOAT, {"y", "x"}).put({value});
  EXPECT_TRUE(close(values_of(reader("*.nc", "time_from_name = '%Y%m%d'")), {1, 9, 2, 9}));
}

TEST_F(SameThing, OneFileIsNamedOnce) {
  write("a.nc", {.more = [](NcFile& f) {
          f.axis("time2", {7, 8}, "hours since 2020-01-01").var("w", NC_FLOAT, {"time2", "lat", "lon"});
        }});
  try {
    reader("a.nc");
    FAIL();
  } catch (const Error& error) {
    EXPECT_TRUE(std::string_view{error.what()}.starts_with("a.nc: 'w' has no time in common")) << error.what();
  }
}

TEST_F(SameThing, AVariableThatCannotBeReadIsNamedWithItsCause) {
  const auto add_unreadable = [](NcFile& f) { f.var("words", NC_STRING, {"time", "lat", "lon"}); };
  write("a.nc", {.more = add_unreadable});
  EXPECT_EQ(reader("a.nc").channels(), Words{"v"});
  EXPECT_TRUE(mentions(notes(), {"a.nc", "'words'", "plain numbers"}));
  add_unreadable(one_cell(NcFile{"b.nc"}, {0}));
  EXPECT_TRUE(refuses([&] { reader("b.nc"); }, {"b.nc", "'words'", "plain numbers"}));
}

TEST_F(SameThing, OverlappingFilesMergeAsIfStepByStep) {
  for_seeds(12, [&](Dice& dice) {
    const bool last_wins = dice.flip();
    std::map<double, double> expected;
    for (Index file = 0; file < 3; ++file) {
      Numbers hours = ramp(dice.roll(1, 6), static_cast<double>(2 * file), static_cast<double>(dice.roll(1, 3)));
      if (dice.flip()) std::reverse(hours.begin(), hours.end());
      Numbers values;
      for (const double hour : hours) {
        values.push_back(100 * hour + static_cast<double>(file));
        if (last_wins || !expected.contains(hour)) expected[hour] = values.back();
      }
      one_cell(NcFile{fmt::format("{}.nc", 9 - file), 0}, hours).var("v", NC_FLOAT, {"time", "lat", "lon"}).put(values);
    }
    Numbers values;
    for (const auto& entry : expected) values.push_back(entry.second);
    EXPECT_TRUE(close(values_of(reader("*.nc", last_wins ? "duplicates = 'last'" : "duplicates = 'first'")), values));
  });
}

}  // namespace
}  // namespace gridstream::test
