#include "loader/fields/channels/sums.hpp"

#include <fmt/format.h>

#include "config/spans.hpp"
#include "core/values/dates.hpp"
#include "readers/catalogue/time/matching.hpp"
#include "readers/catalogue/time/periods.hpp"
#include "readers/catalogue/time/variable_spans.hpp"

namespace gridstream {
namespace {

/// Walks back through a variable's own steps, to those whose spans end at given times.
class SpanWalk {
 public:
  SpanWalk(const Variable& variable, Index own_step)
      : spans_(*variable.spans),
        own_(*variable.own),
        track_(own_.track_of(own_step)),
        step_(own_step),
        last_step_(own_step) {}

  [[nodiscard]] Index step() const { return step_; }
  [[nodiscard]] Range span() const { return span_of(step_); }
  [[nodiscard]] Time first_end() const { return span_of(track_.steps.begin).end; }

  /// To the step whose span ends at `time` and has some length. False if there is none.
  bool go_to(Time time, Index slack) {
    const auto ends_by_then = [&](Index step) { return span_of(step).end <= time + slack; };
    if (!ends_by_then(step_)) {
      const bool is_next = step_ > track_.steps.begin && ends_by_then(step_ - 1);
      step_ = is_next ? step_ - 1
                      : std::max(first_failing({track_.steps.begin, step_}, ends_by_then) - 1, track_.steps.begin);
    }
    if (std::abs(span().end - time) <= slack && span().size() > 0) return true;
    return time == track_.run && enter_run_before();
  }

  /// Whether the run of the step at hand, which ends at `time`, goes on past that. A later run began there.
  [[nodiscard]] bool is_in_overlap(Time time, Index slack) const {
    const bool has_run_totals = !has_one_length(spans_) && own_.track(0).run == kNoTime;
    return has_run_totals && step_ < last_step_ && span_of(step_ + 1).begin < time - slack;
  }

 private:
  /// Bounds may miss the true ends of a month a little.
  [[nodiscard]] Range span_of(Index step) const {
    if (!own_.covers_period || own_.period < Period::month || spans_.length(step) <= 0) return spans_.of(own_, step);
    return period_around(own_.time_within(own_.times[step]), own_.period, own_.calendar);
  }

  /// Only where that ends just as this one begins.
  bool enter_run_before() {
    if (track_.steps.begin == 0) return false;
    const Track before = own_.track_of(track_.steps.begin - 1);
    const Range last = span_of(before.steps.end - 1);
    if (before.member != track_.member || last.end != track_.run || last.size() <= 0) return false;
    track_ = before;
    step_ = before.steps.end - 1;
    return true;
  }

