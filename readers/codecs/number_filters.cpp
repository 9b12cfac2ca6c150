#include "readers/codecs/number_filters.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/values/types.hpp"
#include "readers/codecs/bytes.hpp"

namespace gridstream {
namespace {

template <class T>
T load_number(const std::byte* numbers, Index i, const NumberType& type) {
  std::array<std::byte, sizeof(T)> bytes{};
  std::memcpy(bytes.data(), numbers + i * sizeof(T), sizeof(T));
  if (type.swapped) std::reverse(bytes.begin(), bytes.end());
  return same_bits<T>(bytes);
}

/// static_cast, but defined for a floating-point value that the integer type cannot hold.
template <class To, class From>
To cast_number(From value) {
  if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    if (value >= static_cast<From>(std::numeric_limits<To>::max())) return std::numeric_limits<To>::max();
    if (!(value > static_cast<From>(std::numeric_limits<To>::lowest()))) return std::numeric_limits<To>::lowest();
  }
  return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): a number, not text
}

/// Integers wrap round.
template <class T>
T wrapping_sum(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    __builtin_add_overflow(a, b, &a);
    return a;
  } else {
    return a + b;
  }
}

template <class From, class To>
void undo_each(const Filter& filter, const std::byte* in, Index count, std::byte* out) {
  using Real = std::conditional_t<std::is_same_v<From, float>, float, double>;
  const auto scale = static_cast<Real>(filter.scale);
  const auto offset = static_cast<Real>(filter.offset);
  To value{};
  for (Index i = 0; i < count; ++i) {
    const From stored = load_number<From>(in, i, filter.encoded);
    if (filter.id == Filter::fixed_scale_offset) {
      value = cast_number<To>(static_cast<Real>(stored) / scale + offset);
    } else if (filter.id == Filter::delta && i > 0) {
      value = wrapping_sum(value, cast_number<To>(stored));
    } else {
      value = cast_number<To>(stored);
    }
    std::memcpy(out + i * sizeof value, &value, sizeof value);
  }
}

}  // namespace

float float16_value(std::uint16_t bits) {
  constexpr std::uint32_t kSign = 0x8000;
  constexpr std::uint32_t kExponent = 0x7c00;
  constexpr int kExtraMantissaBits = 13;
  constexpr std::uint32_t kFloatExponent = 0x7f800000;
  constexpr float kSmallest = 0x1p-24F;
  constexpr float kBiasDifference = 0x1p112F;
  const std::uint32_t unsigned_bits = bits & ~kSign;
  const std::uint32_t moved = unsigned_bits << kExtraMantissaBits;
  float size = 0;
  if ((bits & kExponent) == 0) {
    size = static_cast<float>(unsigned_bits) * kSmallest;
  } else if ((bits & kExponent) == kExponent) {
    size = same_bits<float>(moved | kFloatExponent);  // Infinity or NaN.
  } else {
    size = same_bits<float>(moved) * kBiasDifference;
  }
  return (bits & kSign) != 0 ? -size : size;
}

std::optional<std::size_t> undo_number_filter(const Filter& filter, std::span<const std::byte> in,
                                              std::span<std::byte> out) {
  const Index count = std::ssize(in) / size_bytes(filter.encoded.type);
  const Index cell_bytes = size_bytes(filter.decoded.type);
  if (std::ssize(in) % size_bytes(filter.encoded.type) != 0 || count * cell_bytes > std::ssize(out))
    return std::nullopt;
  visit_stored(filter.decoded.type, [&]<class To>(To /*tag*/) {
    if (filter.encoded.type != DType::float16) {
      visit_stored(filter.encoded.type,
                   [&]<class From>(From /*tag*/) { undo_each<From, To>(filter, in.data(), count, out.data()); });
      return;
    }
    for (Index i = 0; i < count; ++i) {  // Only a cast has this type.
      const To value = cast_number<To>(float16_value(load_number<std::uint16_t>(in.data(), i, filter.encoded)));
      std::memcpy(out.data() + i * sizeof value, &value, sizeof value);
    }
  });
  if (filter.decoded.swapped) swap_byte_order(out.first(count * cell_bytes), cell_bytes);
  return count * cell_bytes;
}

}  // namespace gridstream
