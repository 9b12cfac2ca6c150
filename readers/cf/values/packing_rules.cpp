#include "readers/cf/values/packing_rules.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/cf/clues.hpp"
#include "readers/cf/values/spellings.hpp"

namespace gridstream {
namespace {

constexpr Number kDefaultFloatFill = 9.9692099683868690e+36;

/// The unsigned type of the same size; for other types than signed integers, the type itself.
DType unsigned_type(DType type) {
  switch (type) {
    case DType::int8: return DType::uint8;
    case DType::int16: return DType::uint16;
    case DType::int32: return DType::uint32;
    case DType::int64: return DType::uint64;
    default: return type;
  }
}

bool is_marked_unsigned(const Array& array) {
  return is_integer(array.layout.stored_type) && lower(array.attributes.text("_unsigned")) == "true";
}

/// The unsigned number with the same bits as `value` has in the signed `type`.
Number as_unsigned(Number value, DType type) {
  const Number span = std::ldexp(Number{1}, static_cast<int>(8 * size_bytes(type)));
  return value < 0 && value >= -span / 2 ? value + span : value;
}

std::optional<Number> default_fill(DType type, bool netcdf) {
  if (!is_integer(type)) return kDefaultFloatFill;
  if (!netcdf) return std::nullopt;  // In plain HDF5 the largest count is as good as any.
  switch (type) {
    case DType::int16: return -32767;
    case DType::uint16: return 65535;
    case DType::int32: return -2147483647;
    case DType::uint32: return 4294967295U;
    case DType::int64: return -9223372036854775806;
    case DType::uint64: return 18446744073709551614U;
    default: return std::nullopt;
  }
}

enum class End { low, high };

/// Applies one end of the valid range.
void limit(Encoding& encoding, const Array& array, std::string_view name, Number value, End end) {
  if (std::isnan(value)) return;
  const Attribute& attribute = *array.attributes.find(name);
  const bool packed = is_integer(encoding.type) && (encoding.scale != 1 || encoding.offset != 0);
  const bool floating =
      attribute.numbers.empty() ? attribute.text.find('.') != std::string::npos : !is_integer(attribute.type);
  bool is_high = end == End::high;
  if (packed && floating) {
    // In physical units. Rounding, not truncating, keeps the end values.
    value = std::round((value - encoding.offset) / encoding.scale);
    if (encoding.scale < 0) is_high = !is_high;
  } else if (is_marked_unsigned(array)) {
    value = as_unsigned(value, encoding.type);
  }
  if (is_high) {
    encoding.high = value;
  } else {
    encoding.low = value;
  }
}

void read_valid_range(Encoding& encoding, const Array& array) {
  const Attributes& attributes = array.attributes;
  if (const auto range = attributes.numbers("valid_range"); range.size() == 2) {
    limit(encoding, array, "valid_range", range[0], End::low);
    limit(encoding, array, "valid_range", range[1], End::high);
  } else {
    if (const auto low = attributes.numbers("valid_min"); low.size() == 1)
      limit(encoding, array, "valid_min", low[0], End::low);
    if (const auto high = attributes.numbers("valid_max"); high.size() == 1)
      limit(encoding, array, "valid_max", high[0], End::high);
  }
  if (encoding.low && encoding.high && *encoding.low > *encoding.high) {
    fail(ErrorCode::unsupported,
         "its valid range is empty, which would make every cell missing; correct or delete valid_range, valid_min and "
         "valid_max with ncatted, or give the range with packing = \"valid=LOW:HIGH\"");
  }
}

/// `value` in type T, if it is one of its values. Floating-point types round.
template <class T>
std::optional<T> fit(Number value) {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isinf(value)) return static_cast<T>(value);
    // The largest float, printed with a few digits and read back as a double, may land just above itself.
    if (std::abs(value) > Limits::max() && std::abs(value) < Limits::max() * 1.00001L)
      value = std::copysign(Number{Limits::max()}, value);
  } else if (value != std::floor(value)) {
    return std::nullopt;
  }
  if (!(value >= static_cast<Number>(Limits::lowest()) && value <= static_cast<Number>(Limits::max())))
    return std::nullopt;
  return static_cast<T>(value);
}

