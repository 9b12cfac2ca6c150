#include "readers/catalogue/time/periods.hpp"

#include <algorithm>
#include <cmath>

#include "core/values/dates.hpp"

namespace gridstream {
namespace {

constexpr Index kYearMonths = 12;

Period period_of_length(Index length) {
  if (std::abs(length - kDay) <= kHour) return Period::day;
  if (months_in(length) == 1) return Period::month;
  return months_in(length) == kYearMonths ? Period::year : Period::none;
}

/// Bounds may miss the true ends a little: some are the stamps of the first and the last day.
bool spans_are_periods(const Timeline& timeline, const Spans& spans, Range steps) {
  for (Index step = steps.begin; step < steps.end; ++step) {
    const Range own = spans.of(timeline, step);
    if (own.size() <= 0) continue;
    const Range period = period_around(own.begin + own.size() / 2, timeline.period, timeline.calendar);
    const Index slack = period.size() / 24;
    if (std::abs(own.begin - period.begin) > slack || std::abs(own.end - period.end) > slack) return false;
    if (!period.contains(timeline.time_within(timeline.times[step]))) return false;
  }
  return true;
}

/// Steps that are 30 days apart wander through the months, and are no monthly series.
bool stamps_keep_their_place(const Timeline& timeline, Range steps) {
  const Index slack = timeline.period == Period::day ? kHour : 3 * kDay;
  const auto place = [&](Index step) {
    return timeline.times[step] - period_around(timeline.times[step], timeline.period, timeline.calendar).begin;
  };
  const Index first = place(steps.begin);
  for (Index step = steps.begin + 1; step < steps.end; ++step) {
    if (std::abs(place(step) - first) > slack) return false;
  }
  return true;
}

}  // namespace

Range period_around(Time time, Period period, Calendar calendar) {
  if (period == Period::day) return {floor_div(time, kDay) * kDay, (floor_div(time, kDay) + 1) * kDay};
  const Date date = to_date(time, calendar);
  const Time begin = to_time({date.year, period == Period::month ? date.month : 1}, calendar).value_or(time);
  return {begin, add_months(begin, period == Period::month ? 1 : kYearMonths, calendar).value_or(time + 1)};
}

std::optional<Time> add_months(Time time, Index months, Calendar calendar) {
  Date date = to_date(time, calendar);
  const Index count = date.year * kYearMonths + date.month - 1 + months;
  date.year = floor_div(count, kYearMonths);
  if (std::abs(date.year) > kMaxYear) return std::nullopt;
  date.month = static_cast<int>(floor_mod(count, kYearMonths)) + 1;
  date.day = std::min(date.day, days_in_month(date.year, date.month, calendar));
  return to_time(date, calendar);
}

Index months_in(Index length) {
  constexpr double kDaysInMonth = 30.4;
  const double days = ratio(length, kDay);
  const double months = std::round(days / kDaysInMonth);
  return months >= 1 && days >= 30 * months - 3 && days <= 30.5 * months + 1 ? static_cast<Index>(months) : 0;
}

void find_period(Timeline& timeline, const Variable& variable, const Spans* spans) {
  const Statistic statistic = variable.statistic;
  if (!timeline.has_dates()) return;
  const Range steps = timeline.track(0).steps;
  const Index last = steps.end - 1;
  timeline.period = period_of_length(spans != nullptr ? spans->length(last) : timeline.cadence);
  if (timeline.period == Period::none) return;
  const Time stamp = timeline.times[last];
  timeline.is_stamped_at_end = spans != nullptr && spans->after[last] == 0 &&
                               period_around(stamp, timeline.period, timeline.calendar).begin == stamp;
  if (!(spans != nullptr ? spans_are_periods(timeline, *spans, steps) : stamps_keep_their_place(timeline, steps))) {
    timeline.period = Period::none;
    timeline.is_stamped_at_end = false;
    return;
  }
  // Daily steps of which nothing is said are often snapshots, or one hour's sum. Monthly and yearly ones hardly ever
  // are.
  const bool is_said = spans != nullptr ? is_over_a_span(statistic) || spans->rule
                                        : is_over_a_span(statistic) && variable.description->has_cell_method;
  timeline.covers_period = is_said || (timeline.period != Period::day && statistic != Statistic::instant);
}

bool pair_by_period(const Timeline& a, const Timeline& b) {
  return a.covers_period && b.covers_period && a.period == b.period;
}

std::optional<Index> step_of_period(const Timeline& timeline, const Track& track, Time time) {
  const Range period = period_around(time, timeline.period, timeline.calendar);
  const Index step = timeline.step_from(period.begin + (timeline.is_stamped_at_end ? 1 : 0), track);
  if (step == track.steps.end || !period.contains(timeline.time_within(timeline.times[step]))) return std::nullopt;
  return step;
}

}  // namespace gridstream
