#ifdef GRIDSTREAM_HAS_GRIB
#include <eccodes.h>
#include <libdeflate.h>
#endif

#include "core/json.hpp"
#include "tests/storage/conformance.hpp"
#include "tests/support/h5_file.hpp"
#include "writers/output/zarr_output.hpp"

namespace gridstream::test {
namespace {

constexpr auto kFormShape = StoredForm::kShape;

void write_netcdf(const std::string& path, int format, const Storage& storage = {}) {
  NcFile{path, format}
      .axis("time", ramp(kFormShape[0]), "days since 2000-01-01", NC_DOUBLE, format == NC_64BIT_DATA)
      .axis("lat", ramp(kFormShape[1]), "degrees_north")
      .axis("lon", ramp(kFormShape[2]), "degrees_east")
      .var("v", NC_FLOAT, {"time", "lat", "lon"}, storage)
      .put(ramp(product(kFormShape)));
}

void write_plain_hdf5(const std::string& path, const Creation& setup) {
  H5File{path}.dataset("v", H5T_STD_I32BE, {kFormShape.begin(), kFormShape.end()}, ramp(product(kFormShape)), setup);
}

/// Version 3 with one chunk for each map, under no codec.
void write_plain_zarr(const std::string& path) {
  const OutArray array{"v", {"time", "y", "x"}, {kFormShape.begin(), kFormShape.end()}, DType::float64};
  Json document = array_document(array, {1, kFormShape[1], kFormShape[2]}, {}, Codec::none);
  document["codecs"].erase(1);
  const StoreWriter store{path, ""};
  const Index cells = kFormShape[1] * kFormShape[2];
  for (Index step = 0; step < kFormShape[0]; ++step) {
    const Numbers values = ramp(cells, static_cast<double>(step * cells));
    store.put(fmt::format("v/c/{}/0/0", step), std::as_bytes(std::span{values}));
  }
  store.put_documents(group_document({}, {{"v", document}}));
}

void write_cache(const std::string& path) {
  write_netcdf(".source.nc", 0);
  const Hooks quiet{.note = [](auto... /*unused*/) {}, .progress = [](auto... /*unused*/) {}};
  convert(parse_job("[field.data]\nfiles = '.source.nc'"), path, {.tile = {{4, 4}}}, quiet);
}

#ifdef GRIDSTREAM_HAS_GRIB
std::string grib_messages(const char* sample, const std::string& packing) {
  std::string messages;
  const Index cells = kFormShape[1] * kFormShape[2];
  for (Index step = 0; step < kFormShape[0]; ++step) {
    const std::unique_ptr<codes_handle, decltype(&codes_handle_delete)> handle{
        codes_grib_handle_new_from_samples(nullptr, sample), codes_handle_delete};
    const std::initializer_list<std::pair<const char*, long>> keys{{"paramId", 132},
                                                                   {"Nj", kFormShape[1]},
                                                                   {"Ni", kFormShape[2]},
                                                                   {"dataDate", 20000101 + step},
                                                                   {"bitsPerValue", 16}};
    for (const auto& [key, value] : keys) EXPECT_EQ(codes_set_long(handle.get(), key, value), 0) << key;
    const Numbers values = ramp(cells, static_cast<double>(step * cells));
    EXPECT_EQ(codes_set_double_array(handle.get(), "values", values.data(), values.size()), 0);
    std::size_t size = packing.size();
    EXPECT_EQ(codes_set_string(handle.get(), "packingType", packing.c_str(), &size), 0);
    const void* bytes = nullptr;
    EXPECT_EQ(codes_get_message(handle.get(), &bytes, &size), 0);
    messages.append(static_cast<const char*>(bytes), size);
  }
  return messages;
}

std::string under_gzip(const std::string& bytes) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor{
      libdeflate_alloc_compressor(1), libdeflate_free_compressor};
  std::string packed(libdeflate_gzip_compress_bound(compressor.get(), bytes.size()), '\0');
  packed.resize(libdeflate_gzip_compress(compressor.get(), bytes.data(), bytes.size(), packed.data(), packed.size()));
  return packed;
}
#endif

}  // namespace

const std::vector<StoredForm>& stored_forms() {
  using Path = const std::string&;
  static const std::vector<StoredForm> forms{
      {"classic", "direct", [](Path path) { write_netcdf(path, 0); }},
      {"classic_records", "direct", [](Path path) { write_netcdf(path, NC_64BIT_DATA); }},
      {"netcdf4_contiguous", "direct", [](Path path) { write_netcdf(path, NC_NETCDF4); }},
      {"netcdf4_deflate", "parallel",
       [](Path path) {
         write_netcdf(path, NC_NETCDF4, {{3, 4, 5}, true, true, true});
       }},
      {"hdf5_raw_chunks", "parallel",
       [](Path path) {
         write_plain_hdf5(path, chunks({2, 5, 6}));
       }},
      {"hdf5_library_filter", "library",
       [](Path path) {
         write_plain_hdf5(path, chunks({2, 5, 6}, [](hid_t creation) { H5Pset_scaleoffset(creation, H5Z_SO_INT, 0); }));
       }},
      {"zarr", "parallel", write_plain_zarr},
      {"cache", "parallel", write_cache},
#ifdef GRIDSTREAM_HAS_GRIB
      {"grib1_by_rows", "parallel",
       [](Path path) { write_text(path, grib_messages("regular_ll_sfc_grib1", "grid_simple")); }},
      {"grib2_ccsds", "parallel",
       [](Path path) { write_text(path, grib_messages("regular_ll_sfc_grib2", "grid_ccsds")); }},
      {"grib2_by_eccodes", "parallel",
       [](Path path) { write_text(path, grib_messages("regular_ll_sfc_grib2", "grid_ieee")); }},
      {"grib2_gzip", "parallel",
       [](Path path) { write_text(path, under_gzip(grib_messages("regular_ll_sfc_grib2", "grid_simple"))); }},
#endif
  };
  return forms;
}

}  // namespace gridstream::test
