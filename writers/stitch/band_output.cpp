#include "writers/stitch/band_output.hpp"

#include <random>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/formats/zarr/metadata/metadata.hpp"
#include "writers/output/bands.hpp"
#include "writers/output/netcdf_writer.hpp"
#include "writers/output/output_file.hpp"
#include "writers/output/staging_folder.hpp"
#include "writers/output/zarr_output.hpp"

namespace gridstream {
namespace {

constexpr const char* kOutputMark = "gridstream_output";
/// It follows the end of the HDF5 file, where readers do not look. An attribute would be copied into whatever a user
/// saves from the output.
constexpr std::string_view kNetcdfMark = "\nwritten by gridstream\n";

bool is_own_netcdf(const File& file) { return ends_with(file, kNetcdfMark); }

/// xarray copies the mark into whatever it saves from an output. But it does not write the document on one line.
bool is_own_store(const std::filesystem::path& path) {
  const auto document = Location::of(path).child("zarr.json").open_if_present();
  const std::string text = document ? document->read_some(0, kMaxHeaderBytes) : "";
  const Json root = Json::parse(text, nullptr, false);
  return root.contains(Json::json_pointer{"/attributes"} / kOutputMark) && text.find('\n') + 1 == text.size();
}

bool is_zarr(const std::filesystem::path& path) { return lower(path.extension().string()) == ".zarr"; }

class NetcdfBandOutput final : public BandOutput {
 public:
  NetcdfBandOutput(const std::filesystem::path& path, const Schema& schema, Index band_rows)
      : scratch_(path),
        pending_(path, is_own_netcdf, scratch_),
        out_(pending_.file().path(), path, NetcdfWriter::Format::netcdf4),
        arrays_(out_, schema, band_rows) {}

  [[nodiscard]] bool is_parallel() const override { return false; }

  void put(Index array, const Position& first_cell, std::span<const std::byte> cells) override {
    arrays_.put(array, first_cell, cells);
  }

  void publish() override {
    out_.close();
    pending_.file().write(pending_.file().size_bytes(), kNetcdfMark);
    pending_.publish();
  }

 private:
  OutputScratch scratch_;
  OutputFile pending_;
  NetcdfWriter out_;
  NetcdfArrays arrays_;
};

class ZarrBandOutput final : public BandOutput {
 public:
  ZarrBandOutput(const std::filesystem::path& path, const Schema& schema, Index band_rows, const Reporter& reporter)
      : path_(path), schema_(schema), band_rows_(band_rows), staging_(path, 0, 1, reporter) {
    staging_.finish();  // Nothing in it will be of use later.
    staging_.enter(std::random_device{}());
  }

  [[nodiscard]] bool is_parallel() const override { return true; }

  void put(Index array, const Position& first_cell, std::span<const std::byte> cells) override {
    const OutMaps& maps = schema_.maps[array];
    std::vector<Index> chunk(first_cell.begin(), first_cell.begin() + maps.rank());
    chunk[maps.rank() - 2] /= band_rows_;
    std::string key = maps.name + "/c";
    for (const Index number : as_stored(schema_, chunk)) key += fmt::format("/{}", number);
    std::vector<std::byte> encoded(ChunkEncoder::room_for(std::ssize(cells)));
    store().put(key, std::span{encoded}.first(ChunkEncoder{Codec::lz4, size_bytes(maps.type)}(cells, encoded)));
  }

  void publish() override {
    Json documents;
    for (const OutCoordinate& coordinate : schema_.coordinates) {
      store().put_coordinate(coordinate);
      documents[coordinate.name] = coordinate_document(coordinate);
    }
    for (const OutMaps& maps : schema_.maps)
      documents[maps.name] =
          array_document(as_stored(schema_, maps), as_stored(schema_, band_shape(maps, band_rows_)), {}, Codec::lz4);
    Json group = group_document(schema_.attributes, documents);
    group["attributes"][kOutputMark] = 1;
    store().put_documents(group);
    check_output(path_);
    staging_.publish(!zarr::root_key(Location::of(path_)).empty());
  }

 private:
  [[nodiscard]] StoreWriter store() const { return {staging_.store(), staging_.scratch()}; }

  std::filesystem::path path_;
  const Schema& schema_;
  Index band_rows_;
  StagingFolder staging_;
};

}  // namespace

void check_output(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!is_zarr(path) || !exists(path, ignored)) return require_replaceable(path, is_own_netcdf);
  if (is_directory(path, ignored) && std::filesystem::is_empty(path, ignored)) return;
  if (!is_directory(path, ignored) || !is_own_store(path))
    fail(ErrorCode::io, "{}: exists and is not an earlier output, so it is left alone; name another", path.string());
  require_only_arrays(path);
}

std::unique_ptr<BandOutput> make_band_output(const std::filesystem::path& path, const Schema& schema, Index band_rows,
                                             const Reporter& reporter) {
  if (is_zarr(path)) return std::make_unique<ZarrBandOutput>(path, schema, band_rows, reporter);
  return std::make_unique<NetcdfBandOutput>(path, schema, band_rows);
}

}  // namespace gridstream
