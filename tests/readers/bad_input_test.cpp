#include "readers/cf/time/time_units.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using namespace std::string_literals;

using BadInput = Test;

TEST_F(BadInput, AFileIsNamedForWhatItReallyIs) {
  const std::map<std::string, std::string> cases{
      {"", "empty"},
      {"PK\x03\x04...", "zip"},
      {"\x1f\x8b\x08", "gzip"},
      {"GRIB\0\0\0\2"s, "GRIB"},
      {"\xef\xbb\xbf\n<!DOCTYPE HTML><p>Sign in", "HTML"},
      {R"({"error": "quota"})", "JSON"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {"\x0e\x03\x13\x01", "HDF4"},
      {std::string(5000, '\0'), "zeros"},
      {"lat,lon\n1,2\n", "neither NetCDF nor HDF5"},
  };
  for (const auto& entry : cases) {
    write_text("a.nc", entry.first);
    EXPECT_TRUE(refuses([&] { reader("a.nc"); }, {"a.nc", entry.second}));
  }
}

TEST_F(BadInput, AFileCutAtAnyLengthIsCalledTruncated) {
  for (const int format : {0, NC_64BIT_DATA, NC_NETCDF4}) {
    write("whole", {.format = format});
    const std::string whole = read_text("whole");
    for (std::size_t length = 1; length < whole.size(); length += format == NC_NETCDF4 ? 211 : 3) {
      write_text("a.nc", whole.substr(0, length));
      testing::internal::CaptureStderr();
      const auto result = refuses([&] { reader("a.nc"); }, {"a.nc", "truncated"});
      EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
      ASSERT_TRUE(result) << length;
    }
  }
}

TEST_F(BadInput, ADamagedChunkIsAnErrorAndNeverAValue) {
  const auto noise = [](double t, double y, double x) {
    return Seed{static_cast<std::uint64_t>(code(t, y, x))}.unit();
  };
  for (const Storage& storage : {Storage{{1, 40, 40}, true}, Storage{.chunk = {1, 40, 40}, .fletcher32 = true}}) {
    write("a.nc", {.lat = ramp(40), .lon = ramp(40), .storage = storage, .value = noise});
    std::string bytes = read_text("a.nc");
    bytes[bytes.size() - 100] ^= 4;
    write_text("a.nc", bytes);
    EXPECT_TRUE(refuses([&] { values_of(reader("a.nc")); }, {"a.nc", "'v'", "chunk 1", "checksum"}));
  }
}

TEST_F(BadInput, AClassicHeaderWithAnyByteChangedIsReadOrRefused) {
  write("whole", {.format = 0, .more = [](NcFile& f) {
                    f.attr("valid_range", NC_FLOAT, {0, 1e9}).attr("scale_factor", NC_FLOAT, {2});
                  }});
  const std::string whole = read_text("whole");
  Index refused = 0;
  for (std::size_t at = 0; at < 400; ++at) {
    write_text("a.nc", whole.substr(0, at) + '\xff' + whole.substr(at + 1));
    refused += refuses([&] { values_of(reader("a.nc")); }, {"a.nc"}) ? 1 : 0;
  }
  EXPECT_GT(refused, 100);
}

TEST_F(BadInput, WrongNamesGetTheNearestRightOnes) {
  write("a.nc", {.name = "temperature"});
  EXPECT_TRUE(
      refuses([&] { reader("a.nc", "vars = 'Temprature'"); }, {"a.nc", "job.toml:3", "did you mean 'temperature'"}));
  EXPECT_TRUE(refuses([&] { reader("*.nc4"); }, {"*.nc4", "no files match"}));
  EXPECT_TRUE(refuses([&] { reader("b.nc"); }, {"b.nc", "no such file"}));
  EXPECT_TRUE(refuses([&] { open("patch = [2, 5]\n[field.data]\nfiles = 'a.nc'"); },
                      {"a.nc", "larger than the 3 x 4", "such as [2, 4]"}));
}

TEST_F(BadInput, ATableOfProfilesIsRefused) {
  NcFile{"a.nc"}
      .axis("time", {0}, "days since 2000-1-1")
      .dim("height", 2)
      .dim("n", 5)
      .var("clat", NC_FLOAT, {"n"})
      .attr("standard_name", "latitude")
      .var("clon", NC_FLOAT, {"n"})
      .attr("standard_name", "longitude")
      .var("id", NC_INT, {"n"})
      .attr("cf_role", "profile_id")
      .var("v", NC_FLOAT, {"time", "height", "n"});
  EXPECT_TRUE(refuses([&] { reader("a.nc"); }, {"a.nc", "profiles", "put it on a grid"}));
}

TEST_F(BadInput, TimesOutOfRangeAreNotDates) {
  for (const char* text : {"days since 99999-12-31", "years since 2000-1-1", "ns since 1970-1-1", "day as %Y%m%d.%f"}) {
    const auto units = TimeUnits::parse(text, Calendar::standard);
    ASSERT_TRUE(units) << text;
    for (const long double value : {1e30L, -1e300L, std::numeric_limits<long double>::infinity()})
      EXPECT_FALSE(units->decode(value, TimeUnits::Precision::float64));
  }
}

}  // namespace
}  // namespace gridstream::test