template <class T>
T fit_bound(std::optional<Number> bound, End end) {
  const bool upper = end == End::high;
  using Limits = std::numeric_limits<T>;
  const T top = Limits::has_infinity ? Limits::infinity() : Limits::max();
  const T bottom = Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest();
  if (!bound) return upper ? top : bottom;
  if (Limits::is_integer) bound = upper ? std::floor(*bound) : std::ceil(*bound);
  return fit<T>(*bound).value_or(*bound > 0 ? top : bottom);
}

template <class T>
void fit_validity(const Encoding& encoding, Packing& packing) {
  const T low = fit_bound<T>(encoding.low, End::low);
  const T high = fit_bound<T>(encoding.high, End::high);
  packing.low = to_word(low);
  packing.high = to_word(high);
  for (const Number number : encoding.missing) {
    const auto value = fit<T>(number);
    if (!value || *value < low || *value > high) continue;
    if (std::count(packing.missing, packing.missing + packing.missing_count, to_word(*value)) > 0) continue;
    if (packing.missing_count == Packing::kMaxMissing) {
      fail(ErrorCode::unsupported,
           "it has more than {} missing values; give the valid range with packing = \"missing=none,valid=LOW:HIGH\"",
           Packing::kMaxMissing);
    }
    packing.missing[packing.missing_count++] = to_word(*value);
  }
  if (const auto code = encoding.zero_code ? fit<T>(*encoding.zero_code) : std::nullopt) {
    packing.zero_code = to_word(*code);
    packing.has_zero_code = true;
  }
}

/// The type, and the values that CF calls missing.
Encoding missing_by_cf(const Array& array, bool netcdf) {
  const DType stored = array.layout.stored_type;
  Encoding encoding{.type = is_marked_unsigned(array) ? unsigned_type(stored) : stored,
                    .missing = array.attributes.numbers("_fillvalue")};
  const bool reinterpreted = encoding.type != stored;
  // Reinterpreted, the default fill would be an ordinary value in the middle of the range.
  if (const auto fill = default_fill(stored, netcdf); fill && encoding.missing.empty() && !reinterpreted)
    encoding.missing.push_back(*fill);
  for (const Number value : array.attributes.numbers("missing_value")) encoding.missing.push_back(value);
  if (reinterpreted) {
    for (Number& value : encoding.missing) value = as_unsigned(value, stored);
  }
  return encoding;
}

/// Coordinates have no missing values, so on them a fill value of 0 is only Zarr's default.
void keep_zero(Encoding& encoding) { std::erase(encoding.missing, 0); }

/// An HDF5 dataset's own fill value stands where nothing was written. 0 is too likely to be data as well, and netCDF-C
/// sets one on every variable.
void read_declared_fill(const Array& array, bool netcdf, Encoding& encoding) {
  if (!array.declared_fill || *array.declared_fill == 0) return;
  const DType stored = array.layout.stored_type;
  const Number fill = *array.declared_fill;
  constexpr Number kDefaultByteFill = -127;
  constexpr Number kDefaultUnsignedByteFill = 255;
  const bool is_default = size_bytes(stored) == 1 ? fill == kDefaultByteFill || fill == kDefaultUnsignedByteFill
                                                  : fill == default_fill(stored, netcdf);
  if (netcdf && (is_default || array.attributes.find("_fillvalue") != nullptr)) return;
  if (add_missing_value(fill, encoding)) encoding.other_spellings.emplace_back("the dataset's fill value");
}

}  // namespace

