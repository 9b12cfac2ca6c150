#pragma once

#include <cstdint>
#include <limits>
#include <span>

namespace gridstream {

/// Every count, position and size. Signed, so that differences and backward steps need no care.
using Index = std::int64_t;

inline constexpr Index kKiB = 1024;
inline constexpr Index kMiB = kKiB * kKiB;
inline constexpr Index kGiB = kKiB * kMiB;

/// Where sizes saturate: past every limit, yet far enough from overflow that a few may be added.
inline constexpr Index kHuge = Index{1} << 58;

/// The half-open interval [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] constexpr Index size() const { return end - begin; }
  [[nodiscard]] constexpr bool contains(Index value) const { return begin <= value && value < end; }
  [[nodiscard]] constexpr bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
  friend bool operator==(const Range&, const Range&) = default;
};

// The divisor is positive in all of these.
constexpr Index floor_div(Index value, Index divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }
constexpr Index ceil_div(Index value, Index divisor) { return value / divisor + (value % divisor > 0 ? 1 : 0); }
constexpr Index floor_mod(Index value, Index divisor) { return value % divisor + (value % divisor < 0 ? divisor : 0); }
constexpr Index round_up(Index value, Index multiple) { return ceil_div(value, multiple) * multiple; }

/// floor((a * b + c) / divisor) for values that are not negative, without overflow on the way.
constexpr Index mul_add_div(Index a, Index b, Index c, Index divisor) {
  return static_cast<Index>((static_cast<__int128_t>(a) * b + c) / divisor);
}

/// Sizes that come from files and users saturate at kHuge, so that a limit check afterwards is sound.
constexpr Index saturating_mul(Index a, Index b) {
  Index result = 0;
  return __builtin_mul_overflow(a, b, &result) || result > kHuge ? kHuge : result;
}

constexpr Index saturating_add(Index a, Index b) { return a + b > kHuge ? kHuge : a + b; }

constexpr Index product(std::span<const Index> factors) {
  Index result = 1;
  for (const Index factor : factors) result = saturating_mul(result, factor);
  return result;
}

constexpr Index product(std::initializer_list<Index> factors) {
  return product(std::span<const Index>{factors.begin(), factors.size()});
}

constexpr double ratio(Index numerator, Index denominator) {
  return static_cast<double>(numerator) / static_cast<double>(denominator);
}

}  // namespace gridstream
