#include "readers/formats/zarr/metadata/codec_chain.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream::zarr {
namespace {

constexpr Index kMostChunksInShard = Index{1} << 22;
constexpr Index kMostFilters = 16;

/// The numbers that the next filter is given.
NumberType last_numbers(const Layout& layout) {
  if (!layout.filters.empty() && layout.filters.back().works_on_numbers()) return layout.filters.back().encoded;
  return {layout.stored_type, layout.swapped};
}

/// Delta, a fixed scale and offset, or a cast. The keys name its types before and after encoding.
void add_number_filter(Array& array, Filter filter, const Json& settings, const char* decoded_key,
                       const char* encoded_key) {
  const auto type_at = [&](const char* key, std::optional<NumberType> otherwise) {
    return member(settings, key).is_null() ? otherwise : parse_number_type(settings.at(key).get<std::string>());
  };
  const auto decoded = type_at(decoded_key, last_numbers(array.layout));
  const auto encoded = type_at(encoded_key, decoded);
  if (decoded && encoded && filter.id == Filter::cast && decoded->type == encoded->type &&
      decoded->swapped == encoded->swapped)
    return;
  if (!decoded || !encoded || decoded->type == DType::float16 ||
      (encoded->type == DType::float16 && filter.id != Filter::cast)) {
    return refuse(array, fmt::format("the codec '{}' on an unusual type", filter.name));
  }
  filter.decoded = *decoded;
  filter.encoded = *encoded;
  if (filter.id == Filter::fixed_scale_offset) {
    filter.scale = settings.at("scale");
    filter.offset = settings.at("offset");
    if (filter.scale == 0) fail(ErrorCode::bad_data, "the scale of its codec is 0");
  }
  array.layout.filters.push_back(std::move(filter));
}

/// Null if there is none. It is always the first filter.
Filter* transpose_of(Layout& layout) {
  return !layout.filters.empty() && layout.filters[0].id == Filter::transpose ? layout.filters.data() : nullptr;
}

/// Whether the chain so far is at most a transpose, and the cast of float16, which may be done before or after
/// anything else.
bool has_only_reordered(Layout& layout) {
  const std::span others = std::span{layout.filters}.subspan(transpose_of(layout) != nullptr ? 1 : 0);
  return others.empty() || (others.size() == 1 && others[0].id == Filter::cast);
}

/// In the array's own order of axes.
std::vector<Index> inner_chunk_shape(const Scheme& scheme, const Json& settings) {
  std::vector<Index> stored = to_lengths(settings.at("chunk_shape"), 1);
  if (stored.size() != scheme.index_axes.size()) return stored;
  std::vector<Index> shape(stored.size());
  for (std::size_t i = 0; i < stored.size(); ++i) shape[scheme.index_axes[i]] = stored[i];
  return shape;
}

void add_sharding(Array& array, Scheme& scheme, const Json& settings) {
  Layout& layout = array.layout;
  if (!scheme.shard.empty() || !has_only_reordered(layout)) return refuse(array, "a codec around its shards");
  // A transpose before the shards reorders each chunk, and also the chunks in the index.
  if (const Filter* transpose = transpose_of(layout)) scheme.index_axes = transpose->order;
  const std::vector<Index> inner = inner_chunk_shape(scheme, settings);
  for (std::size_t axis = 0; axis < layout.chunk.size(); ++axis) {
    if (inner.size() != layout.chunk.size() || layout.chunk[axis] % inner[axis] != 0) {
      fail(ErrorCode::bad_data, "its chunks do not divide its shards");
    }
    scheme.shard.push_back(layout.chunk[axis] / inner[axis]);
    layout.chunk[axis] = inner[axis];
  }
  if (layout.chunk.empty()) refuse(array, "shards for a single value");
  if (product(scheme.shard) > kMostChunksInShard) refuse(array, "shards of over 4 million chunks");
  scheme.index_first = settings.value("index_location", "end") == "start";
  for (const Json& codec : settings.at("index_codecs")) {
    const bool is_plain = codec.at("name") == "bytes" && member(member(codec, "configuration"), "endian") != "big";
    if (codec.at("name") == "crc32c") {
      scheme.index_checksum = true;
    } else if (!is_plain) {
      refuse(array, "an unusual shard index");
    }
  }
  add_codecs(array, scheme, settings.at("codecs"));
}

}  // namespace

