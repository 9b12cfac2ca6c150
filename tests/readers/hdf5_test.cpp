// What HDF5 can do that netCDF-C does not write.

#include <blosc.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <zstd.h>

#include <future>

#include "core/text.hpp"
#include "tests/storage/watched_storage.hpp"
#include "tests/support/h5_file.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using Hdf5 = Test;
std::string floats(const Numbers& values) {
  const std::vector<float> cells(values.begin(), values.end());
  return {reinterpret_cast<const char*>(cells.data()), cells.size() * sizeof(float)};
}

Creation optional_filter(int id) {
  return [=](hid_t properties) { checked()(H5Pset_filter(properties, id, H5Z_FLAG_OPTIONAL, 0, nullptr)); };
}

std::string read_path_of(const std::string& file) {
  const FilesReport report =
      inspect(parse_job(fmt::format("[field.data]\nfiles = '{}'", file)), {.note = [](auto /*note*/) {}});
  return report.fields[0].variables[0].storage[0].read_path;
}

TEST_F(Hdf5, EveryLayoutAndFilterGivesTheSameValues) {
  struct Case {
    std::string path;
    Creation setup;
    bool latest = false;
    hsize_t user_block = 0;
    Sizes most;
  };
  const Creation checksum_last = [](hid_t p) { H5Pset_shuffle(p), H5Pset_deflate(p, 1), H5Pset_fletcher32(p); };
  const Creation raw_edges = [](hid_t p) {
    H5Pset_deflate(p, 1), H5Pset_chunk_opts(p, H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS);
  };
  const std::vector<Case> cases{
      {"direct"},
      {"direct", {}, false, 1024},
      {"parallel", chunks({2, 7, 9}, checksum_last)},
      {"parallel", chunks({2, 7, 9}), false, 512},
      {"parallel", chunks({2, 7, 9}, raw_edges), true},
      {"parallel", chunks({1, 1, 1})},  // Several pages of addresses.
      {"parallel", chunks({1, 2, 4}), true, 0, {3, H5S_UNLIMITED, 20}},
      {"parallel", chunks({1, 2, 4}), true, 0, {H5S_UNLIMITED, 20, 20}},
      {"parallel", chunks({1, 2, 4}), true, 0, {H5S_UNLIMITED, H5S_UNLIMITED, 20}},
      {"library", chunks({2, 7, 9}, [](hid_t p) { H5Pset_scaleoffset(p, H5Z_SO_INT, 0); })},
      {"library", [](hid_t p) { H5Pset_layout(p, H5D_COMPACT); }},
      {"library", [](hid_t p) { H5Pset_external(p, "cells.bin", 0, H5F_UNLIMITED); }},
  };
  for (Index i = 0; i < std::ssize(cases); ++i) {
    const std::string file = fmt::format("{}.h5", i);
    const Case& own = cases[i];
    H5File{file, own.latest, own.user_block}.dataset("v", i % 2 == 0 ? H5T_STD_I32BE : H5T_STD_U16LE, {3, 20, 20},
                                                     ramp(1200), own.setup, own.most);
    EXPECT_TRUE(close(values_of(reader(file)), ramp(1200))) << file;
    EXPECT_EQ(read_path_of(file), own.path) << file;
  }
}

TEST_F(Hdf5, ZstdAndBloscNeedNoPluginAndAChunkMaySkipThem) {
  const std::string plain = floats(ramp(64));
  std::string zstd(1000, '\0');
  std::string blosc(1000, '\0');
  zstd.resize(ZSTD_compress(zstd.data(), zstd.size(), plain.data(), plain.size(), 1));
  blosc.resize(blosc_compress_ctx(5, 1, 4, plain.size(), plain.data(), blosc.data(), blosc.size(), "lz4", 0, 1));
  for (const auto& [id, packed] : {std::pair{32015, zstd}, {32001, blosc}}) {
    H5File{"a.h5"}
        .dataset("v", H5T_IEEE_F32LE, {16, 8}, {}, chunks({8, 8}, optional_filter(id)))
        .chunk({0, 0}, packed)
        .chunk({8, 0}, floats(ramp(64, 64)), 1);
    EXPECT_TRUE(close(values_of(reader("a.h5")), ramp(128)));
    EXPECT_EQ(read_path_of("a.h5"), "parallel");
    H5File{"b.h5"}
        .dataset("v", H5T_IEEE_F32LE, {8, 8}, {}, chunks({8, 8}, optional_filter(id)))
        .chunk({0, 0}, packed.substr(0, packed.size() - 3));
    EXPECT_TRUE(refuses([&] { values_of(reader("b.h5")); }, {"b.h5", "'v'", "damaged"}));
  }
}

