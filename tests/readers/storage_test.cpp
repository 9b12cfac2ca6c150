// Every way of storing an array gives the values that netCDF-C reads.

#include <algorithm>

#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using Stored = Test;

struct RandomFile {
  Words dims{"time", "level", "lat", "lon"};
  std::map<std::string, Index> lengths;
};

RandomFile write_random_file(Dice& dice) {
  RandomFile spec;
  const int format = dice.pick({NC_NETCDF4, NC_NETCDF4, NC_NETCDF4, 0, NC_64BIT_OFFSET, NC_64BIT_DATA});
  const bool large = dice.roll(0, 9) == 0;  // Past the size of a band, and of a piece.
  spec.lengths = {{"time", dice.roll(2, 6)},
                  {"level", dice.roll(1, large ? 1 : 3)},
                  {"lat", dice.roll(1, 20) + (large ? 150 : 0)},
                  {"lon", dice.roll(1, 30) + (large ? 250 : 0)}};
  if (dice.roll(0, 2) == 0) std::swap(spec.dims[dice.roll(0, 3)], spec.dims[dice.roll(0, 3)]);
  const bool unlimited = dice.flip() && (format == NC_NETCDF4 || spec.dims[0] == "time");
  const bool old_types = format == 0 || format == NC_64BIT_OFFSET;
  const nc_type type = old_types || dice.flip() ? dice.pick({NC_BYTE, NC_SHORT, NC_INT, NC_FLOAT, NC_DOUBLE})
                                                : dice.pick({NC_UBYTE, NC_USHORT, NC_UINT, NC_INT64, NC_UINT64});
  Storage storage;
  if (format == NC_NETCDF4 && dice.roll(0, 4) > 0) {
    storage = {{}, dice.flip(), dice.flip(), dice.flip()};
    for (const std::string& dim : spec.dims)
      storage.chunk.push_back(dice.roll(large ? (spec.lengths[dim] + 1) / 2 : 1, spec.lengths[dim]));
  }
  storage.big_endian = format == NC_NETCDF4 && dice.flip();
  Numbers values(product({spec.lengths["time"], spec.lengths["level"], spec.lengths["lat"], spec.lengths["lon"]}));
  for (double& value : values)
    value = static_cast<double>(dice.roll(0, type == NC_BYTE || type == NC_UBYTE ? 127 : 30000));

  NcFile file{"a.nc", format};
  file.axis("time", ramp(spec.lengths["time"]), "days since 2000-01-01", NC_DOUBLE, unlimited)
      .axis("level", ramp(spec.lengths["level"]), "hPa");
  file.axis("lat", ramp(spec.lengths["lat"], 0, 0.25), "degrees_north")
      .axis("lon", ramp(spec.lengths["lon"], 0, 0.25), "degrees_east");
  file.var("v", type, spec.dims, storage).put(values);
  return spec;
}

/// [steps, level, rows, columns] from a key on.
Numbers through_netcdf(int file, const RandomFile& spec, const Key& key, const std::vector<Index>& shape) {
  const std::map<std::string, std::array<Index, 3>> boxes{
      {"time", {key.step, shape[1], shape[2] * shape[3] * shape[4]}},
      {"level", {0, shape[2], shape[3] * shape[4]}},
      {"lat", {key.row, shape[3], shape[4]}},
      {"lon", {key.column, shape[4], 1}}};
  std::vector<std::size_t> start;
  std::vector<std::size_t> count;
  for (const std::string& dim : spec.dims) {
    start.push_back(boxes.at(dim)[0]);
    count.push_back(boxes.at(dim)[1]);
  }
  int variable = 0;
  Numbers stored(product(std::span{shape}.subspan(1)));
  EXPECT_EQ(nc_inq_varid(file, "v", &variable), NC_NOERR);
  EXPECT_EQ(nc_get_vara_double(file, variable, start.data(), count.data(), stored.data()), NC_NOERR);
  Numbers values(stored.size());
  for (std::size_t i = 0; i < stored.size(); ++i) {
    std::size_t rest = i;
    std::size_t place = 0;
    for (int axis = 3; axis >= 0; rest /= count[axis--]) place += rest % count[axis] * boxes.at(spec.dims[axis])[2];
    values[place] = stored[i];
  }
  return values;
}

