#include "readers/formats/zarr/metadata/metadata.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/codecs/number_filters.hpp"
#include "readers/formats/zarr/metadata/codec_chain.hpp"

namespace gridstream::zarr {
namespace {

/// xarray's spelling of a floating-point _FillValue in version 3: base64 of a little-endian double.
std::optional<double> from_base64(std::string_view text) {
  constexpr int kDigits = 12;
  std::array<unsigned char, sizeof(double) + 1> bytes{};  // The padding decodes to one more.
  if (text.size() != kDigits || text.find('=') != kDigits - 1) return std::nullopt;
  if (EVP_DecodeBlock(bytes.data(), reinterpret_cast<const unsigned char*>(text.data()), kDigits) != std::ssize(bytes))
    return std::nullopt;
  double value = 0;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

bool is_float16(const Layout& layout) {
  return std::any_of(layout.filters.begin(), layout.filters.end(),
                     [](const Filter& filter) { return filter.name == "float16"; });
}

/// A fill value of -9999 is -10000 in the cells of a float16 array.
Number round_to_float16(Number value) {
  constexpr int kDigits = 11;
  constexpr int kLeastExponent = -13;
  constexpr Number kLargest = 65504;
  if (!std::isfinite(value)) return value;
  int exponent = 0;
  std::frexp(value, &exponent);
  const Number unit = std::ldexp(Number{1}, std::max(exponent, kLeastExponent) - kDigits);
  const Number rounded = std::nearbyint(value / unit) * unit;
  return std::abs(rounded) > kLargest ? std::copysign(std::numeric_limits<Number>::infinity(), value) : rounded;
}

/// The bytes of a fill value, in the low end of a word.
Word fill_bits(const Json& value, const Layout& layout) {
  if (value.is_null() || value == false) return 0;
  if (value == true) return 1;
  Word bits = 0;
  if (const std::string text = value.is_string() ? value.get<std::string>() : ""; text.starts_with("0x")) {
    bits = static_cast<Word>(parse_hex(text.substr(2)));
    return is_float16(layout) ? same_bits<std::uint32_t>(float16_value(static_cast<std::uint16_t>(bits))) : bits;
  }
  std::optional<Number> number = value == "NaT" ? std::numeric_limits<Index>::min() : to_number(value);
  if (number && is_float16(layout)) number = round_to_float16(*number);
  visit_stored(layout.stored_type, [&]<class T>(T /*tag*/) {
    using Limits = std::numeric_limits<T>;
    const auto lowest = static_cast<Number>(Limits::lowest());
    const auto highest = static_cast<Number>(Limits::max());
    if (!number || (Limits::is_integer && !(lowest <= *number && *number <= highest))) {
      fail(ErrorCode::bad_data, "its fill_value {} is not a value of its type", to_text(value, -1));
    }
    const auto cell = static_cast<T>(std::isfinite(*number) ? std::clamp(*number, lowest, highest) : *number);
    std::memcpy(&bits, &cell, sizeof cell);
  });
  return bits;
}

/// NumPy's own dates and durations, which zarr-python writes where xarray would have written CF units.
/// `origin` is empty for a duration.
void set_time_type(Array& array, const std::string& unit, std::string_view origin) {
  const std::map<std::string, std::string> words{{"D", "days"},        {"h", "hours"},         {"m", "minutes"},
                                                 {"s", "seconds"},     {"ms", "milliseconds"}, {"us", "microseconds"},
                                                 {"ns", "nanoseconds"}};
  if (!words.contains(unit)) return;
  set_number_type(array, {DType::int64, array.layout.swapped});
  array.attributes.set("units", {.text = words.at(unit) + std::string{origin}});
  if (!origin.empty()) array.attributes.set("calendar", {.text = "proleptic_gregorian"});
}

constexpr std::string_view kUnixOrigin = " since 1970-01-01";

void set_text_type(Array& array, Scheme& scheme, TextCoding::Form form, std::optional<Index> cell_bytes) {
  if (!cell_bytes || *cell_bytes < 0 || *cell_bytes > kMaxHeaderBytes) return;
  const bool is_letters = form == TextCoding::Form::bytes && cell_bytes == 1 && array.rank() > 1;
  array.kind = is_letters ? Array::Kind::characters : Array::Kind::strings;
  array.layout.type = array.layout.stored_type = DType::uint8;
  scheme.text = {form, *cell_bytes};
}

/// Such as "<f4", "<M8[s]" or "|S12".
void set_type_v2(Array& array, Scheme& scheme, const Json& document) {
  if (!document.at("dtype").is_string()) return;
  const std::string type = document["dtype"];
  if (const auto number = parse_number_type(type)) return set_number_type(array, *number);
  if (type.size() < 2) return;
  array.layout.swapped = type[0] == '>';
  const std::string rest = type.substr(2);
  if ((type[1] == 'M' || type[1] == 'm') && rest.starts_with("8[") && rest.ends_with(']')) {
    set_time_type(array, rest.substr(2, rest.size() - 3), type[1] == 'M' ? kUnixOrigin : "");
  } else if (type[1] == 'S') {
    set_text_type(array, scheme, TextCoding::Form::bytes, parse_integer(rest));
  } else if (const auto letters = parse_integer(rest); type[1] == 'U' && letters >= 0) {
    set_text_type(array, scheme, TextCoding::Form::utf32, saturating_mul(*letters, sizeof(char32_t)));
  } else if (type[1] == 'O') {
    set_text_type(array, scheme, TextCoding::Form::counted, 0);
  }
}

void set_type_v3(Array& array, Scheme& scheme, const Json& type) {
  const std::string name = type.is_string() ? type : type.at("name");
  const Json& settings = member(type, "configuration");
  if (const auto number = parse_number_type(name)) {
    set_number_type(array, *number);
  } else if (name == "numpy.datetime64" || name == "numpy.timedelta64") {
    if (settings.at("scale_factor") != 1) return;
    set_time_type(array, settings.at("unit"), name == "numpy.datetime64" ? kUnixOrigin : "");
  } else if (name == "null_terminated_bytes" || name == "fixed_length_utf32") {
    const auto form = name == "fixed_length_utf32" ? TextCoding::Form::utf32 : TextCoding::Form::bytes;
    set_text_type(array, scheme, form, to_lengths(Json::array({settings.at("length_bytes")}), 0)[0]);
  } else if (is_one_of(name, {"string", "bytes", "variable_length_bytes"})) {
    set_text_type(array, scheme, TextCoding::Form::counted, 0);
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

/// Whether the array's writer keeps its missing value only as the fill value: GDAL, which is known by how it gives
/// projections and bands, and netCDF-C.
bool has_nodata_as_fill(const Array& array, const Json& document) {
  const auto has = [&](const char* name) { return array.attributes.find(name) != nullptr; };
  const auto marks = {"_crs",          "proj:code",     "proj:epsg",
                      "proj:wkt2",     "proj:projjson", "color_interpretation",
                      "area_or_point", "_nczarr_array"};
  return std::any_of(marks.begin(), marks.end(), has) || document.contains("_nczarr_array") ||
         document.contains("_NCZARR_ARRAY");
}

/// Version 3 may be extended by fields that change what the bytes mean. Each says so if it does not.
void refuse_unknown_fields(Array& array, const Json& document) {
  for (const auto& field : document.items()) {
    const bool is_known =
        is_one_of(field.key(), {"zarr_format", "node_type", "shape", "data_type", "chunk_grid", "chunk_key_encoding",
                                "fill_value", "codecs", "attributes", "storage_transformers", "dimension_names"});
    if (is_known || field.value().empty() || member(field.value(), "must_understand") == false) continue;
    array.problem =
        fmt::format("uses the extension '{}', which gridstream does not know; save it without", field.key());
  }
}

void finish_array(Array& array, Scheme& scheme, const Json& document) {
  const Json& fill = member(document, "fill_value");
  if (array.kind != Array::Kind::numbers) {
    // A fill of bytes is in base64, and names no label.
    if (fill.is_string() && scheme.text.form != TextCoding::Form::bytes) scheme.text.fill = fill;
    return;
  }
  scheme.fill = fill_bits(fill, array.layout);
  // A fill of 0 is Zarr's default, and says nothing.
  if (scheme.fill != 0 && array.attributes.find("_fillvalue") == nullptr && has_nodata_as_fill(array, document)) {
    visit_stored(array.layout.stored_type, [&]<class T>(T cell) {
      std::memcpy(&cell, &scheme.fill, sizeof cell);
      array.attributes.set("_FillValue", {.numbers = {static_cast<Number>(cell)}});
    });
  }
  // Zarr has no default fill value that means missing, as NetCDF has.
  if (!is_integer(array.layout.stored_type) && array.attributes.find("_fillvalue") == nullptr) {
    array.attributes.set("_FillValue", to_attribute("NaN"));
  }
  if (!is_float16(array.layout)) return;
  for (const char* name : {"_fillvalue", "missing_value"}) {
    std::vector<Number> values = array.attributes.numbers(name);
    std::transform(values.begin(), values.end(), values.begin(), round_to_float16);
    if (!values.empty()) array.attributes.set(name, {.numbers = std::move(values)});
  }
}

}  // namespace

Array array_from_v2(const std::string& folder, const Json& document, const Json& attributes) {
  const Json& names = member(attributes, "_ARRAY_DIMENSIONS");
  Array array = start_array(folder, document.at("shape"), document.at("chunks"), names, attributes);
  Scheme& scheme = start_scheme(array, folder);
  scheme.prefix = array.rank() == 0 ? folder + "0" : folder;
  scheme.separator = member(document, "dimension_separator") == "/" ? '/' : '.';
  set_type_v2(array, scheme, document);
  if (array.kind == Array::Kind::other) return array;

  if (member(document, "order") == "F") {
    std::vector<Index> reversed(array.rank());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    add_transpose(array, reversed);
  }
  for (const Json& filter : member(document, "filters")) add_filter(array, filter.at("id"), filter);
  if (const Json& codec = member(document, "compressor"); !codec.is_null()) add_filter(array, codec.at("id"), codec);

  // xarray keeps _FillValue here. To other writers it is only what an absent chunk holds, and often 0.
  const Json& fill = member(document, "fill_value");
  if (!names.is_null() && to_number(fill)) array.attributes.set("_FillValue", to_attribute(fill));
  finish_array(array, scheme, document);
  return array;
}

Array array_from_v3(const std::string& folder, const Json& document) {
  const Json& grid = document.at("chunk_grid");
  const bool regular = grid.at("name") == "regular";
  const Json chunk =
      regular ? grid.at("configuration").at("chunk_shape") : Json(std::vector(document.at("shape").size(), 1));
  Array array = start_array(folder, document.at("shape"), chunk, member(document, "dimension_names"),
                            member(document, "attributes"));
  if (!regular) array.problem = "has chunks of unequal sizes; save it with equal ones";

  const Json& keys = document.at("chunk_key_encoding");
  const Json& separator = member(member(keys, "configuration"), "separator");
  Scheme& scheme = start_scheme(array, folder);
  if (keys.at("name") == "v2") {
    scheme.separator = separator == "/" ? '/' : '.';
    scheme.prefix = array.rank() == 0 ? folder + "0" : folder;
  } else {
    scheme.separator = separator == "." ? '.' : '/';
    scheme.prefix = array.rank() == 0 ? folder + "c" : folder + "c" + scheme.separator;
    if (keys["name"] != "default") refuse(array, "unusual chunk keys");
  }
  if (!member(document, "storage_transformers").empty()) refuse(array, "a storage transformer");
  refuse_unknown_fields(array, document);

  set_type_v3(array, scheme, document.at("data_type"));
  if (array.kind == Array::Kind::other) return array;
  add_codecs(array, scheme, document.at("codecs"));
  if (const auto fill = from_base64(array.attributes.text("_fillvalue")))
    array.attributes.set("_fillvalue", {.numbers = {*fill}});
  if (!document.contains("fill_value")) fail(ErrorCode::bad_data, "it has no fill_value");
  finish_array(array, scheme, document);
  return array;
}

}  // namespace gridstream::zarr
