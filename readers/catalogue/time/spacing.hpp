#pragma once

#include <string>
#include <vector>

#include "readers/catalogue/series.hpp"

namespace gridstream {

/// Where the steps of a timeline keep their usual distance, so that a number of steps means one length of time.
/// Months and jittering clocks count as even. A gap does not, nor does a stretch with another cadence, nor the way from
/// one track to the next.
class Spacing {
 public:
  Spacing() = default;
  explicit Spacing(const Timeline& timeline);

  /// Whether each step from `a` to `b`, in either order, is the usual distance from the next.
  [[nodiscard]] bool is_even_between(Index a, Index b) const;

  /// Whether a step comes sooner after the one before it than is usual.
  [[nodiscard]] static bool comes_early(const Timeline& timeline, Index step);

  /// If steps are calendar months of unequal lengths apart, how many. Else 0.
  [[nodiscard]] Index months() const { return months_; }

  [[nodiscard]] Index size_bytes() const { return static_cast<Index>(uneven_.capacity() * sizeof(Range)); }

 private:
  std::vector<Range> uneven_;  ///< The steps at an unusual distance from the one before.
  Index months_ = 0;
};

/// "6h", or "1 month" where no duration would be true.
std::string format_spacing(const Timeline& timeline);

}  // namespace gridstream
