#include "readers/catalogue/time/spacing.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/catalogue/time/timeline.hpp"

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
  Index next = 1;  // Steps from here up to the next even ones are uneven, or begin a track.
  for_each_distance(timeline.times, timeline.tracks, [&](Index distance, Range followers) {
    if (followers.size() <= 0 || std::abs(distance - timeline.cadence) > slack) return;
    lengths_differ = lengths_differ || distance != timeline.cadence;
    if (followers.begin > next) uneven_.push_back({next, followers.begin});
    next = followers.end;
  });
  if (next < timeline.steps()) uneven_.push_back({next, timeline.steps()});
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