  const Spans& spans_;
  const Timeline& own_;
  Track track_;
  Index step_;
  Index last_step_;
};

Shortfall terms_by_spans(const Variable& variable, const Sum& sum, Index own_step, FunctionRef<void(Term)> visit) {
  const Timeline& own = *variable.own;
  SpanWalk walk{variable, own_step};
  const Time stop = walk.span().end;
  const Time start = sum.months > 0 ? add_months(stop, -sum.months, own.calendar).value_or(stop) : stop - sum.length;
  if (start == stop) return Shortfall::before_data;
  const Index slack = clock_slack(own.cadence > 0 ? std::min(own.cadence, stop - start) : stop - start);
  // The terms so far cover the sum's span but for the time from `begin` to `end`. If `end` is the earlier, they cover
  // that too much. The step that ends at the later of the two moves it back.
  for (Time end = stop, begin = start; std::abs(end - begin) > slack;) {
    const bool adds = end > begin;
    Time& later = adds ? end : begin;
    if (later < start - slack || !walk.go_to(later, slack) || (adds && walk.is_in_overlap(later, slack)))
      return start < walk.first_end() ? Shortfall::before_data : Shortfall::no_steps;
    const Range span = walk.span();
    const double share = ratio(span.size(), stop - start) * static_cast<double>(sum.divisor());
    const double weight = sum.kind == Sum::Kind::mean ? share : 1;
    visit({walk.step(), adds ? weight : -weight});
    later = span.begin;
  }
  return Shortfall::none;
}

void terms_of_blend(const Variable& variable, Index own_step, Time time, FunctionRef<void(Term)> visit) {
  const Time earlier = centre_of(variable, own_step);
  if (time == earlier) return visit({own_step});
  const double share = ratio(time - earlier, centre_of(variable, own_step + 1) - earlier);
  if (variable.description->is_class) return visit({share > 0.5 ? own_step + 1 : own_step});
  visit({own_step, 1 - share});
  visit({own_step + 1, share});
}

/// What stands at a lead of 0 covers no time of the run.
bool begins_in_track(const Timeline& own, Range steps) {
  const Track track = own.track_of(steps.end - 1);
  return steps.begin >= track.steps.begin && own.times[steps.begin] != track.run;
}

/// The terms as the variable's own steps.
Shortfall own_terms(const Series& series, const Variable& variable, const Sum& sum, Index step,
                    FunctionRef<void(Term)> visit) {
  if (const auto steps = even_terms(variable, sum, step)) {
    for (Index term = steps->begin; term < steps->end; ++term) visit({term});
    return Shortfall::none;
  }
  const Index last = variable.own_step(step);
  if (sum.kind == Sum::Kind::blend) {
    // A month is served by that month, wherever the two are stamped.
    const bool is_paired = pair_by_period(series.timeline, *variable.own);
    terms_of_blend(variable, last, is_paired ? centre_of(variable, last) : series.timeline.times[step], visit);
    return Shortfall::none;
  }
  if (sum.length > 0 || sum.months > 0) return terms_by_spans(variable, sum, last, visit);
  return begins_in_track(*variable.own, {last + 1 - sum.even_steps, last + 1}) ? Shortfall::no_steps
                                                                               : Shortfall::before_data;
}

}  // namespace

std::optional<Range> even_terms(const Variable& variable, const Sum& sum, Index step) {
  if (sum.even_steps == 0) return std::nullopt;
  const Index last = variable.own_step(step);
  const Range steps{last + 1 - sum.even_steps, last + 1};
  if (!sum.spacing) return steps;
  if (!begins_in_track(*variable.own, steps) || !sum.spacing->is_even_between(steps.begin, last)) return std::nullopt;
  // A step that comes early has another beside it within the sum's span.
  if (Spacing::comes_early(*variable.own, steps.begin)) return std::nullopt;
  return steps;
}

Shortfall for_each_term(const Series& series, const Variable& variable, const Sum& sum, Index step,
                        FunctionRef<void(Term)> visit) {
  if (variable.has_tips) {
    // These go first and cancel exactly, so that a large total costs the rest no precision.
    own_terms(series, variable, sum, step, [&](Term term) {
      visit(
          {term.step + variable.first_own_step + Variable::kTipsStep, term.factor * variable.description->bucket.size});
    });
  }
  return own_terms(series, variable, sum, step, [&](Term term) {
    visit({term.step + variable.first_own_step, term.factor});
  });
}

std::vector<Range> steps_behind(const Series& series, const Variable& variable, const std::optional<Sum>& sum,
                                const std::vector<Range>& steps) {
  if (!sum || (!variable.own_steps && !variable.has_tips)) return steps;
  std::vector<Range> behind;
  for (const Range stretch : steps) {
    Range reach{kHuge, 0};
    for (Index step = stretch.begin; step < stretch.end; ++step) {
      if (const auto terms = reach_of_terms(series, variable, *sum, step))
        reach = {std::min(reach.begin, terms->begin), std::max(reach.end, terms->end)};
    }
    if (reach.size() <= 0) continue;
    behind.push_back(reach);
    if (variable.has_tips) behind.push_back({reach.begin + Variable::kTipsStep, reach.end + Variable::kTipsStep});
  }
  return behind;
}

std::string describe_use_of_spans(const Variable& variable, const Sum& sum) {
  if (variable.has_tips) return "with its bucket";
  if (sum.even_steps > 0 || !variable.spans || (variable.spans->source == Spans::Source::windows && sum.months == 0))
    return {};
  const std::string months = sum.months > 0 ? fmt::format(" over {} months", sum.months) : "";
  return (variable.spans->rule ? format_span(*variable.spans->rule) : "by its bounds") + months;
}

std::optional<Range> reach_of_terms(const Series& series, const Variable& variable, const Sum& sum, Index step) {
  if (const auto steps = even_terms(variable, sum, step))
    return Range{variable.first_own_step + steps->begin, variable.first_own_step + steps->end};
  Range reach{kHuge, 0};
  const auto widen = [&](Term term) {
    if (!term.counts_tips()) reach = {std::min(reach.begin, term.step), std::max(reach.end, term.step + 1)};
  };
  if (for_each_term(series, variable, sum, step, widen) != Shortfall::none) return std::nullopt;
  return reach;
}

}  // namespace gridstream