TEST_F(Hdf5, AFilterThatIsNotInstalledIsNamed) {
  H5File{"a.h5"}
      .dataset("v", H5T_IEEE_F32LE, {1, 2}, {}, chunks({1, 2}, optional_filter(411)))
      .chunk({0, 0}, "12345678");
  EXPECT_TRUE(refuses([&] { values_of(reader("a.h5")); }, {"a.h5", "filter 411", "HDF5_PLUGIN_PATH"}));
}

TEST_F(Hdf5, CellsThatWereNeverWrittenAreMissingInEveryTypeAndPath) {
  for (const hsize_t user_block : {0, 512}) {
    H5File{"a.h5", false, user_block}
        .dataset("floats", H5T_IEEE_F32LE, {2, 2}, {}, chunks({1, 2}))
        .chunk({1, 0}, floats({0, 255}))
        .dataset("bytes", H5T_STD_U8LE, {2, 2}, {}, chunks({1, 2}))
        .chunk({1, 0}, {"\x00\xff", 2})
        .dataset("filtered", H5T_STD_U8LE, {2, 2}, {}, chunks({1, 2}, H5Pset_nbit))
        .chunk({1, 0}, {"\x00\xff", 2}, 1)
        .dataset("empty", H5T_STD_I64LE, {2, 2}, {})
        .dataset("no_chunks", H5T_STD_I16LE, {2, 2}, {}, chunks({1, 2}));
    for (const std::string name : {"floats", "bytes", "filtered"})
      EXPECT_TRUE(close(values_of(reader("a.h5", "vars = '" + name + "'")), {kNaN, kNaN, 0, 255})) << name;
    EXPECT_TRUE(close(values_of(reader("a.h5", "vars = ['empty', 'no_chunks']")), Numbers(8, kNaN)));
  }
}

TEST_F(Hdf5, PlainFilesAreReadByIndexOrByTheCoordinatesBesideThem) {
  H5File{"a.h5"}.dataset("fields", H5T_STD_U16LE, {2, 3, 4, 5}, ramp(120, 65416));
  EXPECT_EQ(reader("a.h5").shape(), (Reader::Shape{2, 3, 4, 5}));
  EXPECT_EQ(values_of(reader("a.h5")).back(), 65535);
  EXPECT_EQ(reader("a.h5", "dims = { time = 'none', y = 'dim_1', x = 'dim_2' }").shape(), (Reader::Shape{1, 10, 3, 4}));

  H5File{"b.h5"}
      .dataset("g/lat", H5T_IEEE_F64LE, {2}, {5, 6})
      .dataset("g/lon", H5T_IEEE_F64LE, {3}, {7, 8, 9})
      .dataset("g/rain", H5T_IEEE_F32LE, {3, 2}, ramp(6));
  H5File{"c.h5"}
      .dataset("d/lat", H5T_IEEE_F64BE, {2}, {5, 6})
      .dataset("d/lon", H5T_IEEE_F64BE, {3}, {7, 8, 9})
      .dataset("rain", H5T_IEEE_F32LE, {3, 2}, ramp(6))
      .plain_references({"d/lon", "d/lat"});
  for (const char* file : {"b.h5", "c.h5"}) {
    const Reader rain = reader(file, "vars = 'rain'");
    EXPECT_TRUE(close(values_of(rain), {0, 2, 4, 1, 3, 5})) << file;
    EXPECT_EQ(rain.x()[2], 9) << file;
  }
}

TEST_F(Hdf5, OdimTellsNoRainFromNoData) {
  H5File{"a.h5"}
      .group("what")
      .attr("date", "20180824")
      .attr("time", "181500")
      .group("dataset1/what")
      .attr("gain", 9)
      .attr("offset", 1)
      .attr("nodata", 255)
      .attr("undetect", 0)
      .group("dataset1/data1/what")
      .attr("gain", 0.5)
      .attr("quantity", "RATE")
      .dataset("dataset1/data1/data", H5T_STD_U8LE, {1, 3}, {0, 4, 255})
      .group("dataset1/data2/what")
      .attr("quantity", "VRADH")
      .dataset("dataset1/data2/data", H5T_STD_U8LE, {1, 3}, {0, 4, 255})
      .group("dataset1/data3/what")
      .attr("offset", -32)
      .attr("quantity", "DBZH")
      .dataset("dataset1/data3/data", H5T_STD_U8LE, {1, 3}, {0, 4, 255});
  EXPECT_TRUE(close(values_of(reader("a.h5")), {0, 3, kNaN, kNaN, 37, kNaN, -32, 4, kNaN}));
  EXPECT_EQ(times_of(reader("a.h5")), Words{"2018-08-24T18:15:00"});
}

