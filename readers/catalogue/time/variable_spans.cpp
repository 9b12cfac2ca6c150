#include "readers/catalogue/time/variable_spans.hpp"

#include <map>

#include "config/spans.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/catalogue/time/periods.hpp"
#include "readers/formats/zarr/store.hpp"

namespace gridstream {
namespace {

/// A total since a run's start has another length at each step.
constexpr std::size_t kMostLengthsKept = 48;

/// Stands for the start of a run that the files do not date: so long before that no sum reaches it.
constexpr Index kLongBefore = kDay * 365 * 10'000;

bool is_constant(const StridedList& list) { return list.stretches().size() == 1 && list.front() == list.back(); }

/// The span of so many calendar months that a stamp begins, ends, or lies in the middle of.
Range months_at(Time stamp, const StatedSpan& rule, Calendar calendar) {
  const auto shifted = [&](Time time, Index months) { return add_months(time, months, calendar).value_or(time); };
  const Period period = rule.months % 12 == 0 ? Period::year : Period::month;
  if (rule.stamp == StatedSpan::Stamp::begin) return {stamp, shifted(stamp, rule.months)};
  if (rule.stamp == StatedSpan::Stamp::end) {
    // The last day of a month stands for its end.
    const Time next = period_around(stamp, Period::month, calendar).end;
    const Time end = next - stamp <= kDay ? next : stamp;
    return {shifted(end, -rule.months), end};
  }
  const Index whole_periods = period == Period::year ? rule.months / 12 : rule.months;
  const Time begin =
      shifted(period_around(stamp, period, calendar).begin, -whole_periods / 2 * (rule.months / whole_periods));
  return {begin, shifted(begin, rule.months)};
}

class SpanFinder {
 public:
  SpanFinder(const Variable& variable, const std::vector<Occurrence>& occurrences, const StatedSpan* stated)
      : variable_(variable), own_(*variable.own), occurrences_(occurrences), stated_(stated) {}

  std::optional<Spans> find() {
    const std::vector<Run>& runs = variable_.runs;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const Range steps{runs[i].first_step, i + 1 < runs.size() ? runs[i + 1].first_step : own_.steps()};
      if (add_steps(runs[i], steps)) continue;
      require_no_stamps_at_ends(occurrences_[runs[i].segment]);
      return std::nullopt;
    }
    list_lengths();
    if (spans_.lengths.empty() || (spans_.source == Spans::Source::windows && *spans_.lengths.rbegin() == 0 &&
                                   variable_.statistic != Statistic::sum)) {
      return std::nullopt;
    }
    spans_.before.shrink_to_fit();
    spans_.after.shrink_to_fit();
    return std::move(spans_);
  }

 private:
  /// Without the bounds that other files have, their days or months would pass for the next ones.
  void require_no_stamps_at_ends(const Occurrence& without) const {
    for (const Occurrence& with : occurrences_) {
      const StepSpans& bounds = with.stored.time->spans;
      if (bounds.empty() || !is_over_a_span(with.stored.description->statistic)) continue;
      const Index length = bounds.before.back();
      if (bounds.after.back() != 0 || length < kDay || !with.stored.description->lead_dimension.empty()) continue;
      fail(ErrorCode::invalid_job,
           R"({} has bounds, which end at its times, and {} has none; if its steps are alike, give "{}" here)",
           with.file->shown, without.file->shown,
           months_in(length) > 0 ? fmt::format("{}month", months_in(length)) : format_duration(length));
    }
  }

  bool add_steps(const Run& run, Range steps) {
    const Occurrence& occurrence = occurrences_[run.segment];
    const Description& description = *occurrence.stored.description;
    const StepSpans& bounds = occurrence.stored.time->spans;
    const bool has_bounds = !bounds.empty() && description.lead_dimension.empty();
    const bool bounds_say_what = has_bounds && is_over_a_span(description.statistic);
    // The bounds of a cache are what its rule gave the sources, whose runs it may not know.
    const bool is_cached = has_bounds && !description.span_rule.empty() && zarr::is_cache(*occurrence.file);
    if (stated_ != nullptr) {
      const bool bounds_tell_start =
          stated_->since == kSinceStart && bounds_say_what && run_start(run, steps.begin) == kNoTime;
      if (!bounds_tell_start && !(is_cached && format_span(*stated_) == description.span_rule))
        return add_by_rule(*stated_, Spans::Source::job, run, steps);
    }
    if (is_cached) spans_.rule = rule_of(description);
    if (!description.span_rule.empty() && !bounds_say_what && !is_cached)
      return add_by_rule(rule_of(description), Spans::Source::producer, run, steps);
    if (has_bounds) {
      const Range part{run.first_index, run.first_index + steps.size()};
      if (part.end > bounds.before.size()) return false;
      append_part(spans_.before, bounds.before, part);
      append_part(spans_.after, bounds.after, part);
      spans_.source = std::max(spans_.source, Spans::Source::bounds);
      return true;
    }
    if (!occurrence.stored.maps || description.statistic == Statistic::instant) return false;
    for (Index step = steps.begin; step < steps.end; ++step) spans_.push_back(window_at(step), 0);
    return true;
  }