Encoding read_encoding(const Array& array, const EncodingContext& context, const StatedPacking& stated) {
  Encoding encoding = missing_by_cf(array, context.netcdf);
  const bool cf_only = context.cf_only || array.has_only_cf_packing;
  if (cf_only) {
    read_cf_scale_and_offset(array.attributes, encoding);
  } else {
    read_scale_and_offset(array.attributes, stated, encoding);
  }
  if (!cf_only && !stated.missing) {
    read_other_missing_values(array, context.file != nullptr ? *context.file : Attributes{}, encoding);
    read_declared_fill(array, context.netcdf, encoding);
  }
  if (is_latitude(array) || is_longitude(array)) keep_zero(encoding);
  if (encoding.scale == 0) encoding.scale = std::numeric_limits<double>::denorm_min();  // A constant field, packed.
  if (!stated.valid) read_valid_range(encoding, array);
  return with_stated_packing(std::move(encoding), stated);
}

Encoding with_stated_packing(Encoding encoding, const StatedPacking& stated) {
  encoding.scale = stated.scale.value_or(encoding.scale);
  encoding.offset = stated.offset.value_or(encoding.offset);
  if (stated.missing) {
    encoding.missing.clear();
    if (!is_integer(encoding.type)) encoding.missing.push_back(kDefaultFloatFill);
    for (const double value : *stated.missing) add_missing_value(value, encoding);
  }
  if (stated.valid) {
    encoding.low = (*stated.valid)[0];
    encoding.high = (*stated.valid)[1];
  }
  return encoding;
}

bool add_missing_value(Number value, Encoding& encoding) {
  if (is_integer(encoding.type) && unsigned_type(encoding.type) == encoding.type)
    value = as_unsigned(value, encoding.type);
  const bool is_new = visit_stored(encoding.type, [&]<class T>(T /*tag*/) {
    const std::optional<T> stored = fit<T>(value);
    return stored && std::none_of(encoding.missing.begin(), encoding.missing.end(),
                                  [&](Number known) { return fit<T>(known) == stored; });
  });
  if (is_new) encoding.missing.push_back(value);
  return is_new;
}

Packing to_packing(const Encoding& encoding) {
  Packing packing{.scale = encoding.scale,
                  .offset = encoding.offset,
                  .type = encoding.type,
                  .scaled = encoding.scale != 1 || encoding.offset != 0};
  visit_stored(encoding.type, [&]<class T>(T /*tag*/) { fit_validity<T>(encoding, packing); });
  return packing;
}

void widen(Encoding& encoding) {
  const std::map<Index, DType> wider_by_size{
      {1, DType::int16}, {2, DType::int32}, {4, DType::int64}, {8, DType::float64}};
  visit_stored(encoding.type,
               [&]<class T>(T /*tag*/) { encoding.low = static_cast<Number>(std::numeric_limits<T>::lowest()); });
  encoding.type = wider_by_size.at(size_bytes(encoding.type));
}

std::vector<Number> read_coordinate(const Container& file, const Array& array, const Position& start, Index count) {
  // Valid ranges are left out: on coordinates they are often stale, and the values are right.
  Encoding encoding = missing_by_cf(array, file.is_netcdf());
  keep_zero(encoding);
  if (array.rank() < 2) {
    read_cf_scale_and_offset(array.attributes, encoding);  // On an axis, "scale" and "offset" mean other things.
  } else {
    read_scale_and_offset(array.attributes, {}, encoding);
  }
  std::vector<Number> values = file.read_numbers(array, start, count);
  for (Number& value : values) {
    if (encoding.type != array.layout.stored_type) value = as_unsigned(value, encoding.type);
    const bool missing = std::find(encoding.missing.begin(), encoding.missing.end(), value) != encoding.missing.end();
    value = missing ? std::numeric_limits<Number>::quiet_NaN() : value * encoding.scale + encoding.offset;
  }
  return values;
}

std::vector<double> read_axis_values(const Container& file, const Array& array) {
  const std::vector<Number> numbers = read_coordinate(file, array);
  std::vector<double> values(numbers.begin(), numbers.end());
  const bool finite = std::all_of(values.begin(), values.end(), [](double value) { return std::isfinite(value); });
  // h5py users often attach scales that they never fill.
  const bool all_equal = std::adjacent_find(values.begin(), values.end(), std::not_equal_to{}) == values.end();
  if (!finite || (all_equal && values.size() > 1)) values.clear();
  return values;
}

}  // namespace gridstream