TEST_F(Hdf5, KnmiKeepsItsPackingAsText) {
  for (const char* formula : {"GEO=0.5*PV-32", "GEO = 0.5 * PV + -32.0"}) {
    H5File{"a.h5"}
        .group("overview")
        .attr("product_datetime_end", "26-AUG-2010;00:05:00.000")
        .group("image1/calibration")
        .attr("calibration_formulas", formula)
        .attr("calibration_missing_data", 0)
        .attr("calibration_out_of_image", 255)
        .dataset("image1/image_data", H5T_STD_U8LE, {1, 3}, {0, 100, 255});
    EXPECT_TRUE(close(values_of(reader("a.h5")), {kNaN, 18, kNaN}));
    EXPECT_EQ(times_of(reader("a.h5")), Words{"2010-08-26T00:05:00"});
  }
}

TEST_F(Hdf5, AFileOpensWhileItIsLockedOrOpenElsewhere) {
  write("a.nc", {.storage = {.chunk = {1, 3, 4}}});
  const int holder = ::open("a.nc", O_RDONLY);
  ASSERT_EQ(::flock(holder, LOCK_EX), 0);
  EXPECT_EQ(values_of(reader("a.nc")).size(), 24U);
  ::close(holder);
  int file = 0;
  ASSERT_EQ(nc_open("a.nc", NC_NOWRITE, &file), NC_NOERR);
  EXPECT_EQ(values_of(reader("a.nc")).size(), 24U);
  nc_close(file);
}

TEST_F(Hdf5, CoordinatesUnderZstdNeedNoPlugin) {
  const auto packed = [](const Numbers& values) {
    const std::string plain = floats(values);
    std::string bytes(100, '\0');
    bytes.resize(ZSTD_compress(bytes.data(), bytes.size(), plain.data(), plain.size(), 1));
    return bytes;
  };
  H5File{"a.h5"}
      .dataset("lat", H5T_IEEE_F32LE, {2}, {5, 6})
      .dataset("lon", H5T_IEEE_F32LE, {3}, {}, chunks({2}, optional_filter(32015)))
      .chunk({0}, packed({7, 8}))
      .chunk({2}, packed({9, 0}))
      .dataset("v", H5T_IEEE_F32LE, {2, 3}, ramp(6));
  const Reader opened = reader("a.h5");
  EXPECT_TRUE(close({opened.x().begin(), opened.x().end()}, {7, 8, 9}));
}

TEST_F(Hdf5, NoChunkIsReadUnderTheLockAndTheIndexIsReadOnce) {
  constexpr Index kChunks = 3000;
  constexpr Index kChunkBytes = 7 * sizeof(float);  // No piece of HDF5's metadata has this size.
  H5File{"a.h5"}.dataset("v", H5T_IEEE_F32LE, {kChunks, 1, 7}, ramp(kChunks * 7), chunks({1, 1, 7}));
  WatchedStorage storage;
  const Reader opened = reader(WatchedStorage::url("a.h5"));
  std::atomic<Index> chunk_reads = 0;
  std::atomic<Index> other_reads = 0;
  storage.before_read = [&](const Location& /*location*/, Range bytes) {
    if (bytes.size() != kChunkBytes) {
      ++other_reads;
    } else if (chunk_reads++ % 500 == 0) {
      std::async(std::launch::async, [] { const hdf5::Lock lock; }).wait();  // Never returns if this thread holds it.
    }
  };
  EXPECT_TRUE(close(values_of(opened), ramp(kChunks * 7)));
  EXPECT_EQ(chunk_reads, kChunks);
  EXPECT_LT(other_reads, kChunks / 20);
}

TEST_F(Hdf5, TheSuperblockTellsANewerFileAndOneThatIsBeingWritten) {
  {
    H5File open_for_writing{"a.h5", true};
    write_text("unfinished.h5", read_text("a.h5"));
  }
  EXPECT_TRUE(refuses([&] { reader("unfinished.h5"); }, {"unfinished.h5", "is being written"}));
  write_text("newer.h5", read_text("a.h5").replace(8, 1, "\x09"));
  EXPECT_TRUE(refuses([&] { reader("newer.h5"); }, {"newer.h5", "newer HDF5"}));
}

TEST_F(Hdf5, SizesPastTheLimitsAreRefusedBeforeAnythingIsAllocated) {
  H5File{"a.h5"}
      .dataset("deep", H5T_STD_U8LE, Sizes(9, 1), {1})
      .dataset("wide", H5T_STD_U8LE, {4, hsize_t{1} << 40}, {}, chunks({1, 8}))
      .dataset("thick", H5T_STD_U8LE, {1, 1000, 1000, 2, 2}, {}, chunks({1, 1, 1, 2, 2}));
  EXPECT_TRUE(refuses([&] { reader("a.h5", "vars = 'deep'"); }, {"a.h5", "limit of 8 dimensions"}));
  EXPECT_TRUE(refuses([&] { reader("a.h5", "vars = 'wide'"); }, {"a.h5", "limit of 16777216 cells"}));
  EXPECT_TRUE(refuses([&] { reader("a.h5", "vars = 'thick'"); }, {"a.h5", "more than 65536 channels"}));
}

}  // namespace
}  // namespace gridstream::test
