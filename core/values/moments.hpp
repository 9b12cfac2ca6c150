#pragma once

#include <algorithm>
#include <limits>

#include "core/numbers.hpp"

// Summaries of cells. Caches and saved statistics hold them as they are, so their members must stay.

namespace gridstream {

/// A weighted mean and variance, merged from parts in a way that loses no precision to a large mean.
struct Moments {
  Index count = 0;
  double weight = 0;
  /// The weighted sum, and what rounding has taken from it. So the order of merging does not move the mean.
  double sum = 0;
  double lost = 0;
  double squares = 0;  ///< Of deviations from the mean.
  float min = std::numeric_limits<float>::infinity();
  float max = -std::numeric_limits<float>::infinity();

  [[nodiscard]] double mean() const { return (sum + lost) / weight; }

  void add(const Moments& other) {
    if (other.count == 0) return;
    const double shift = count == 0 ? 0 : other.mean() - mean();
    squares += other.squares + shift * shift * weight * (other.weight / (weight + other.weight));
    const double total = sum + other.sum;
    const double taken = total - sum;
    lost += other.lost + ((sum - (total - taken)) + (other.sum - taken));
    sum = total;
    weight += other.weight;
    count += other.count;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
  }
};

/// Of one square of cells: how many are missing, and the sum of the others.
struct Score {
  float missing = 0;
  float intensity = 0;
};

}  // namespace gridstream
