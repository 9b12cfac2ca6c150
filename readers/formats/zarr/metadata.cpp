#include "readers/formats/zarr/metadata.hpp"

#include <charconv>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/formats/zarr/chunks.hpp"

namespace gridstream::zarr {
namespace {

constexpr Index kDeepestJson = 64;
constexpr Index kMostChunksInShard = Index{1} << 22;

/// Quotes NaN and Infinity. Empty if the text nests too deeply.
std::optional<std::string> to_strict_json(std::string_view text) {
  std::string strict;
  Index depth = 0;
  bool quoted = false;
  while (!text.empty() && depth <= kDeepestJson) {
    std::size_t length = quoted && text[0] == '\\' ? std::min<std::size_t>(2, text.size()) : 1;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!quoted && text[0] == word[0] && text.starts_with(word)) length = word.size();
    }
    const bool bare = !quoted && length > 1;
    if (text[0] == '"') quoted = !quoted;
    if (!quoted) depth += (text[0] == '[' || text[0] == '{' ? 1 : 0) - (text[0] == ']' || text[0] == '}' ? 1 : 0);
    strict.append(bare ? "\"" : "").append(text.substr(0, length)).append(bare ? "\"" : "");
    text.remove_prefix(length);
  }
  return text.empty() ? std::optional{strict} : std::nullopt;
}

std::optional<Number> to_number(const Json& value) {
  if (value.is_number_unsigned()) return static_cast<Number>(value.get<std::uint64_t>());
  if (value.is_number_integer()) return static_cast<Number>(value.get<Index>());
  if (value.is_number()) return value.get<double>();
  if (value == "NaN") return std::numeric_limits<Number>::quiet_NaN();
  if (value == "Infinity") return std::numeric_limits<Number>::infinity();
  if (value == "-Infinity") return -std::numeric_limits<Number>::infinity();
  return std::nullopt;
}

Attribute to_attribute(const Json& value) {
  Attribute attribute{.type = DType::int64};
  for (const Json& item : value.is_array() ? value : Json::array({value})) {
    const auto number = to_number(item);
    if (!number) return {.text = value.is_string() ? value.get<std::string>() : to_text(value, -1)};
    attribute.numbers.push_back(*number);
    if (!item.is_number_integer()) attribute.type = DType::float64;
  }
  return attribute;
}

/// xarray's spelling of a floating-point _FillValue in version 3: base64 of a little-endian double.
std::optional<double> from_base64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (text.size() != 12 || text.find_first_not_of(kDigits) != 11 || text[11] != '=') return std::nullopt;
  __uint128_t bits = 0;
  for (const char digit : text.substr(0, 11)) bits = bits << 6 | kDigits.find(digit);
  return same_bits<double>(__builtin_bswap64(static_cast<std::uint64_t>(bits >> 2)));
}

/// The bytes of a fill value, in the low end of a word.
Word fill_bits(const Json& value, DType type) {
  Word bits = 0;
  if (value.is_null() || value.is_boolean()) return value == true ? 1 : 0;
  if (const std::string text = value.is_string() ? value.get<std::string>() : ""; text.starts_with("0x")) {
    std::from_chars(text.data() + 2, text.data() + text.size(), bits, 16);
    return bits;
  }
  const Number number = value == "NaT" ? std::numeric_limits<Index>::min() : to_number(value).value_or(0);
  visit_stored(type, [&]<class T>(T /*tag*/) {
    using Limits = std::numeric_limits<T>;
    const bool fits = number >= static_cast<Number>(Limits::lowest()) && number <= static_cast<Number>(Limits::max());
    if ((!to_number(value) && value != "NaT") || (!fits && Limits::is_integer))
      fail(ErrorCode::bad_data, "its fill_value {} is not a value of its type", to_text(value, -1));
    const auto cell =
        static_cast<T>(fits || !std::isfinite(number) ? number : std::copysign(Number{Limits::max()}, number));
    std::memcpy(&bits, &cell, sizeof cell);
  });
  return bits;
}

std::vector<Index> to_lengths(const Json& list, Index least) {
  std::vector<Index> lengths;
  for (const Json& item : list) {
    if (!item.is_number_integer() || item < least || item > kHuge)
      fail(ErrorCode::bad_data, "{} is not a shape", to_text(list, -1));
    lengths.push_back(item);
  }
  return lengths;
}

void refuse(Array& array, std::string_view what) {
  if (array.problem.empty())
    array.problem = fmt::format("uses {}, which gridstream does not decode; save it with blosc, zstd or gzip", what);
}

void set_type(Array& array, const std::string& type_name) {
  for (int type = 0; type <= static_cast<int>(DType::float64); ++type) {
    if (name(static_cast<DType>(type)) != (type_name == "bool" ? "uint8" : type_name)) continue;
    array.kind = Array::Kind::numbers;
    array.layout.type = array.layout.stored_type = static_cast<DType>(type);
  }
  if (type_name == "float16")
    array.problem = "is stored as float16, which gridstream does not read; save it as float32";
}