  const StatedSpan& rule_of(const Description& description) {
    const auto [known, is_new] = rules_.try_emplace(description.span_rule);
    if (is_new) known->second = parse_span(description.span_rule);
    return known->second;
  }

  [[nodiscard]] Index window_at(Index step) const {
    const Variable::Location at = variable_.locate_own(step);
    const Source& source = at.segment->source;
    Index window = Spans::kNoMap;
    for (Index channel = 0; channel < variable_.channels.size(); ++channel) {
      const StoredMap& stored = source.maps->maps[source.layout->chunk_number(at.position(channel))];
      if (stored.is_absent()) continue;
      if (window != Spans::kNoMap && window != stored.window_seconds * kSecond) return Spans::kChannelsDiffer;
      window = stored.window_seconds * kSecond;
    }
    return window;
  }

  /// kNoTime if the files do not say.
  [[nodiscard]] Time run_start(const Run& run, Index step) const {
    if (const Time start = own_.track_of(step).run; start != kNoTime) return start;
    const StridedList& starts = occurrences_[run.segment].stored.time->run_starts;
    const Index index = run.first_index + step - run.first_step;
    return index < starts.size() ? starts[index] : kNoTime;
  }

  /// Analyses and observations are often filed as runs that each have only their start.
  bool has_forecasts() {
    if (!has_forecasts_) {
      has_forecasts_ = own_.track(0).run != kNoTime ||
                       std::any_of(occurrences_.begin(), occurrences_.end(), [](const Occurrence& occurrence) {
                         const TimeAxis& axis = *occurrence.stored.time;
                         return !axis.run_starts.empty() && axis.run_starts != axis.times;
                       });
    }
    return *has_forecasts_;
  }

  bool add_by_rule(const StatedSpan& rule, Spans::Source source, const Run& run, Range steps) {
    if (source >= spans_.source) {
      spans_.source = source;
      spans_.rule = rule;
    }
    const bool is_fixed = rule.kind == StatedSpan::Kind::length && rule.months == 0;
    if (is_fixed && !has_forecasts()) {
      const Range around = span_at(0, kNoTime, rule);
      spans_.before.append({.count = steps.size(), .first = -around.begin});
      spans_.after.append({.count = steps.size(), .first = around.end});
      return true;
    }
    time_of_day_ = parse_time_of_day(rule.since);
    for (Index step = steps.begin; step < steps.end; ++step) {
      const Time stamp = own_.times[step];
      const Time start = has_forecasts() || rule.since == kSinceStart ? run_start(run, step) : kNoTime;
      Range span = span_at(stamp, start, rule);
      // A model empties such a sum at each multiple of its length, so a step in between covers only the time since.
      if (is_fixed && source == Spans::Source::producer && span.end == stamp && start != kNoTime && start < stamp)
        span.begin = start + (stamp - start - 1) / rule.length.count() * rule.length.count();
      // No span begins before its run.
      spans_.push_back(stamp - std::min(std::max(span.begin, start), stamp), span.end - stamp);
    }
    return true;
  }

  [[nodiscard]] Range span_at(Time stamp, Time start, const StatedSpan& rule) const {
    if (rule.kind == StatedSpan::Kind::since) return {counted_from(stamp, start, rule), stamp};
    if (rule.months > 0) return months_at(stamp, rule, own_.calendar);
    const Index length = rule.length.count();
    if (rule.stamp == StatedSpan::Stamp::end) return {stamp - length, stamp};
    const Time begin = rule.stamp == StatedSpan::Stamp::begin ? stamp : stamp - length / 2;
    return {begin, begin + length};
  }

