// Packing and missing values outside the CF conventions, and as the job states them.

#include "config/packing.hpp"

#include "gridstream/cache.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using OtherPacking = Test;
using NumberAttributes = std::map<std::string, double>;

/// 'v' holds -9, 0 and 4 as shorts, and 'w' the same without attributes.
void write_counts(const NumberAttributes& attributes, const std::string& path = "a.nc", double hour = 0) {
  NcFile file{path};
  file.axis("time", {hour}, "hours since 2020-01-01").dim("y", 1).dim("x", 3);
  file.var("v", NC_SHORT, {"time", "y", "x"}).put({-9, 0, 4});
  for (const auto& [name, value] : attributes) file.attr(name, NC_DOUBLE, {value});
  file.var("w", NC_SHORT, {"time", "y", "x"}).put({-9, 0, 4});
}

TEST_F(OtherPacking, CommonSpellingsApplyWithANote) {
  const std::vector<std::pair<NumberAttributes, Numbers>> cases{
      {{{"Slope", 0.5}, {"Intercept", 10}, {"FillValue", -9}}, {kNaN, 10, 12}},
      {{{"ScaleFactor", 2}, {"Offset", 1}, {"MissingValue", 4}}, {-17, 1, kNaN}},
      {{{"gain", 3}, {"nodata", 0}}, {-27, kNaN, 12}},
      {{{"MissingData", -9}}, {kNaN, 0, 4}},
  };
  for (const auto& [attributes, expected] : cases) {
    write_counts(attributes);
    EXPECT_TRUE(close(values_of(reader("a.nc", "vars = 'v'")), expected));
    for (const auto& entry : attributes) EXPECT_TRUE(mentions(notes(), {entry.first, "'v'", "`packing`"}));
  }
}

TEST_F(OtherPacking, WhatRepeatsCfOrMeansSomethingElseChangesNothing) {
  write_counts({{"scale_factor", 0.1},
                {"Slope", static_cast<double>(0.1F)},
                {"missing_value", -9},
                {"FillValue", -9},
                {"scale", 7}});
  EXPECT_TRUE(close(values_of(reader("a.nc", "vars = 'v'")), {kNaN, 0, 0.4F}));
  write_counts({{"offset", 3}});
  EXPECT_TRUE(close(values_of(reader("a.nc", "vars = 'v'")), {-9, 0, 4}));
  EXPECT_EQ(notes(), "");
}

TEST_F(OtherPacking, TheFilesMissingValueIsForVariablesThatHaveNone) {
  write_counts({{"missing_value", 4}});
  int file = 0;
  const short missing = -9;
  ASSERT_EQ(nc_open("a.nc", NC_WRITE, &file), NC_NOERR);
  ASSERT_EQ(nc_put_att_short(file, NC_GLOBAL, "missing_value", NC_SHORT, 1, &missing), NC_NOERR);
  ASSERT_EQ(nc_close(file), NC_NOERR);
  EXPECT_TRUE(close(values_of(reader("a.nc")), {-9, 0, kNaN, kNaN, 0, 4}));
  EXPECT_TRUE(mentions(notes(), {"the file's missing_value to 'w'"}));
}

TEST_F(OtherPacking, RulesThatDisagreeAreRefusedUntilTheJobDecides) {
  const std::vector<NumberAttributes> cases{{{"scale_factor", 2}, {"Slope", 3}},
                                            {{"ScaleFactor", 2}, {"add_offset", 1}, {"Offset", 5}},
                                            {{"SCALING_FACTOR", 100}}};
  for (const NumberAttributes& attributes : cases) {
    write_counts(attributes);
    EXPECT_TRUE(refuses([&] { reader("a.nc", "vars = 'v'"); }, {"a.nc", "'v'", "packing = "}));
    EXPECT_TRUE(close(values_of(reader("a.nc", "vars = 'v'\npacking = { scale = 10, offset = 0 }")), {-90, 0, 40}));
  }
}

TEST_F(OtherPacking, TheJobReplacesWhatItStatesAndNothingElse) {
  write_counts({{"scale_factor", 2}, {"add_offset", 1}, {"missing_value", 0}});
  age("a.nc");  // So that the index cache is in play.
  const auto read = [&](const std::string& packing) { return values_of(reader("a.nc", "packing = " + packing)); };
  EXPECT_TRUE(close(values_of(reader("a.nc")), {-17, kNaN, 9, -9, 0, 4}));
  EXPECT_TRUE(close(read("{ scale = 3 }"), {-26, kNaN, 13, -27, 0, 12}));
  EXPECT_TRUE(close(read("{ missing = [], vars = 'v' }"), {-17, 1, 9, -9, 0, 4}));
  EXPECT_TRUE(close(read("[{ valid = [0, 9] }, { missing = 4, vars = ['w'] }]"), {kNaN, kNaN, 9, kNaN, 0, kNaN}));
  EXPECT_TRUE(refuses([&] { read("{ scale = 2, vars = 'u' }"); }, {"job.toml:3", "no variable 'u'"}));
  EXPECT_TRUE(refuses([&] { read("{ scale = 0 }"); }, {"job.toml:3", "other than 0"}));
}

TEST_F(OtherPacking, TheFlagsSpellingSurvivesBeingWritten) {
  for (const char* text : {"scale=0.1,offset=-2,missing=-999,1e+20,valid=0:100,vars=a,b/c", "missing=none"})
    EXPECT_EQ(format_packing(parse_packing(text)), text);
  for (const char* text : {"0.1", "scale=a", "scale=1,2", "valid=3"})
    EXPECT_TRUE(refuses([&] { parse_packing(text); }, {text, "scale=0.01"}));
}

TEST_F(OtherPacking, ACacheAppliesItOnceAndAppendsWithIt) {
  for (const bool unpack : {false, true}) {
    write_counts({{"Slope", 2}, {"FillValue", 0}});
    write_counts({{"Slope", 2}, {"FillValue", 0}}, "b.nc", 1);
    const std::string keys = "packing = { offset = 1, vars = 'w' }\n";
    convert(parse_job("[field.data]\nfiles = 'a.nc'\n" + keys), "c.zarr",
            {.mode = ConvertOptions::Mode::overwrite, .unpack = unpack}, hooks());
    convert(parse_job("[field.data]\nfiles = 'b.nc'\n"), "c.zarr", {.mode = ConvertOptions::Mode::append}, hooks());
    const Numbers expected{-18, kNaN, 8, -8, 1, 5, -18, kNaN, 8, -8, 1, 5};
    EXPECT_TRUE(close(values_of(reader("c.zarr")), expected));
    EXPECT_TRUE(close(values_of(reader("c.zarr", keys)), expected));
    EXPECT_TRUE(
        refuses([&] { reader("c.zarr", "packing = { offset = 2 }"); }, {"c.zarr", "offset=2", "mode = \"overwrite\""}));
  }
}

TEST_F(OtherPacking, StatesAndStatisticsAreOfOnePacking) {
  write_counts({});
  const auto open_with = [&](const std::string& packing) {
    return open("batch = 1\n[field.data]\nfiles = 'a.nc'\nvars = 'v'\n" + packing);
  };
  const Dataset plain = open_with("");
  const Dataset scaled = open_with("packing = { scale = 3 }");
  EXPECT_DOUBLE_EQ(plain.statistics()[0].max, 4);
  EXPECT_DOUBLE_EQ(scaled.statistics()[0].max, 12);
  const std::string state = plain.stream().state();
  EXPECT_TRUE(refuses([&] { scaled.stream().restore(state); }, {"field.data.packing"}));
}

}  // namespace
}  // namespace gridstream::test
