#include "writers/output/zarr_output.hpp"

#include <blosc.h>

#include <cmath>
#include <cstring>

#include "core/fail.hpp"
#include "readers/codecs/codecs.hpp"

namespace gridstream {
namespace {

/// Part of the format, since an append goes on in the last chunk.
constexpr Index kCoordinateChunk = 16 * kKiB;

const char* compressor_of(Codec codec) { return codec == Codec::zstd ? "zstd" : "lz4"; }
int level_of(Codec codec) { return codec == Codec::zstd ? 2 : 5; }

Json number_to_json(Number number, DType type) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  if (!is_integer(type)) return static_cast<double>(number);
  return number < 0 ? Json(static_cast<Index>(number)) : Json(static_cast<std::uint64_t>(number));
}

Json attributes_to_json(const Attributes& attributes) {
  Json object = Json::object();
  for (const auto& [key, attribute] : attributes.all()) {
    Json numbers = Json::array();
    for (const Number number : attribute.numbers) numbers.push_back(number_to_json(number, attribute.type));
    object[attribute.name] = numbers.empty() ? Json(attribute.text) : (numbers.size() == 1 ? numbers[0] : numbers);
  }
  return object;
}

std::vector<Index> chunk_of(const OutCoordinate& coordinate) {
  std::vector<Index> chunk = coordinate.shape;
  if (coordinate.rank() == 1) chunk[0] = std::min(chunk[0], kCoordinateChunk);
  if (coordinate.grows && coordinate.rank() > 0) chunk[0] = kCoordinateChunk;
  return chunk;
}

/// One chunk under vlen-utf8 and crc32c: the count, then each string after its length, all in 32 bits.
std::vector<std::byte> encode_labels(const std::vector<std::string>& labels) {
  std::vector<std::byte> bytes;
  const auto add = [&](std::span<const std::byte> more) { bytes.insert(bytes.end(), more.begin(), more.end()); };
  const auto add_number = [&](std::size_t number) {
    const auto word = static_cast<std::uint32_t>(number);
    add(std::as_bytes(std::span{&word, 1}));
  };
  add_number(labels.size());
  for (const std::string& label : labels) {
    add_number(label.size());
    add(std::as_bytes(std::span{label}));
  }
  add_number(crc32c(bytes));
  return bytes;
}

Json named(const char* name, Json configuration) {
  return {{"name", name}, {"configuration", std::move(configuration)}};
}

}  // namespace

Index ChunkEncoder::operator()(std::span<const std::byte> cells, std::span<std::byte> out) const {
  Index size = std::ssize(cells);
  if (codec == Codec::none) {
    std::memcpy(out.data(), cells.data(), cells.size());
  } else {
    size = blosc_compress_ctx(level_of(codec), BLOSC_SHUFFLE, cell_bytes, cells.size(), cells.data(), out.data(),
                              cells.size() + BLOSC_MAX_OVERHEAD, compressor_of(codec), 0, 1);
  }
  if (size <= 0)
    fail(ErrorCode::unsupported, "the installed blosc cannot compress with {}; choose another `codec`",
         compressor_of(codec));
  const std::uint32_t checksum = crc32c(out.first(size));
  std::memcpy(out.data() + size, &checksum, sizeof checksum);
  return size + 4;
}

Json array_document(const OutArray& array, const std::vector<Index>& chunk, const std::vector<Index>& shard,
                    Codec codec) {
  const Json bytes = named("bytes", {{"endian", "little"}});
  const Json checksum{{"name", "crc32c"}};
  Json codecs = Json::array({bytes});
  if (codec != Codec::none) {
    codecs.push_back(named("blosc", {{"cname", compressor_of(codec)},
                                     {"clevel", level_of(codec)},
                                     {"shuffle", "shuffle"},
                                     {"typesize", size_bytes(array.type)},
                                     {"blocksize", 0}}));
  }
  codecs.push_back(checksum);
  if (!shard.empty()) {
    codecs = Json::array({named("sharding_indexed", {{"chunk_shape", chunk},
                                                     {"codecs", codecs},
                                                     {"index_codecs", Json::array({bytes, checksum})},
                                                     {"index_location", "end"}})});
  }
  const Json attributes = attributes_to_json(array.attributes);
  return {{"zarr_format", 3},
          {"node_type", "array"},
          {"shape", array.shape},
          {"data_type", name(array.type)},
          {"chunk_grid", named("regular", {{"chunk_shape", shard.empty() ? chunk : shard}})},
          {"chunk_key_encoding", named("default", {{"separator", "/"}})},
          {"fill_value", is_integer(array.type) ? attributes.value("_FillValue", Json(0)) : Json("NaN")},
          {"codecs", codecs},
          {"dimension_names", array.dimensions},
          {"attributes", attributes}};
}