  [[nodiscard]] Time counted_from(Time stamp, Time start, const StatedSpan& rule) const {
    if (time_of_day_) return floor_div(stamp - *time_of_day_ - 1, kDay) * kDay + *time_of_day_;
    if (rule.since != kSinceStart) {
      const auto time = to_time(parse_date(rule.since).value(), own_.calendar);
      if (time && *time <= stamp) return *time;
      fail(ErrorCode::invalid_job, "{} is no time before the step at {}; give the start of the run", rule.since,
           format_time(stamp, own_.calendar));
    }
    if (start != kNoTime) return start;
    if (std::ssize(occurrences_) <= own_.track_count()) return own_.times.front() - kLongBefore;
    fail(
        ErrorCode::invalid_job,
        R"({} and the other files do not say when their run began, or whether it is one; give its start, like {{ since = "{}" }})",
        occurrences_[0].file->shown, format_time(own_.times.front(), own_.calendar));
  }

  void list_lengths() {
    const bool is_even = is_constant(spans_.before) && is_constant(spans_.after);
    for (Index step = 0; step < (is_even ? 1 : own_.steps()); ++step) {
      const Index length = spans_.length(step);
      if (length != Spans::kNoMap) spans_.lengths.insert(length);
      // The longest stays, so that the list shows whether they differ.
      if (spans_.lengths.size() > kMostLengthsKept) spans_.lengths.erase(std::prev(spans_.lengths.end(), 2));
    }
  }

  const Variable& variable_;
  const Timeline& own_;
  const std::vector<Occurrence>& occurrences_;
  const StatedSpan* stated_;
  std::map<std::string, StatedSpan> rules_;
  std::optional<bool> has_forecasts_;
  std::optional<Index> time_of_day_;  ///< Of the rule at hand.
  Spans spans_;
};

}  // namespace

std::optional<Spans> find_spans(const Variable& variable, const std::vector<Occurrence>& occurrences,
                                const StatedSpan* stated) {
  if (stated != nullptr && stated->kind == StatedSpan::Kind::as_stored) stated = nullptr;
  if (variable.own->has_dates()) return SpanFinder{variable, occurrences, stated}.find();
  if (stated == nullptr) return std::nullopt;
  fail(ErrorCode::invalid_job, "{} has no dates; write \"as_stored\" to take or add its steps as they are",
       occurrences[0].file->shown);
}

bool stamp_at_ends(Timeline& timeline, Spans& spans) {
  StridedList ends;
  StridedList lengths;
  for (Index number = 0; number < timeline.track_count(); ++number) {
    const Range steps = timeline.track(number).steps;
    for (Index step = steps.begin; step < steps.end; ++step) {
      const Time end = spans.of(timeline, step).end;
      if (step > steps.begin && end <= ends.back()) return false;
      ends.push_back(end);
      lengths.push_back(spans.length(step));
    }
  }
  timeline.times = std::move(ends);
  timeline.gaps.clear();
  find_gaps(timeline);
  spans.before = std::move(lengths);
  spans.after = {};
  spans.after.append({.count = timeline.steps()});
  return true;
}

bool is_one_length(Index a, Index b) {
  if (a < 0 || b < 0) return false;
  return std::abs(a - b) <= clock_slack(std::min(a, b)) || (months_in(a) > 0 && months_in(a) == months_in(b));
}

bool has_known_starts(const Spans& spans) { return *spans.lengths.rbegin() < kLongBefore; }

bool has_one_length(const Spans& spans) { return is_one_length(*spans.lengths.begin(), *spans.lengths.rbegin()); }

std::string list_lengths(const Spans& spans) {
  constexpr std::size_t kMostListed = 6;
  if (spans.rule && spans.rule->kind == StatedSpan::Kind::since)
    return "all the time since " + (spans.rule->since == kSinceStart ? "the start of the run" : spans.rule->since);
  if (const Index months = months_in(*spans.lengths.begin());
      months > 0 && has_one_length(spans) && spans.lengths.size() > 1)
    return count_of(months, "month");
  std::vector<std::string> texts;
  for (const Index length : spans.lengths) {
    if (length >= 0 && texts.size() < kMostListed) texts.push_back(length == 0 ? "no time" : format_duration(length));
  }
  if (spans.lengths.contains(Spans::kChannelsDiffer)) texts.emplace_back("lengths that differ among its channels");
  return join(texts, ", ") + (spans.lengths.size() > kMostListed ? " and more" : "");
}

}  // namespace gridstream
