#include "readers/catalogue/time/spacing.hpp"

#include <algorithm>
#include <cmath>

#include "core/dates.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

constexpr Index kShortestMonth = 28 * kDay;
constexpr Index kMeanMonth = 2'629'746 * kSecond;
constexpr Index kMonthsPerYear = 12;

/// How far a distance may be from the usual one. Thirds and halves of months differ the most: 8 to 11 days, 13 to 16.
Index slack_of(const Timeline& timeline) {
  return timeline.cadence >= 10 * kDay ? timeline.cadence / 5 : timeline.cadence / 10;
}

Index excess_before(const Timeline& timeline, Index step) {
  return timeline.times[step] - timeline.times[step - 1] - timeline.cadence;
}

}  // namespace

Spacing::Spacing(const Timeline& timeline) {
  const Index slack = slack_of(timeline);
  bool lengths_differ = false;
  Index track = 0;
  for (Index step = 1; step < timeline.steps(); ++step) {
    const Index excess = excess_before(timeline, step);
    const bool begins_track = timeline.track(track).steps.end == step;
    if (begins_track) ++track;
    if (std::abs(excess) <= slack && !begins_track) {
      lengths_differ = lengths_differ || excess != 0;
    } else if (!uneven_.empty() && uneven_.back().end == step) {
      ++uneven_.back().end;
    } else {
      uneven_.push_back({step, step + 1});
    }
  }
  if (lengths_differ && timeline.has_dates() && timeline.cadence >= kShortestMonth)
    months_ = std::llround(ratio(timeline.cadence, kMeanMonth));
}

bool Spacing::is_even_between(Index a, Index b) const {
  if (a == b) return true;
  const Range followers{std::min(a, b) + 1, std::max(a, b) + 1};
  const auto next =
      std::partition_point(uneven_.begin(), uneven_.end(), [&](Range range) { return range.end <= followers.begin; });
  return next == uneven_.end() || !next->overlaps(followers);
}

bool Spacing::comes_early(const Timeline& timeline, Index step) {
  return step > timeline.track_of(step).steps.begin && excess_before(timeline, step) < -slack_of(timeline);
}

std::string format_spacing(const Timeline& timeline) {
  const Index months = Spacing{timeline}.months();
  if (months == 0) return format_duration(timeline.cadence);
  return months % kMonthsPerYear == 0 ? count_of(months / kMonthsPerYear, "year") : count_of(months, "month");
}

}  // namespace gridstream