/// NumPy's own dates, which zarr-python writes where xarray would have written CF units.
void set_date_type(Array& array, const std::string& unit) {
  const std::map<std::string, std::string> words{{"D", "days"},        {"h", "hours"},         {"m", "minutes"},
                                                 {"s", "seconds"},     {"ms", "milliseconds"}, {"us", "microseconds"},
                                                 {"ns", "nanoseconds"}};
  if (!words.contains(unit)) return;
  set_type(array, "int64");
  array.attributes.set("units", {.text = words.at(unit) + " since 1970-01-01"});
  array.attributes.set("calendar", {.text = "proleptic_gregorian"});
}

void add_filter(Array& array, std::string name, const Json& settings) {
  if (name.starts_with("numcodecs.")) name.erase(0, name.find('.') + 1);
  const std::map<std::string, int> known{
      {"blosc", Filter::blosc},           {"zstd", Filter::zstd},       {"gzip", Filter::gzip},
      {"zlib", Filter::deflate},          {"shuffle", Filter::shuffle}, {"fletcher32", Filter::fletcher32},
      {"crc32c", Filter::crc32c_checksum}};
  if (name == "bitround" || name == "quantize") return;  // They change what is written, and need no undoing.
  const Index element_bytes = name == "shuffle" ? settings.value("elementsize", 4) : 0;
  if (!known.contains(name) || (name == "shuffle" && element_bytes < 1) || settings.value("location", "end") != "end")
    return refuse(array, "the codec '" + name + "'");
  Filter& filter = array.layout.filters.emplace_back(Filter{known.at(name), element_bytes, name});
  if (filter.id == Filter::blosc)
    filter.block_bytes = std::clamp<Index>(settings.value("blocksize", Index{0}), 0, kMaxChunkBytes);
}

void add_transpose(Array& array, std::vector<Index> order) {
  std::vector<Index> axes(array.rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end()))
    fail(ErrorCode::bad_data, "its transpose order does not name each axis once");
  if (order == axes) return;
  if (!array.layout.filters.empty()) return refuse(array, "more than one transpose");
  array.layout.filters.push_back({.id = Filter::transpose, .name = "transpose", .order = std::move(order)});
}

void add_codecs(Array& array, Scheme& scheme, const Json& codecs);

void add_sharding(Array& array, Scheme& scheme, const Json& settings) {
  Layout& layout = array.layout;
  if (!scheme.shard.empty() || !layout.filters.empty()) return refuse(array, "a codec around its shards");
  const std::vector<Index> inner = to_lengths(settings.at("chunk_shape"), 1);
  for (std::size_t axis = 0; axis < layout.chunk.size(); ++axis) {
    if (inner.size() != layout.chunk.size() || layout.chunk[axis] % inner[axis] != 0)
      fail(ErrorCode::bad_data, "its chunks do not divide its shards");
    scheme.shard.push_back(std::exchange(layout.chunk[axis], inner[axis]) / inner[axis]);
  }
  if (product(scheme.shard) > kMostChunksInShard) refuse(array, "shards of over 4 million chunks");
  scheme.index_first = settings.value("index_location", "end") == "start";
  for (const Json& codec : settings.at("index_codecs")) {
    const bool little = codec.value("configuration", Json::object()).value("endian", "little") == "little";
    if (codec.at("name") == "crc32c") scheme.index_checksum = true;
    if (codec.at("name") != "crc32c" && (codec.at("name") != "bytes" || !little))
      refuse(array, "an unusual shard index");
  }
  add_codecs(array, scheme, settings.at("codecs"));
}

void add_codecs(Array& array, Scheme& scheme, const Json& codecs) {
  for (const Json& codec : codecs) {
    const std::string name = codec.is_string() ? codec : codec.at("name");
    const Json settings = codec.is_object() ? codec.value("configuration", Json::object()) : Json::object();
    if (name == "sharding_indexed") {
      if (&codec != &codecs.back()) refuse(array, "a codec around its shards");
      add_sharding(array, scheme, settings);
    } else if (name == "bytes") {
      array.layout.swapped = settings.value("endian", "little") == "big";
    } else if (name == "transpose") {
      add_transpose(array, to_lengths(settings.at("order"), 0));
    } else {
      add_filter(array, name, settings);
    }
  }
}

Scheme& start_scheme(Array& array, const std::string& folder) {
  const auto scheme = std::make_shared<Scheme>();
  scheme->folder = folder;
  array.layout.scheme = scheme;
  return *scheme;
}

Array start_array(const std::string& folder, const Json& shape, const Json& chunk, const Json& names,
                  const Json& attributes) {
  Array array{.attributes = to_attributes(attributes)};
  Layout& layout = array.layout;
  layout.array = folder.substr(0, folder.size() - 1);

  layout.shape = layout.extent = to_lengths(shape, 0);
  layout.chunk = to_lengths(chunk, 1);
  if (layout.chunk.size() != layout.shape.size()) fail(ErrorCode::bad_data, "its chunks have another rank than it");
  for (const Json& name : names) array.dimensions.push_back(name.is_string() ? name : "");
  array.dimensions.resize(array.rank());
  return array;
}

