#include "readers/catalogue/time/matching.hpp"

#include <map>
#include <tuple>

#include "config/spans.hpp"
#include "config/values.hpp"
#include "core/values/dates.hpp"
#include "readers/catalogue/time/periods.hpp"
#include "readers/catalogue/time/timeline.hpp"

namespace gridstream {
namespace {

/// Finds a variable's own step for a time.
class StepFinder {
 public:
  StepFinder(const Variable& variable, const Field& field, Match match)
      : variable_(&variable), own_(variable.own.get()), match_(match), tolerance_(field.tolerance.count()) {
    sums_whole_steps_ = match == Match::exact && is_summed_over_steps(field, variable.name);
    // A sum ends at the very time that it is asked for.
    if (is_summed(field, variable) && (match == Match::linear || match == Match::span)) match_ = Match::exact;
    if (match_ == Match::nearest) tolerance_ = nearest_within(field, *own_);
    if (match_ == Match::exact) tolerance_ = 0;
  }

  /// Finders with equal keys find the same steps.
  [[nodiscard]] auto key() const {
    const bool goes_by_spans = sums_whole_steps_ || (match_ != Match::exact && match_ != Match::nearest);
    return std::tuple{own_, match_, sums_whole_steps_, goes_by_spans ? variable_->spans.get() : nullptr,
                      goes_by_spans ? variable_->statistic : Statistic::unknown};
  }

  /// Whether each step of the timeline is served by the own step of the same number.
  [[nodiscard]] bool has_steps_of(const Timeline& wanted) const {
    const bool goes_by_stamps = match_ == Match::exact || match_ == Match::nearest;
    return goes_by_stamps && wanted.times == own_->times && wanted.tracks == own_->tracks &&
           (!pair_by_period(wanted, *own_) || wanted.is_stamped_at_end == own_->is_stamped_at_end);
  }

  /// Calls `visit` with each step of a track that it serves, and with its own step for that.
  template <class Visit>
  void serve(const Timeline& wanted, const Track& track, Visit visit) const {
    const std::optional<Track> own_track = track_like(track);
    for (Index step = track.steps.begin; own_track && step < track.steps.end; ++step) {
      if (const auto found = find(*own_track, wanted, wanted.times[step])) visit(step, *found);
    }
  }

 private:
  [[nodiscard]] std::optional<Track> track_like(const Track& wanted) const {
    if (own_->tracks.empty()) return own_->track(0);
    const auto is_before = [&](const Track& track) { return track.key() < wanted.key(); };
    const auto found = std::partition_point(own_->tracks.begin(), own_->tracks.end(), is_before);
    if (found == own_->tracks.end() || found->key() != wanted.key()) return std::nullopt;
    return *found;
  }

  [[nodiscard]] std::optional<Index> find(const Track& track, const Timeline& wanted, Time time) const {
    if (match_ == Match::before) return newest_ended(track, time);
    if (match_ == Match::linear) {
      return pair_by_period(wanted, *own_) ? step_of_period(*own_, track, wanted.time_within(time))
                                           : earlier_of_two(track, time);
    }
    if (sums_whole_steps_ && wanted.covers_period && own_->period < wanted.period) {
      const Range period = period_around(wanted.time_within(time), wanted.period, wanted.calendar);
      if (own_->cadence < period.size()) return ending_at(track, period.end);
    }
    if (match_ == Match::span) return holding(track, wanted, time);
    return paired_step(*own_, track, wanted, time, tolerance_);
  }

  [[nodiscard]] Time end_of(Index step) const {
    if (variable_->spans) return variable_->spans->of(*own_, step).end;
    return own_->covers_period ? period_around(own_->times[step], own_->period, own_->calendar).end : own_->times[step];
  }

