#pragma once

#include "core/packing.hpp"

// The arithmetic of one cell, compiled for both the CPU and the GPU. It uses only operations that IEEE 754 defines
// exactly, and no library function, so that the two agree in every bit.

namespace gridstream {

/// One transform, for one channel.
struct Op {
  enum class Kind : std::int32_t {
    affine,  ///< (x - a) * b
    clip,    ///< Into [a, b].
    fill,    ///< a, where x is missing.
    log1p,
    anomaly,  ///< x - the cell's baseline.
  };

  Kind kind = Kind::affine;
  float a = 0;
  float b = 1;
};

GRIDSTREAM_SHARED float missing_cell() { return same_bits<float>(0x7fc00000U); }
GRIDSTREAM_SHARED bool is_missing(float x) { return x != x; }  // NOLINT(misc-redundant-expression): true for NaN

/// Stored values to physical ones: unpacked in double, rounded once.
template <class T>
class Unpacker {
 public:
  GRIDSTREAM_SHARED explicit Unpacker(const Packing& packing)
      : valid_(packing),
        scale_(packing.scale),
        offset_(packing.offset),
        zero_code_(from_word<T>(packing.zero_code)),
        scaled_(packing.scaled),
        has_zero_code_(packing.has_zero_code) {}

  /// Whether quick() gives the same as the call operator.
  [[nodiscard]] GRIDSTREAM_SHARED bool is_quick() const { return valid_.is_quick() && !has_zero_code_; }

  /// Free of branches, so that loops over it vectorise.
  template <bool kScaled>
  [[nodiscard]] GRIDSTREAM_SHARED float quick(T stored) const {
    const float value = physical<kScaled>(stored);
    return valid_.quick(stored) ? value : missing_cell();
  }

  GRIDSTREAM_SHARED float operator()(T stored) const {
    if (!valid_(stored)) return missing_cell();
    if (has_zero_code_ && stored == zero_code_) return 0;
    return scaled_ ? physical<true>(stored) : physical<false>(stored);
  }

 private:
  template <bool kScaled>
  [[nodiscard]] GRIDSTREAM_SHARED float physical(T stored) const {
    if constexpr (kScaled) {
      return static_cast<float>(static_cast<double>(stored) * scale_ + offset_);
    } else {
      return static_cast<float>(stored);
    }
  }

  Validity<T> valid_;
  double scale_, offset_;
  T zero_code_;
  bool scaled_, has_zero_code_;
};

/// The mean of `count` valid cells, which were summed in row-major order.
GRIDSTREAM_SHARED float mean_of(double sum, double count) { return static_cast<float>(sum / count); }

GRIDSTREAM_SHARED float log1p_cell(float x) {
  constexpr std::uint64_t kSqrtHalf = 0x3fe6a09e667f3bcd;
  constexpr std::uint64_t kOne = 0x3ff0000000000000;
  constexpr std::uint64_t kTwoTo52 = 0x4330000000000000;
  const double sum = 1.0 + x;
  // sum = 2^exponent * m, with m in [sqrt(1/2), sqrt(2)). Then log(m) = 2 atanh(s), whose series is short.
  const std::uint64_t shifted = same_bits<std::uint64_t>(sum) + (kOne - kSqrtHalf);
  const double exponent = same_bits<double>(kTwoTo52 | shifted >> 52) - (0x1p52 + 1023);
  const auto m = same_bits<double>((shifted & 0x000fffffffffffff) + kSqrtHalf);
  const double s = (m - 1) / (m + 1);
  const double z = s * s;
  const double series = 2 + z * (2. / 3 + z * (2. / 5 + z * (2. / 7 + z * (2. / 9 + z * (2. / 11 + z * (2. / 13))))));
  const auto logarithm = static_cast<float>(exponent * 0.6931471805599453 + s * series);
  const auto infinity = same_bits<float>(0x7f800000U);
  const bool is_own_logarithm = ((x > -0x1p-26F) & (x < 0x1p-26F)) | (x == infinity);
  const float outside = x == -1 ? -infinity : missing_cell();
  const float inside = is_own_logarithm ? x : logarithm;
  return x > -1 ? inside : outside;
}

template <Op::Kind kKind>
GRIDSTREAM_SHARED float apply(const Op& op, float x, float baseline) {
  if constexpr (kKind == Op::Kind::affine) {
    return (x - op.a) * op.b;
  } else if constexpr (kKind == Op::Kind::clip) {
    const float raised = x < op.a ? op.a : x;
    return raised > op.b ? op.b : raised;
  } else if constexpr (kKind == Op::Kind::fill) {
    return is_missing(x) ? op.a : x;
  } else if constexpr (kKind == Op::Kind::log1p) {
    return log1p_cell(x);
  } else {
    return x - baseline;
  }
}

GRIDSTREAM_SHARED float apply(const Op& op, float x, float baseline) {
  switch (op.kind) {
    case Op::Kind::affine: return apply<Op::Kind::affine>(op, x, baseline);
    case Op::Kind::clip: return apply<Op::Kind::clip>(op, x, baseline);
    case Op::Kind::fill: return apply<Op::Kind::fill>(op, x, baseline);
    case Op::Kind::log1p: return apply<Op::Kind::log1p>(op, x, baseline);
    default: return apply<Op::Kind::anomaly>(op, x, baseline);
  }
}

/// Processors differ in which NaN their arithmetic gives; the output has one.
GRIDSTREAM_SHARED float to_float32(float x) { return is_missing(x) ? missing_cell() : x; }

/// Rounds to nearest, ties to even.
GRIDSTREAM_SHARED std::uint16_t to_bfloat16(float x) {
  const auto bits = same_bits<std::uint32_t>(to_float32(x));
  return static_cast<std::uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/// Rounds to nearest, ties to even.
GRIDSTREAM_SHARED std::uint16_t to_float16(float x) {
  const auto bits = same_bits<std::uint32_t>(to_float32(x));
  const std::uint32_t size = bits & 0x7fffffff;
  // Adding 0.5 leaves a small value's last ten bits as the float16 subnormal, rounded by the addition itself.
  const std::uint32_t subnormal = same_bits<std::uint32_t>(same_bits<float>(size) + 0.5F) - 0x3f000000;
  const std::uint32_t normal = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
  const std::uint32_t finite = size < 0x38800000 ? subnormal : normal;
  const std::uint32_t beyond = size > 0x7f800000 ? 0x7e00 : 0x7c00;
  return static_cast<std::uint16_t>((size >= 0x47800000 ? beyond : finite) | (bits >> 16 & 0x8000));
}

}  // namespace gridstream