Json coordinate_document(const OutCoordinate& coordinate) {
  if (coordinate.labels.empty()) return array_document(coordinate, chunk_of(coordinate), {}, Codec::lz4);
  Json document = array_document(coordinate, coordinate.shape, {}, Codec::none);
  document["data_type"] = "string";
  document["fill_value"] = "";
  document["codecs"][0] = named("vlen-utf8", Json::object());
  return document;
}

Codec codec_of(const Json& document) {
  const std::string compressor =
      document.value(Json::json_pointer{"/codecs/0/configuration/codecs/1/configuration/cname"}, "");
  if (compressor.empty()) return Codec::none;
  return compressor == "zstd" ? Codec::zstd : Codec::lz4;
}

Json group_document(const Attributes& attributes, const Json& arrays) {
  return {{"zarr_format", 3},
          {"node_type", "group"},
          {"attributes", attributes_to_json(attributes)},
          {"consolidated_metadata", {{"kind", "inline"}, {"must_understand", false}, {"metadata", arrays}}}};
}

std::unique_ptr<PendingFile> StoreWriter::start(const std::string& key) const {
  make_folder((root_ / key).parent_path());
  return std::make_unique<PendingFile>(root_ / key, PendingOptions{.folder = scratch_});
}

void StoreWriter::put(const std::string& key, std::span<const std::byte> bytes) const {
  const auto out = start(key);
  out->file().write(0, bytes);
  out->publish();
}

void StoreWriter::put_coordinate(const OutCoordinate& coordinate, Index first) const {
  if (!coordinate.labels.empty())
    return put(coordinate.name + (coordinate.rank() == 0 ? "/c" : "/c/0"), encode_labels(coordinate.labels));
  const std::vector<Index> chunk = chunk_of(coordinate);
  const Index chunk_bytes = product(chunk) * size_bytes(coordinate.type);
  std::vector<std::byte> encoded(ChunkEncoder::room_for(chunk_bytes));
  for (Index number = chunk.empty() ? 0 : first / chunk[0]; number * chunk_bytes < std::ssize(coordinate.bytes);
       ++number) {
    std::vector<std::byte> cells(chunk_bytes);
    const auto rest = std::span{coordinate.bytes}.subspan(number * chunk_bytes);
    std::copy_n(rest.begin(), std::min(std::ssize(rest), chunk_bytes), cells.begin());
    std::string key = coordinate.name + "/c";
    for (int axis = 0; axis < coordinate.rank(); ++axis) key += fmt::format("/{}", axis == 0 ? number : 0);
    put(key, std::span{encoded}.first(ChunkEncoder{Codec::lz4, size_bytes(coordinate.type)}(cells, encoded)));
  }
}

void StoreWriter::put_documents(const Json& group) const {
  const auto put_document = [&](const std::string& folder, const Json& document, int indent) {
    const std::string text = to_text(document, indent) + "\n";
    put(folder + "zarr.json", std::as_bytes(std::span{text}));
  };
  const Json arrays = group.value(Json::json_pointer{"/consolidated_metadata/metadata"}, Json::object());
  for (const auto& array : arrays.items()) put_document(array.key() + "/", array.value(), 2);
  make_folder(root_);
  sync_folders(root_);
  put_document("", group, -1);
  File{root_}.sync();
}

}  // namespace gridstream