  [[nodiscard]] std::optional<Index> newest_ended(const Track& track, Time time) const {
    const Index step = first_failing(track.steps, [&](Index one) { return end_of(one) <= time; }) - 1;
    if (step < track.steps.begin || (tolerance_ > 0 && time - end_of(step) > tolerance_)) return std::nullopt;
    return step;
  }

  [[nodiscard]] std::optional<Index> ending_at(const Track& track, Time time) const {
    const Index slack = clock_slack(own_->cadence);
    const std::optional<Index> step = newest_ended(track, time + slack);
    return step && end_of(*step) >= time - slack ? step : std::nullopt;
  }

  [[nodiscard]] std::optional<Index> earlier_of_two(const Track& track, Time time) const {
    const auto centre = [&](Index step) { return centre_of(*variable_, step); };
    const Index step = first_failing(track.steps, [&](Index one) { return centre(one) <= time; }) - 1;
    if (step < track.steps.begin) return std::nullopt;
    if (centre(step) == time) return step;
    if (step + 1 == track.steps.end || std::binary_search(own_->gaps.begin(), own_->gaps.end(), step + 1))
      return std::nullopt;
    if (tolerance_ > 0 && std::max(time - centre(step), centre(step + 1) - time) > tolerance_) return std::nullopt;
    return step;
  }

  /// A time at which two spans meet belongs to the later, as 1 January does to the new year. But an hour's sum that is
  /// stamped at its end serves that very time.
  [[nodiscard]] std::optional<Index> holding(const Track& track, const Timeline& wanted, Time time) const {
    const Time within = wanted.time_within(time);
    if (own_->period != Period::none) return step_of_period(*own_, track, within);
    const Spans* spans = variable_->spans.get();
    if (const auto same = nearest_step(*own_, track, time, 0); same || spans == nullptr) return same;
    const Index step = first_failing(track.steps, [&](Index one) { return end_of(one) <= within; });
    if (step == track.steps.end || !spans->of(*own_, step).contains(within)) return std::nullopt;
    return step;
  }

