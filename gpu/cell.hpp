#pragma once

#include <cmath>
#include <type_traits>

#include "core/numbers.hpp"
#include "core/values/packing.hpp"

// The arithmetic of one cell, compiled for both the CPU and the GPU. It uses only operations that IEEE 754 defines
// exactly, the square root among them, so that the two agree in every bit.

namespace gridstream {

/// One transform, for one channel.
struct Op {
  enum class Kind : std::int32_t {
    affine,  ///< (x - a) * b
    clip,    ///< Into [a, b].
    fill,    ///< a, where x is missing.
    log1p,
    anomaly,  ///< x - the cell's baseline.
    none,     ///< Stands for a transform that is for other channels.
    log,      ///< ln(x + a)
    sqrt,
    power,       ///< x to the power of a.
    difference,  ///< x - the cell's value in the reference plane, after the ops before this one.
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

/// A place along one axis: `share` of the way from one cell to the next.
struct Between {
  Index cell;
  float share;
};

GRIDSTREAM_SHARED Between between_cells(std::uint32_t position, int fraction_bits) {
  const std::uint32_t one = 1U << fraction_bits;
  const auto unit = same_bits<float>(static_cast<std::uint32_t>(127 - fraction_bits) << 23);  // 1 / one
  return {position >> fraction_bits, static_cast<float>(position & (one - 1)) * unit};
}

/// Bilinear, from a plane whose cells `load` gives. A cell without weight is not loaded, so it may be missing or lie
/// past the plane. Any other missing one makes the result missing, as does a row of -1.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Load>
GRIDSTREAM_SHARED float interpolate(Load load, Index columns, Between y, Between x) {
  if (y.cell < 0) return missing_cell();
  const Index first = y.cell * columns + x.cell;
  float above = load(first);
  if (x.share != 0) above += x.share * (load(first + 1) - above);
  if (y.share == 0) return above;
  float below = load(first + columns);
  if (x.share != 0) below += x.share * (load(first + columns + 1) - below);
  return above + y.share * (below - above);
}

GRIDSTREAM_SHARED float infinite_cell() { return same_bits<float>(0x7f800000U); }

inline constexpr double kLnOf2 = 0.6931471805599453;

/// The natural logarithm of a positive, finite and normal number, to about 11 digits.
GRIDSTREAM_SHARED double logarithm_of(double x) {
  constexpr std::uint64_t kSqrtHalf = 0x3fe6a09e667f3bcd;
  constexpr std::uint64_t kOne = 0x3ff0000000000000;
  constexpr std::uint64_t kTwoTo52 = 0x4330000000000000;
  // x = 2^exponent * m, with m in [sqrt(1/2), sqrt(2)). Then log(m) = 2 atanh(s), whose series is short.
  const std::uint64_t shifted = same_bits<std::uint64_t>(x) + (kOne - kSqrtHalf);
  const double exponent = same_bits<double>(kTwoTo52 | shifted >> 52) - (0x1p52 + 1023);
  const auto m = same_bits<double>((shifted & 0x000fffffffffffff) + kSqrtHalf);
  const double s = (m - 1) / (m + 1);
  const double z = s * s;
  const double series = 2 + z * (2. / 3 + z * (2. / 5 + z * (2. / 7 + z * (2. / 9 + z * (2. / 11 + z * (2. / 13))))));
  return exponent * kLnOf2 + s * series;
}

/// e to the power of x, to about 11 digits, for results in the range of float. Others round to 0 or infinity there.
GRIDSTREAM_SHARED double exponential_of(double x) {
  constexpr double kPastFloat = 200;
  constexpr double kRounder =
      0x1.8p52 + 1023;  // Adding it leaves a whole number, biased as an exponent, in the low bits.
  const double raised = x < -kPastFloat ? -kPastFloat : x;
  const double bounded = raised > kPastFloat ? kPastFloat : raised;
  // x = k ln 2 + r, with r so small that its Taylor series is short.
  const double k = bounded * (1 / kLnOf2) + kRounder;
  const double r = bounded - (k - kRounder) * kLnOf2;
  const double tail = 1. / 120 + r * (1. / 720 + r * (1. / 5040 + r * (1. / 40320 + r * (1. / 362880))));
  const double series = 1 + r * (1 + r * (1. / 2 + r * (1. / 6 + r * (1. / 24 + r * tail))));
  return series * same_bits<double>(same_bits<std::uint64_t>(k) << 52);
}

GRIDSTREAM_SHARED float log1p_cell(float x) {
  const auto logarithm = static_cast<float>(logarithm_of(1.0 + x));
  const bool is_own_logarithm = ((x > -0x1p-26F) & (x < 0x1p-26F)) | (x == infinite_cell());
  const float outside = x == -1 ? -infinite_cell() : missing_cell();
  const float inside = is_own_logarithm ? x : logarithm;
  return x > -1 ? inside : outside;
}

GRIDSTREAM_SHARED float log_cell(float x, float offset) {
  const auto logarithm = static_cast<float>(logarithm_of(static_cast<double>(x) + offset));
  const float outside = x == -offset ? -infinite_cell() : missing_cell();
  const float inside = x == infinite_cell() ? x : logarithm;
  return x > -offset ? inside : outside;
}

/// What -1 to some power is: 1, -1, or missing. The exponent must fit an int.
GRIDSTREAM_SHARED float power_of_minus_one(float exponent) {
  const auto whole = static_cast<int>(exponent);
  const float sign = whole % 2 == 0 ? 1.0F : -1.0F;
  return static_cast<float>(whole) == exponent ? sign : missing_cell();
}

GRIDSTREAM_SHARED float power_cell(float x, float exponent) {
  const float size = x < 0 ? -x : x;
  const auto ordinary = static_cast<float>(exponential_of(exponent * logarithm_of(size)));
  const float extreme = (size == 0) == (exponent > 0) ? 0 : infinite_cell();
  const bool is_extreme = (size == 0) | (size == infinite_cell());
  const float result = is_extreme ? extreme : ordinary;
  const float sign = x < 0 ? power_of_minus_one(exponent) : 1;
  return is_missing(x) ? x : sign * result;
}

/// `subtrahend` is the cell's baseline for an anomaly, and its reference for a difference.
template <Op::Kind kKind>
GRIDSTREAM_SHARED float apply(const Op& op, float x, float subtrahend) {
  if constexpr (kKind == Op::Kind::affine) {
    return (x - op.a) * op.b;
  } else if constexpr (kKind == Op::Kind::clip) {
    const float raised = x < op.a ? op.a : x;
    return raised > op.b ? op.b : raised;
  } else if constexpr (kKind == Op::Kind::fill) {
    return is_missing(x) ? op.a : x;
  } else if constexpr (kKind == Op::Kind::log1p) {
    return log1p_cell(x);
  } else if constexpr (kKind == Op::Kind::log) {
    return log_cell(x, op.a);
  } else if constexpr (kKind == Op::Kind::sqrt) {
    return sqrtf(x);
  } else if constexpr (kKind == Op::Kind::power) {
    return power_cell(x, op.a);
  } else if constexpr (kKind == Op::Kind::anomaly || kKind == Op::Kind::difference) {
    return x - subtrahend;
  } else {
    return x;
  }
}

template <Op::Kind kKind>
using OpKind = std::integral_constant<Op::Kind, kKind>;

/// Calls `visitor` with the kind as a type, so that the choice is made once for many cells.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Visitor>
GRIDSTREAM_SHARED auto visit_kind(Op::Kind kind, Visitor&& visitor) {
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type
  switch (kind) {
    case Op::Kind::affine: return visitor(OpKind<Op::Kind::affine>{});
    case Op::Kind::clip: return visitor(OpKind<Op::Kind::clip>{});
    case Op::Kind::fill: return visitor(OpKind<Op::Kind::fill>{});
    case Op::Kind::log1p: return visitor(OpKind<Op::Kind::log1p>{});
    case Op::Kind::anomaly: return visitor(OpKind<Op::Kind::anomaly>{});
    case Op::Kind::log: return visitor(OpKind<Op::Kind::log>{});
    case Op::Kind::sqrt: return visitor(OpKind<Op::Kind::sqrt>{});
    case Op::Kind::power: return visitor(OpKind<Op::Kind::power>{});
    case Op::Kind::difference: return visitor(OpKind<Op::Kind::difference>{});
    default: return visitor(OpKind<Op::Kind::none>{});
  }
  // NOLINTEND(bugprone-branch-clone)
}

GRIDSTREAM_SHARED float apply(const Op& op, float x, float subtrahend) {
  return visit_kind(op.kind, [&](auto kind) { return apply<decltype(kind)::value>(op, x, subtrahend); });
}

/// The place of the difference among a channel's ops, or their number.
GRIDSTREAM_SHARED Index difference_place(const Op* ops, Index count) {
  Index place = 0;
  while (place < count && ops[place].kind != Op::Kind::difference) ++place;
  return place;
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
