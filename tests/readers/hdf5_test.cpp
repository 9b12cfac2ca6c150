// What HDF5 can do that netCDF-C does not write.

#include <blosc.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <zstd.h>

#include "core/text.hpp"
#include "readers/formats/hdf5/library.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using hdf5::Handle;
using Hdf5 = Test;
using Sizes = std::vector<hsize_t>;
using Creation = std::function<void(hid_t)>;

const hdf5::Checker& checked() {
  static const hdf5::Checker checker{"the test's file"};
  return checker;
}

Creation chunks(const Sizes& sizes, const Creation& more = {}) {
  return [=](hid_t properties) {
    checked()(H5Pset_chunk(properties, static_cast<int>(sizes.size()), sizes.data()));
    if (more) more(properties);
  };
}

class H5File {
 public:
  explicit H5File(const std::string& path, bool latest = false, hsize_t user_block = 0) {
    const Handle creation{H5Pcreate(H5P_FILE_CREATE)};
    const Handle access{H5Pcreate(H5P_FILE_ACCESS)};
    H5Pset_userblock(creation, user_block);
    if (latest) H5Pset_libver_bounds(access, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST);
    H5Pset_create_intermediate_group(links_, 1);
    file_ = checked().own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, access));
  }

  H5File& group(const std::string& name) {
    last_ = checked().own(H5Gcreate2(file_, name.c_str(), links_, H5P_DEFAULT, H5P_DEFAULT));
    return *this;
  }

  H5File& dataset(const std::string& name, hid_t type, const Sizes& shape, const Numbers& values,
                  const Creation& setup = {}, const Sizes& most = {}) {
    const Handle properties{H5Pcreate(H5P_DATASET_CREATE)};
    if (setup) setup(properties);
    const Handle space{
        H5Screate_simple(static_cast<int>(shape.size()), shape.data(), most.empty() ? nullptr : most.data())};
    last_ = checked().own(H5Dcreate2(file_, name.c_str(), type, space, links_, properties, H5P_DEFAULT));
    if (!values.empty()) checked()(H5Dwrite(last_, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
    return *this;
  }

  H5File& chunk(const Sizes& corner, std::string_view bytes, unsigned skipped = 0) {
    checked()(H5Dwrite_chunk(last_, H5P_DEFAULT, skipped, corner.data(), bytes.size(), bytes.data()));
    return *this;
  }

  H5File& attr(const std::string& name, double value) { return attr(name, H5T_NATIVE_DOUBLE, &value); }

  H5File& attr(const std::string& name, const std::string& text) {
    const Handle type{H5Tcopy(H5T_C_S1)};
    H5Tset_size(type, text.size());
    return attr(name, type, text.data());
  }

  /// A DIMENSION_LIST of plain references, which crashes netCDF-C.
  H5File& plain_references(const Words& scales) {
    std::vector<hobj_ref_t> references(scales.size());
    for (std::size_t i = 0; i < scales.size(); ++i) H5Rcreate(&references[i], file_, scales[i].c_str(), H5R_OBJECT, -1);
    return attr("DIMENSION_LIST", H5T_STD_REF_OBJ, references.data(), references.size());
  }

 private:
  H5File& attr(const std::string& name, hid_t type, const void* value, hsize_t count = 1) {
    const Handle attribute{
        H5Acreate2(last_, name.c_str(), type, Handle{H5Screate_simple(1, &count, nullptr)}, H5P_DEFAULT, H5P_DEFAULT)};
    checked()(H5Awrite(attribute, type, value));
    return *this;
  }

  Handle links_{H5Pcreate(H5P_LINK_CREATE)};
  Handle file_;
  Handle last_;
};

std::string floats(const Numbers& values) {
  const std::vector<float> cells(values.begin(), values.end());
  return {reinterpret_cast<const char*>(cells.data()), cells.size() * sizeof(float)};
}

Creation optional_filter(int id) {
  return [=](hid_t properties) { checked()(H5Pset_filter(properties, id, H5Z_FLAG_OPTIONAL, 0, nullptr)); };
}

std::string read_path_of(const std::string& file) {
  const std::string report =
      inspect(parse_job(fmt::format("[field.data]\nfiles = '{}'", file)), {.note = [](auto /*note*/) {}});
  return split(report.substr(report.find("read_path")), "\": ")[1];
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
      {"parallel", chunks({1, 1, 1})},  // Too many to ask for their addresses.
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

TEST_F(Hdf5, AVirtualDatasetNeedsItsSource) {
  H5File{"source.h5"}.dataset("v", H5T_IEEE_F32LE, {2, 2}, ramp(4));
  H5File{"a.h5", true}.dataset("v", H5T_IEEE_F32LE, {2, 2}, {}, [](hid_t properties) {
    const Handle space{H5Screate_simple(2, Sizes{2, 2}.data(), nullptr)};
    H5Pset_virtual(properties, space, "source.h5", "v", space);
  });
  age("a.h5");
  EXPECT_TRUE(close(values_of(reader("a.h5")), ramp(4)));
  std::filesystem::remove("source.h5");
  EXPECT_TRUE(refuses([&] { reader("a.h5"); }, {"a.h5", "source.h5", "missing"}));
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
