// Highway compiles this file once for each instruction set and picks one at run time.

#include "gpu/cpu/summary.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/simd_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gpu/cpu/summary.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gridstream::HWY_NAMESPACE {
namespace {

/// Keeps a fixed number of separate sums, so that it vectorises and yet rounds alike on every CPU.
Summary summarise(const float* cells, Index count) {
  constexpr Index kLanes = 16;
  constexpr float kLargest = std::numeric_limits<float>::max();
  const auto for_each = [&](auto add) HWY_ATTR {
    Index i = 0;
    for (; i + kLanes <= count; i += kLanes) {
#pragma GCC unroll 1
      for (Index lane = 0; lane < kLanes; ++lane)
        add(lane, cells[i + lane], __builtin_fabsf(cells[i + lane]) <= kLargest);
    }
    for (; i < count; ++i) add(i % kLanes, cells[i], __builtin_fabsf(cells[i]) <= kLargest);
  };
  std::array<double, kLanes> sums{};
  std::array<double, kLanes> squares{};
  std::array<std::int32_t, kLanes> counts{};
  std::array<float, kLanes> lows;
  std::array<float, kLanes> highs;
  lows.fill(kLargest);
  highs.fill(-kLargest);
  for_each([&](Index lane, float x, bool finite) HWY_ATTR {
    sums[lane] += finite ? x : 0.0F;
    counts[lane] += finite ? 1 : 0;
    const float low = finite ? x : kLargest;
    const float high = finite ? x : -kLargest;
    lows[lane] = low < lows[lane] ? low : lows[lane];
    highs[lane] = high > highs[lane] ? high : highs[lane];
  });
  Summary summary{.min = *std::min_element(lows.begin(), lows.end()),
                  .max = *std::max_element(highs.begin(), highs.end())};
  for (Index lane = 0; lane < kLanes; ++lane) {
    summary.count += counts[lane];
    summary.sum += sums[lane];
  }
  if (summary.count == 0) return {};
  const double mean = summary.sum / static_cast<double>(summary.count);
  for_each([&](Index lane, float x, bool finite) HWY_ATTR {
    const double deviation = x - mean;
    squares[lane] += finite ? deviation * deviation : 0.0;
  });
  for (const double lane : squares) summary.squares += lane;
  return summary;
}

}  // namespace
}  // namespace gridstream::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridstream {

HWY_EXPORT(summarise);

Summary summarise(std::span<const float> cells) {
  return HWY_DYNAMIC_DISPATCH(summarise)(cells.data(), std::ssize(cells));
}

}  // namespace gridstream
#endif