void finish_array(Array& array, Scheme& scheme, const Json& fill) {
  scheme.fill = fill_bits(fill, array.layout.stored_type);
  // Zarr has no default fill value that means missing, as NetCDF has.
  if (!is_integer(array.layout.stored_type) && array.attributes.find("_fillvalue") == nullptr)
    array.attributes.set("_FillValue", to_attribute("NaN"));
}

}  // namespace

std::optional<Json> read_document(const Location& location) {
  const auto object = location.open_if_present();
  if (!object) return std::nullopt;
  if (object->stamp().size_bytes > kMaxHeaderBytes) {
    fail(ErrorCode::unsupported, "{}: is past the limit of {} for metadata; split the store", location.shown,
         format_bytes(kMaxHeaderBytes));
  }
  std::string text(object->stamp().size_bytes, '\0');
  object->read(0, std::as_writable_bytes(std::span{text}));
  Json document = Json::parse(to_strict_json(text).value_or(""), nullptr, false);
  if (!document.is_object())
    fail(ErrorCode::bad_data, "{}: is damaged: it is not a JSON object; copy or write the store again", location.shown);
  return document;
}

Attributes to_attributes(const Json& object) {
  Attributes attributes;
  for (const auto& entry : object.items()) {
    if (object.is_object() && entry.key() != "gridstream") attributes.set(entry.key(), to_attribute(entry.value()));
  }
  return attributes;
}

Array array_from_v2(const std::string& folder, const Json& document, const Json& attributes) {
  const Json names = attributes.value("_ARRAY_DIMENSIONS", Json());
  Array array = start_array(folder, document.at("shape"), document.at("chunks"), names, attributes);
  Scheme& scheme = start_scheme(array, folder);
  scheme.prefix = array.rank() == 0 ? folder + "0" : folder;
  scheme.separator = document.value("dimension_separator", Json()) == "/" ? '/' : '.';

  const std::string type = document.at("dtype").is_string() ? document["dtype"] : "";
  const std::map<char, std::string> kinds{{'i', "int"}, {'u', "uint"}, {'f', "float"}, {'b', "uint"}};
  if (type.size() == 3 && kinds.contains(type[1]))
    set_type(array, kinds.at(type[1]) + std::to_string(8 * (type[2] - '0')));
  if (type.size() > 5 && type.substr(1, 3) == "M8[") set_date_type(array, type.substr(4, type.size() - 5));
  array.layout.swapped = type.starts_with('>');
  if (array.kind != Array::Kind::numbers) return array;

  if (document.value("order", "C") == "F") {
    std::vector<Index> reversed(array.rank());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    add_transpose(array, reversed);
  }
  for (const Json& filter : document.value("filters", Json())) add_filter(array, filter.at("id"), filter);
  if (const Json codec = document.value("compressor", Json()); !codec.is_null())
    add_filter(array, codec.at("id"), codec);

  // xarray keeps _FillValue here. To other writers it is only what an absent chunk holds, and often 0.
  const Json fill = document.value("fill_value", Json());
  if (!names.is_null() && to_number(fill)) array.attributes.set("_FillValue", to_attribute(fill));
  finish_array(array, scheme, fill);
  return array;
}

Array array_from_v3(const std::string& folder, const Json& document) {
  const Json& grid = document.at("chunk_grid");
  const bool regular = grid.at("name") == "regular";
  Array array = start_array(
      folder, document.at("shape"),
      regular ? grid.at("configuration").at("chunk_shape") : Json(std::vector(document.at("shape").size(), 1)),
      document.value("dimension_names", Json()), document.value("attributes", Json()));
  if (!regular) array.problem = "has chunks of unequal sizes; save it with equal ones";

  const Json& keys = document.at("chunk_key_encoding");
  const bool old_keys = keys.at("name") == "v2";
  Scheme& scheme = start_scheme(array, folder);
  scheme.separator =
      keys.value("configuration", Json::object()).value("separator", old_keys ? "." : "/") == "/" ? '/' : '.';
  scheme.prefix = folder + (old_keys ? "" : std::string{'c', scheme.separator});
  if (array.rank() == 0) scheme.prefix = folder + (old_keys ? "0" : "c");
  if (!old_keys && keys["name"] != "default") refuse(array, "unusual chunk keys");
  if (!document.value("storage_transformers", Json()).empty()) refuse(array, "a storage transformer");

  const Json& type = document.at("data_type");
  if (type.is_string()) set_type(array, type);
  if (type.is_object() && type.at("name") == "numpy.datetime64" && type.at("configuration").at("scale_factor") == 1)
    set_date_type(array, type["configuration"].at("unit"));
  if (array.kind != Array::Kind::numbers) return array;

  add_codecs(array, scheme, document.at("codecs"));
  if (const auto fill = from_base64(array.attributes.text("_fillvalue")))
    array.attributes.set("_fillvalue", {.numbers = {*fill}});
  finish_array(array, scheme, document.at("fill_value"));
  return array;
}

}  // namespace gridstream::zarr