void refuse(Array& array, std::string_view what) {
  if (array.problem.empty())
    array.problem = fmt::format("uses {}, which gridstream does not decode; save it with blosc, zstd or gzip", what);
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

std::optional<NumberType> parse_number_type(std::string_view text) {
  const bool big_endian = text.starts_with('>');
  if (text.find_first_of("<>|=") == 0) text.remove_prefix(1);
  if (text == "bool" || text == "b1") return NumberType{DType::uint8};
  for (int number = 0; number <= static_cast<int>(DType::float16); ++number) {
    const auto type = static_cast<DType>(number);
    const std::string short_name = name(type).front() + std::to_string(size_bytes(type));
    if (text == name(type) || text == short_name) return NumberType{type, big_endian};
  }
  return std::nullopt;
}

void set_number_type(Array& array, const NumberType& type) {
  Layout& layout = array.layout;
  array.kind = Array::Kind::numbers;
  if (type.type == DType::float16) {
    layout.type = layout.stored_type = DType::float32;
    layout.filters.push_back({.id = Filter::cast, .name = "float16", .encoded = type, .decoded = {DType::float32}});
    return;
  }
  layout.type = layout.stored_type = type.type;
  layout.swapped = type.swapped;
}

void add_filter(Array& array, std::string name, const Json& settings) {
  if (name.starts_with("numcodecs.")) name.erase(0, name.find('.') + 1);
  if (std::ssize(array.layout.filters) == kMostFilters)
    return refuse(array, fmt::format("over {} codecs", kMostFilters));
  if (name == "bitround") return;  // It changes what is written, and needs no undoing.
  if (is_one_of(name, {"vlen-utf8", "vlen-bytes"}) && array.kind == Array::Kind::strings)
    return;  // See read_strings().
  if (name == "quantize")
    return add_number_filter(array, {.id = Filter::cast, .name = name}, settings, "dtype", "astype");
  if (name == "delta")
    return add_number_filter(array, {.id = Filter::delta, .name = name}, settings, "dtype", "astype");
  if (name == "fixedscaleoffset") {
    return add_number_filter(array, {.id = Filter::fixed_scale_offset, .name = name}, settings, "dtype", "astype");
  }
  if (name == "astype")
    return add_number_filter(array, {.id = Filter::cast, .name = name}, settings, "decode_dtype", "encode_dtype");

  const std::map<std::string, int> on_bytes{{"blosc", Filter::blosc},
                                            {"zstd", Filter::zstd},
                                            {"lz4", Filter::lz4},
                                            {"gzip", Filter::gzip},
                                            {"zlib", Filter::deflate},
                                            {"shuffle", Filter::shuffle},
                                            {"fletcher32", Filter::fletcher32},
                                            {"adler32", Filter::adler32_checksum},
                                            {"crc32", Filter::crc32_checksum},
                                            {"crc32c", Filter::crc32c_checksum}};
  if (!on_bytes.contains(name)) return refuse(array, "the codec '" + name + "'");
  const auto size_at = [&](const char* key, Number otherwise) {
    const Number size = to_number(member(settings, key)).value_or(otherwise);
    if (!(size >= 0 && size <= kMaxChunkBytes)) fail(ErrorCode::bad_data, "its {} is not a size", key);
    return static_cast<Index>(size);
  };
  Filter filter{.id = on_bytes.at(name), .name = name};
  if (filter.id == Filter::shuffle) {
    // netCDF-C always shuffles by the size of a cell. It writes that size as 0, or as any number in quotes.
    filter.element_bytes = member(settings, "elementsize").is_string() ? 0 : size_at("elementsize", sizeof(float));
    if (filter.element_bytes == 0) filter.element_bytes = size_bytes(last_numbers(array.layout).type);
  }
  // Unless told otherwise, numcodecs puts these two checksums first, and the others last.
  const Json& location = member(settings, "location");
  filter.checksum_first = location.is_null() ? is_one_of(name, {"adler32", "crc32"}) : location == "start";
  if (filter.id == Filter::blosc) filter.block_bytes = size_at("blocksize", 0);
  array.layout.filters.push_back(std::move(filter));
}

void add_transpose(Array& array, std::vector<Index> order) {
  std::vector<Index> axes(array.rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end())) {
    fail(ErrorCode::bad_data, "its transpose order does not name each axis once");
  }
  if (order == axes) return;
  if (!has_only_reordered(array.layout)) return refuse(array, "a transpose after another codec");
  if (Filter* earlier = transpose_of(array.layout)) {
    for (Index& axis : order) axis = earlier->order[axis];
    earlier->order = std::move(order);
    return;
  }
  std::vector<Filter>& filters = array.layout.filters;
  filters.insert(filters.begin(), {.id = Filter::transpose, .name = "transpose", .order = std::move(order)});
}

void add_codecs(Array& array, Scheme& scheme, const Json& codecs) {
  std::vector<Filter>& filters = array.layout.filters;
  for (const Json& codec : codecs) {
    const std::string name = codec.is_string() ? codec : codec.at("name");
    const Json& settings = member(codec, "configuration");
    if (name == "sharding_indexed") {
      if (&codec != &codecs.back()) refuse(array, "a codec around its shards");
      add_sharding(array, scheme, settings);
    } else if (name == "bytes") {
      const bool big_endian = member(settings, "endian") == "big";
      if (!filters.empty() && filters.back().works_on_numbers()) {
        filters.back().encoded.swapped = big_endian;
      } else {
        array.layout.swapped = big_endian;
      }
    } else if (name == "transpose") {
      add_transpose(array, to_lengths(settings.at("order"), 0));
    } else {
      add_filter(array, name, settings);
    }
  }
}

}  // namespace gridstream::zarr