TEST_F(Stored, EveryPatchEqualsWhatNetcdfReadsAtItsKey) {
  for_seeds(120, [&](Dice& dice) {
    const RandomFile spec = write_random_file(dice);
    const auto batches =
        epoch_of(open(fmt::format("batch = 1\npatch = [{}, {}]\n[field.data]\nfiles = 'a.nc'\ntimes = [0, "
                                  "1]\n[split.train]\nper_step = 2\nshuffle = '{}'",
                                  dice.roll(1, spec.lengths.at("lat")), dice.roll(1, spec.lengths.at("lon")),
                                  dice.pick({"auto", "none", "block:2x9x9:2"}))));
    ASSERT_EQ(std::ssize(batches), 2 * (spec.lengths.at("time") - 1));
    int file = 0;
    ASSERT_EQ(nc_open("a.nc", NC_NOWRITE, &file), NC_NOERR);
    for (const Copy& batch : batches)
      EXPECT_TRUE(
          close(batch.fields[0].values, through_netcdf(file, spec, batch.samples[0].key, batch.fields[0].shape)));
    nc_close(file);
  });
}

TEST_F(Stored, AScanPassesEachCellOnceWithinTheLeastBudget) {
  for (const Storage& storage : {Storage{}, Storage{{12, 7, 9}, true}, Storage{{5, 150, 300}, true, true}}) {
    write("a.nc", {.times = ramp(12), .lat = ramp(160, -80), .lon = ramp(360), .storage = storage});
    const Numbers expected = values_of(reader("a.nc"));
    const Reader tight{parse_job("memory = '6MiB'\n[field.data]\nfiles = 'a.nc'")};
    Numbers seen(expected.size());
    tight.scan([&](const Reader::Shape& start, const Reader::Shape& count, std::span<const float> cells) {
      for (Index i = 0; i < std::ssize(cells); ++i)
        seen[(start[0] * 160 + start[2] + i / count[3]) * 360 + start[3] + i % count[3]] += cells[i];
    });
    EXPECT_TRUE(close(seen, expected));
    EXPECT_EQ(expected.back(), code(11, 79, 359));
  }
}

TEST_F(Stored, VeryLongRowsAreReadInParts) {
  const Numbers values = ramp(Index{3} * 20000);
  NcFile{"a.nc", 0}.dim("y", 3).dim("x", 20000).var("v", NC_INT, {"y", "x"}).put(values);
  EXPECT_TRUE(close(values_of(reader("a.nc")), values));
}

TEST_F(Stored, ALoneRecordVariableHasNoPaddingAndAStreamedFileNoCount) {
  NcFile{"a.nc", 0}.dim("time", 3, true).dim("y", 1).dim("x", 3).var("v", NC_SHORT, {"time", "y", "x"}).put(ramp(9));
  EXPECT_TRUE(close(values_of(reader("a.nc")), ramp(9)));
  write_text("b.nc", read_text("a.nc").replace(4, 4, "\xff\xff\xff\xff"));
  EXPECT_TRUE(close(values_of(reader("b.nc")), ramp(9)));
}

TEST_F(Stored, AVariableThatLagsItsUnlimitedDimensionIsMissingThere) {
  for (const nc_type type : {NC_FLOAT, NC_UBYTE}) {
    NcFile{"a.nc"}
        .axis("time", ramp(5), "days since 2000-1-1", NC_INT, true)
        .dim("y", 1)
        .dim("x", 2)
        .var("v", type, {"time", "y", "x"}, {.chunk = {2, 1, 2}})
        .put({255, 0, 1, 2, 3, 4});
    EXPECT_TRUE(close(values_of(reader("a.nc")), {255, 0, 1, 2, 3, 4, kNaN, kNaN, kNaN, kNaN}));
  }
}

TEST_F(Stored, AVariableMayBearTheNameOfADimension) {
  NcFile{"a.nc"}.dim("y", 1).dim("x", 2).dim("v", 3).var("v", NC_FLOAT, {"y", "x"}).put({4, 5});
  EXPECT_TRUE(close(values_of(reader("a.nc", "vars = 'v'")), {4, 5}));
}

}  // namespace
}  // namespace gridstream::test