  const Variable* variable_;
  const Timeline* own_;
  Match match_;
  Index tolerance_;
  bool sums_whole_steps_ = false;  ///< Of its field. Where those are days or months, the sum ends as they do.
};

void keep_served_steps(Timeline& timeline, const StepFinder& finder) {
  if (finder.has_steps_of(timeline)) return;
  StridedList times;
  std::vector<Track> tracks;
  for (Index number = 0; number < timeline.track_count(); ++number) {
    const Track track = timeline.track(number);
    const Index begin = times.size();
    finder.serve(timeline, track, [&](Index step, Index /*own_step*/) { times.push_back(timeline.times[step]); });
    if (!timeline.tracks.empty() && times.size() > begin)
      tracks.push_back({track.member, track.run, {begin, times.size()}});
  }
  timeline.times = std::move(times);
  timeline.tracks = std::move(tracks);
}

/// Null if they are the timeline's very steps.
std::shared_ptr<const StridedList> own_steps_on(const Timeline& timeline, const StepFinder& finder) {
  if (finder.has_steps_of(timeline)) return nullptr;
  auto steps = std::make_shared<StridedList>();
  for (Index number = 0; number < timeline.track_count(); ++number)
    finder.serve(timeline, timeline.track(number), [&](Index /*step*/, Index own) { steps->push_back(own); });
  steps->shrink_to_fit();
  return steps;
}

/// The runs of a variable that has one map for each member, on another timeline of those members.
std::vector<Run> member_maps_on(const Timeline& timeline, const Timeline& old, const Variable& variable) {
  std::vector<Run> runs;
  for (const Track& track : timeline.tracks) {
    const Variable::Location at = variable.locate(old.latest_track(track.member, kHuge).value().steps.begin);
    const Run run{track.steps.begin, at.segment - variable.segments.data(), at.index, at.run_index};
    if (runs.empty() || runs.back().segment != run.segment) runs.push_back(run);
  }
  return runs;
}

}  // namespace

std::optional<Index> match_variables(Series& series, Timeline wanted, const Field& field, Match match) {
  using Key = decltype(std::declval<StepFinder>().key());
  std::map<Key, std::shared_ptr<const StridedList>> found;
  for (Index number = 0; number < std::ssize(series.variables); ++number) {
    if (!series.variables[number].has_own_steps()) continue;
    const StepFinder finder{series.variables[number], field, match};
    if (found.emplace(finder.key(), nullptr).second) keep_served_steps(wanted, finder);
    if (wanted.times.empty()) return number;
  }
  wanted.times.shrink_to_fit();
  wanted.gaps.clear();
  find_gaps(wanted);
  found.clear();
  for (Variable& variable : series.variables) {
    if (variable.is_static_in_members && !variable.runs.empty())
      variable.runs = member_maps_on(wanted, series.timeline, variable);
    if (!variable.has_own_steps()) continue;
    const StepFinder finder{variable, field, match};
    const auto [place, is_new] = found.try_emplace(finder.key());
    if (is_new) place->second = own_steps_on(wanted, finder);
    if (is_new && place->second) series.size_bytes += place->second->size_bytes();
    variable.own_steps = place->second;
    variable.first_own_step = variable.own_steps ? Variable::kStepsOfAxis : 0;
  }
  series.timeline = std::move(wanted);
  return std::nullopt;
}

bool is_summed(const Field& field, const Variable& variable) { return sum_length_for(field, variable.name) != nullptr; }

Time centre_of(const Variable& variable, Index own_step) {
  const bool has_stated_length = variable.spans && variable.spans->rule && variable.statistic == Statistic::unknown &&
                                 variable.spans->rule->kind == StatedSpan::Kind::length;
  if (!has_stated_length && (!variable.spans || variable.statistic != Statistic::mean))
    return variable.own->times[own_step];
  const Range span = variable.spans->of(*variable.own, own_step);
  return span.begin + std::max<Index>(span.size(), 0) / 2;
}

Index nearest_within(const Field& field, const Timeline& timeline) {
  if (field.tolerance.count() > 0 || field.match != Match::nearest) return field.tolerance.count();
  return months_in(timeline.cadence) > 0 ? timeline.cadence / 2 + 2 * kDay : timeline.cadence / 2;
}

std::optional<Index> nearest_step(const Timeline& timeline, const Track& track, Time time, Index tolerance) {
  const Index after = timeline.step_from(time, track);
  // Noon is twelve hours from two midnights. In daily data only that of its own day is meant, even if it is absent.
  const bool keeps_to_day = tolerance == kDay / 2 && (timeline.cadence >= kDay || timeline.steps() == 1);
  std::optional<Index> best;
  std::pair<Index, bool> best_distance{keeps_to_day ? tolerance : tolerance + 1, keeps_to_day};
  for (Index step = std::max(after - 1, track.steps.begin); step < std::min(after + 1, track.steps.end); ++step) {
    const bool other_day = floor_div(timeline.times[step], kDay) != floor_div(time, kDay);
    const std::pair distance{std::abs(timeline.times[step] - time), other_day};
    if (distance < best_distance) {
      best = step;
      best_distance = distance;
    }
  }
  return best;
}

std::optional<Index> paired_step(const Timeline& timeline, const Track& track, const Timeline& asking, Time time,
                                 Index tolerance) {
  if (!pair_by_period(timeline, asking)) return nearest_step(timeline, track, time, tolerance);
  const Time within = asking.time_within(time);
  if (const auto same = step_of_period(timeline, track, within)) return same;
  // Only a tolerance of a whole day or month lets another stand in.
  const Range period = period_around(within, timeline.period, timeline.calendar);
  if (tolerance < period.size()) return std::nullopt;
  return nearest_step(timeline, track,
                      timeline.is_stamped_at_end == asking.is_stamped_at_end ? time : period.begin + period.size() / 2,
                      tolerance);
}

}  // namespace gridstream
