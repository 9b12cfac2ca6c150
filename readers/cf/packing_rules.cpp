#include "readers/cf/packing_rules.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

constexpr Number kDefaultFloatFill = 9.9692099683868690e+36;

bool is_signed_integer(DType type) { return is_integer(type) && static_cast<int>(type) % 2 == 0; }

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

double packing_number(const Attributes& attributes, std::string_view name, double otherwise) {
  if (attributes.find(name) == nullptr) return otherwise;
  const auto values = attributes.numbers(name);
  if (values.empty() || !std::isfinite(static_cast<double>(values[0])) ||
      std::count(values.begin(), values.end(), values[0]) != std::ssize(values)) {
    fail(ErrorCode::unsupported, "its {} is not one finite number; correct the attribute with ncatted", name);
  }
  return static_cast<double>(values[0]);
}

/// Applies one end of the valid range.
void limit(Encoding& encoding, const Attribute& attribute, Number value, bool upper, bool reinterpreted) {
  if (std::isnan(value)) return;
  const bool packed = is_integer(encoding.type) && (encoding.scale != 1 || encoding.offset != 0);
  const bool floating =
      attribute.numbers.empty() ? attribute.text.find('.') != std::string::npos : !is_integer(attribute.type);
  if (packed && floating) {
    // In physical units. Rounding, not truncating, keeps the end values.
    value = std::round((value - encoding.offset) / encoding.scale);
    upper = upper == (encoding.scale > 0);
  } else if (reinterpreted) {
    value = as_unsigned(value, encoding.type);
  }
  (upper ? encoding.high : encoding.low) = value;
}

void read_valid_range(Encoding& encoding, const Attributes& attributes, bool reinterpreted) {
  if (const auto range = attributes.numbers("valid_range"); range.size() == 2) {
    limit(encoding, *attributes.find("valid_range"), range[0], false, reinterpreted);
    limit(encoding, *attributes.find("valid_range"), range[1], true, reinterpreted);
  } else {
    for (const std::string_view name : {"valid_min", "valid_max"}) {
      const auto value = attributes.numbers(name);
      if (value.size() == 1) limit(encoding, *attributes.find(name), value[0], name == "valid_max", reinterpreted);
    }
  }
  if (encoding.low && encoding.high && *encoding.low > *encoding.high) {
    fail(ErrorCode::unsupported,
         "its valid range is empty, which would make every cell missing; correct or delete valid_range, valid_min and "
         "valid_max with ncatted");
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
T fit_bound(std::optional<Number> bound, bool upper) {
  using Limits = std::numeric_limits<T>;
  const T top = Limits::has_infinity ? Limits::infinity() : Limits::max();
  const T bottom = Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest();
  if (!bound) return upper ? top : bottom;
  if (Limits::is_integer) bound = upper ? std::floor(*bound) : std::ceil(*bound);
  return fit<T>(*bound).value_or(*bound > 0 ? top : bottom);
}

template <class T>
void fit_validity(const Encoding& encoding, Packing& packing) {
  const T low = fit_bound<T>(encoding.low, false);
  const T high = fit_bound<T>(encoding.high, true);
  packing.low = to_word(low);
  packing.high = to_word(high);
  for (const Number number : encoding.missing) {
    const auto value = fit<T>(number);
    if (!value || *value < low || *value > high) continue;
    if (std::count(packing.missing, packing.missing + packing.missing_count, to_word(*value)) > 0) continue;
    if (packing.missing_count == Packing::kMaxMissing) {
      fail(ErrorCode::unsupported, "it has more than {} missing values; state them as a valid_range with ncatted",
           Packing::kMaxMissing);
    }
    packing.missing[packing.missing_count++] = to_word(*value);
  }
  if (const auto code = encoding.zero_code ? fit<T>(*encoding.zero_code) : std::nullopt) {
    packing.zero_code = to_word(*code);
    packing.has_zero_code = true;
  }
}

Encoding basic_encoding(const Array& array, bool netcdf) {
  const Attributes& attributes = array.attributes;
  Encoding encoding{.type = array.layout.stored_type,
                    .scale = packing_number(attributes, "scale_factor", 1),
                    .offset = packing_number(attributes, "add_offset", 0),
                    .missing = attributes.numbers("_fillvalue")};
  const bool reinterpreted = is_signed_integer(encoding.type) && lower(attributes.text("_unsigned")) == "true";
  // Reinterpreted, the default fill would be an ordinary value in the middle of the range.
  if (const auto fill = default_fill(encoding.type, netcdf); fill && encoding.missing.empty() && !reinterpreted) {
    encoding.missing.push_back(*fill);
  }
  for (const Number value : attributes.numbers("missing_value")) encoding.missing.push_back(value);
  if (reinterpreted) {
    for (Number& value : encoding.missing) value = as_unsigned(value, encoding.type);
    encoding.type = static_cast<DType>(static_cast<int>(encoding.type) + 1);
  }
  return encoding;
}

}  // namespace

Encoding cf_encoding(const Array& array, bool netcdf) {
  Encoding encoding = basic_encoding(array, netcdf);
  if (encoding.scale == 0) encoding.scale = std::numeric_limits<double>::denorm_min();  // A constant field, packed.
  const bool marked_unsigned = lower(array.attributes.text("_unsigned")) == "true" && is_integer(encoding.type);
  read_valid_range(encoding, array.attributes, marked_unsigned);
  return encoding;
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
  constexpr std::array kWider{DType::int16, DType::int32, DType::int64, DType::float64};
  visit_stored(encoding.type,
               [&]<class T>(T /*tag*/) { encoding.low = static_cast<Number>(std::numeric_limits<T>::lowest()); });
  encoding.type = kWider[static_cast<int>(encoding.type) / 2];
}

std::vector<Number> read_coordinate(const Container& file, const Array& array, const Position& start, Index count) {
  // Valid ranges are left out: on coordinates they are often stale, and the values are right.
  const Encoding encoding = basic_encoding(array, file.is_netcdf());
  std::vector<Number> values = file.read_numbers(array, start, count);
  for (Number& value : values) {
    if (encoding.type != array.layout.stored_type) value = as_unsigned(value, encoding.type);
    const bool missing = std::find(encoding.missing.begin(), encoding.missing.end(), value) != encoding.missing.end();
    value = missing ? std::numeric_limits<Number>::quiet_NaN() : value * encoding.scale + encoding.offset;
  }
  return values;
}

}  // namespace gridstream
