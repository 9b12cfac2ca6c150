#include "readers/catalogue/time/field_times.hpp"

#include <map>
#include <set>

#include "config/spans.hpp"
#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/catalogue/time/matching.hpp"
#include "readers/catalogue/time/periods.hpp"
#include "readers/catalogue/time/spacing.hpp"
#include "readers/catalogue/time/tracks.hpp"
#include "readers/catalogue/time/variable_spans.hpp"

namespace gridstream {
namespace {

/// `z` is the orography only where it has no level.
bool is_known_invariant(const Description& description) {
  const auto is_level = [](const ChannelAxis& axis) { return axis.is_vertical; };
  return description.is_invariant &&
         std::none_of(description.channel_axes.begin(), description.channel_axes.end(), is_level) &&
         (description.name[0] != 'z' || std::none_of(description.scalars.begin(), description.scalars.end(), is_level));
}

class TimeSetter {
 public:
  TimeSetter(Series& series, std::span<const ChosenVariable> chosen,
             std::span<const std::shared_ptr<const Steps>> steps, const Field& field, const JobOrigin& origin,
             Reporter& reporter)
      : series_(series),
        variables_(series.variables),
        chosen_(chosen),
        steps_(steps),
        field_(field),
        origin_(origin),
        reporter_(reporter) {}

  void set_own_times() {
    check_names();
    find_static_variables();
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      variables_[i].runs = steps_[i]->runs;
      if (!variables_[i].is_static) set_own_steps(i);
    }
  }

  void run() {
    check_names();
    find_static_variables();
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      reporter_.poll();
      if (!variables_[i].is_static && !variables_[i].is_static_in_members) set_own_steps(i);
    }
    require_valid_times_alike();
    set_timeline();
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      if (variables_[i].is_static_in_members) set_maps_of_members(i);
    }
    report_lost_steps();
    report_gaps();
  }

 private:
  [[nodiscard]] const std::string& file_of(std::size_t number) const {
    return chosen_[number].occurrences[0].file->shown;
  }

  void check_names() const {
    std::vector<std::string> names;
    names.reserve(variables_.size());
    for (const Variable& variable : variables_) names.push_back(variable.name);
    const auto require_known = [&](const std::string& key, const std::string& name) {
      if (std::find(names.begin(), names.end(), name) != names.end()) return;
      fail_at(origin_, key_of(field_, key),
              fmt::format("the field has no stored variable '{}'; {}", name, suggest(name, names)));
    };
    for (const std::string& name : field_.static_vars) require_known("static", name);
    for (const auto& entry : field_.spans) {
      if (entry.first != kEveryVariable) require_known("spans." + entry.first, entry.first);
    }
  }

  /// Downloads stamp a map such as the orography with some one time, which means nothing.
  void find_static_variables() {
    std::optional<std::size_t> timed;  // The first whose times mean something; else the first that has any.
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      Variable& variable = variables_[i];
      const std::vector<std::string>& named = field_.static_vars;
      const bool is_named = std::find(named.begin(), named.end(), variable.name) != named.end();
      if (is_named && steps_[i]->is_series()) {
        fail_at(origin_, key_of(field_, "static"),
                fmt::format("'{}' in {} has several steps, and only one can hold at all times; remove it",
                            variable.name, file_of(i)));
      }
      variable.holds_at_all_times = steps_[i]->kind == TimeAxis::Kind::none || is_named ||
                                    (!steps_[i]->is_series() && is_known_invariant(*variable.description));
      if (steps_[i]->kind == TimeAxis::Kind::none) continue;
      if (!timed || (variables_[*timed].holds_at_all_times && !variable.holds_at_all_times)) timed = i;
    }
    const bool has_series = std::any_of(steps_.begin(), steps_.end(), [](const auto& one) { return one->is_series(); });
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      Variable& variable = variables_[i];
      const Steps& own = *steps_[i];
      variable.runs = own.runs;
      const bool shares_lone_step =
          !has_series && own.kind != TimeAxis::Kind::none && own.times == steps_[*timed]->times;
      if (!variable.holds_at_all_times || shares_lone_step) continue;
      variable.is_static = own.tracks.empty();
      variable.is_static_in_members = !own.tracks.empty();
      if (variable.is_static_in_members) variable.runs.clear();
    }
  }

  template <class Value>
  std::shared_ptr<const Value> shared(Value value, std::vector<std::shared_ptr<const Value>>& known) {
    const auto same = std::find_if(known.begin(), known.end(), [&](const auto& one) { return *one == value; });
    if (same != known.end()) return *same;
    series_.size_bytes += value.size_bytes();
    return known.emplace_back(std::make_shared<const Value>(std::move(value)));
  }

  void set_statistic(std::size_t number, const StatedSpan* stated) {
    Variable& variable = variables_[number];
    for (const Occurrence& occurrence : chosen_[number].occurrences)
      variable.statistic = std::max(variable.statistic, occurrence.stored.description->statistic);
    const bool is_stated = stated != nullptr && stated->kind != StatedSpan::Kind::as_stored;
    if ((!is_stated && variable.description->span_rule.empty()) || is_over_a_span(variable.statistic)) return;
    const bool is_total =
        (is_stated && stated->kind == StatedSpan::Kind::since) || field_.accumulate.contains(variable.name);
    variable.statistic = is_total ? Statistic::sum : Statistic::unknown;
    if (!is_total && field_.average.contains(variable.name)) variable.statistic = Statistic::mean;
  }

  /// A sum over a length of time ends at its sample's time, so it can be had at the ends of the spans.
  [[nodiscard]] bool is_stamped_at_ends(const Variable& variable, const Spans& spans) const {
    const TimeOffset* length = sum_length_for(field_, variable.name);
    return length != nullptr && !is_in_steps(*length) && is_over_a_span(variable.statistic) &&
           (spans.after.stretches().size() > 1 || spans.after.front() != 0 || spans.after.back() != 0);
  }

  void require_one_bucket(std::size_t number) const {
    const std::vector<Occurrence>& occurrences = chosen_[number].occurrences;
    const double size = occurrences[0].stored.description->bucket.size;
    for (const Occurrence& other : occurrences) {
      if (other.stored.description->bucket.size == size) continue;
      fail(ErrorCode::bad_data,
           "{}: '{}' has buckets of different sizes, {:g} and {:g}, so its totals are no one series; give each run a "
           "job, or leave it out with vars",
           files_of(occurrences[0], other), variables_[number].name, size, other.stored.description->bucket.size);
    }
  }

  void set_own_steps(std::size_t number) {
    require_one_bucket(number);
    Variable& variable = variables_[number];
    const Steps& steps = *steps_[number];
    std::shared_ptr<const Timeline>& plain = plain_timelines_[&steps];
    if (!plain) {
      Timeline timeline{.kind = steps.kind, .calendar = steps.calendar, .times = steps.times, .tracks = steps.tracks};
      find_gaps(timeline);
      plain = std::make_shared<const Timeline>(std::move(timeline));
    }
    variable.own = plain;
    const StatedSpan* stated = span_for(field_, variable.name);
    set_statistic(number, stated);
    std::optional<Spans> spans;
    try {
      spans = find_spans(variable, chosen_[number].occurrences, stated);
    } catch (const Error& error) {
      fail_at(origin_, key_of(field_, "spans." + variable.name), error.what());
    }
    // GRIB's statistics over an ensemble or an area are no statistics over time.
    if (!spans && variable.statistic == Statistic::other && variable.segments[0].source.maps)
      variable.statistic = Statistic::unknown;
    Timeline own = *plain;
    if (spans && is_stamped_at_ends(variable, *spans) && !stamp_at_ends(own, *spans)) {
      fail_at(origin_, key_of(field_, "spans." + variable.name),
              fmt::format("the spans of '{}' in {} do not end in the order of their steps; state the true ones here",
                          variable.name, file_of(number)));
    }
    find_period(own, variable, spans ? &*spans : nullptr);
    variable.own = shared(std::move(own), timelines_);
    if (spans) variable.spans = shared(std::move(*spans), spans_);
  }

  /// The steps of runs by leads are the starts of the runs, and no valid times.
  void require_valid_times_alike() const {
    const auto has_leads = [](const Variable& one) { return !one.description->lead_dimension.empty(); };
    const auto forecast = std::find_if(variables_.begin(), variables_.end(), has_leads);
    const auto other = std::find_if(variables_.begin(), variables_.end(),
                                    [&](const Variable& one) { return one.has_own_steps() && !has_leads(one); });
    if (forecast == variables_.end() || other == variables_.end()) return;
    const auto file_of_first = [](const Variable& one) { return one.segments[0].source.file; };
    if (file_of_first(*forecast) == file_of_first(*other)) return;  // Both go by the starts that the file gives.
    fail_at(
        origin_, key_of(field_, "vars"),
        fmt::format("the times of '{}' are the starts of forecast runs, and those of '{}' are valid times; give '{}' "
                    "a field of its own, with runs = \"latest\"",
                    forecast->name, other->name, forecast->name));
  }

  void give_each_member_a_step() {
    Timeline& timeline = series_.timeline;
    if (field_.samples.empty()) return timeline.times.push_back(0);
    for (Index member = 0; member < series_.members.count(); ++member) {
      timeline.times.push_back(0);
      timeline.tracks.push_back({.member = member, .steps = {member, member + 1}});
    }
  }

  /// Beside a series, one step is likely to be a mask that was not named so. A level of several, and a sum, are not.
  void require_no_lone_step(std::span<const std::size_t> timed) const {
    if (std::none_of(timed.begin(), timed.end(), [&](std::size_t i) { return steps_[i]->is_series(); })) return;
    for (const std::size_t i : timed) {
      const bool is_one_of_several = chosen_[i].stored_name.find('=') != std::string::npos;
      if (!steps_[i]->is_series() && !is_one_of_several &&
          !(variables_[i].spans && variables_[i].segments[0].source.maps))
        fail_for_lone_step(variables_[i], field_, origin_);
    }
  }

  /// Under a `match`, the variable with the closest steps gives the field its times. A sum is made to fit the others.
  [[nodiscard]] std::size_t finest_of(std::span<const std::size_t> timed) const {
    const auto rank = [&](std::size_t i) {
      const Index cadence = variables_[i].own->cadence;
      return std::tuple{cadence == 0, is_summed(field_, variables_[i]), cadence};
    };
    return *std::min_element(timed.begin(), timed.end(),
                             [&](std::size_t a, std::size_t b) { return rank(a) < rank(b); });
  }

  /// The first; but days and months give their times to the sums beside them.
  [[nodiscard]] const Timeline& leading_steps(std::span<const std::size_t> timed) const {
    const auto is_stored = [&](std::size_t i) { return !is_summed(field_, variables_[i]); };
    const auto stored = std::find_if(timed.begin(), timed.end(), is_stored);
    return *variables_[stored != timed.end() && variables_[*stored].own->covers_period ? *stored : timed[0]].own;
  }

  void set_timeline() {
    std::vector<std::size_t> timed;
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      if (!variables_[i].has_own_steps()) continue;
      timed.push_back(i);
      require_same_clock(chosen_[timed[0]].occurrences[0], chosen_[i].occurrences[0]);
    }
    if (timed.empty()) return give_each_member_a_step();
    const Match match = match_of(field_);
    if (match == Match::exact) require_no_lone_step(timed);
    if (match != Match::exact && match != Match::nearest && !variables_[timed[0]].own->has_dates())
      fail_at(origin_, key_of(field_, "match"), fmt::format("{} has no dates; remove it", file_of(timed[0])));

    // Under a bare tolerance, variables of one cadence are matched together, by the steps that they all have.
    const Timeline& finest = *variables_[finest_of(timed)].own;
    const auto has_finest_cadence = [&](std::size_t i) {
      return is_summed(field_, variables_[i]) || is_one_length(variables_[i].own->cadence, finest.cadence);
    };
    std::optional<Index> unserved = 0;
    const bool is_together = match == Match::nearest && (!field_.match || !finest.has_dates()) &&
                             std::all_of(timed.begin(), timed.end(), has_finest_cadence);
    if (match == Match::exact || is_together)
      unserved = match_variables(series_, leading_steps(timed), field_, Match::exact);
    if (unserved && match != Match::exact) {
      series_.is_matched = true;
      unserved = match_variables(series_, finest, field_, match);
      // The steps that it is wanted at are not known yet, and need not be any variable's own.
      if (unserved && timed.size() == 1) unserved = match_variables(series_, finest, field_, Match::exact);
    }
    if (unserved) fail_without_common_time(timed[0], static_cast<std::size_t>(*unserved));
    const auto covers_alike = [&](std::size_t i) {
      const Timeline& own = *variables_[i].own;
      return pair_by_period(own, series_.timeline) ||
             (!series_.is_matched && is_summed_over_steps(field_, variables_[i].name) &&
              own.period < series_.timeline.period);
    };
    if (!std::all_of(timed.begin(), timed.end(), covers_alike))
      series_.timeline.covers_period = series_.timeline.is_stamped_at_end = false;
  }

  [[noreturn]] void fail_without_common_time(std::size_t first, std::size_t other) const {
    const bool has_sum = is_summed(field_, variables_[first]) || is_summed(field_, variables_[other]);
    fail(
        ErrorCode::bad_data,
        "{}: '{}' has no time in common with the field's other variables{}; {}say which of its steps serves a time, as "
        "with match = \"before\", or choose with vars",
        files_of(chosen_[first].occurrences[0], chosen_[other].occurrences[0]), variables_[other].name,
        first == other ? "" : ", such as '" + variables_[first].name + "'",
        has_sum ? "a sum over a length of time ends where its spans do, so give its length in steps, or " : "");
  }

  void set_maps_of_members(std::size_t number) {
    variables_[number].runs = static_runs_on(series_.timeline, *steps_[number]);
    if (!variables_[number].runs.empty()) return;
    fail(ErrorCode::bad_data, "{}: '{}' is not there for every member; add the missing files, or select members",
         file_of(number), variables_[number].name);
  }

  void report_lost_steps() const {
    for (const Variable& variable : variables_) {
      if (!variable.has_own_steps() || series_.is_matched || is_summed(field_, variable)) continue;
      const Index lost = variable.own->steps() - series_.timeline.steps();
      if (lost <= 0) continue;
      reporter_.note(fmt::format("field '{}': leaving out {} of '{}' that other variables lack", field_.name,
                                 count_of(lost, "step"), variable.name));
      return;
    }
  }

  void report_gaps() const {
    const Timeline& timeline = series_.timeline;
    if (timeline.gaps.empty()) return;
    const Index after = timeline.gaps[0];
    std::string where = fmt::format("before step {}", after);
    if (timeline.has_dates()) {
      where = fmt::format("between {} and {}, where steps are usually {} apart",
                          format_time(timeline.times[after - 1], timeline.calendar),
                          format_time(timeline.times[after], timeline.calendar), format_spacing(timeline));
    }
    reporter_.note(fmt::format("field '{}': {} in time, the first {}; no sample counts its steps across a gap",
                               field_.name, count_of(std::ssize(timeline.gaps), "gap"), where));
  }

  Series& series_;
  std::vector<Variable>& variables_;
  std::span<const ChosenVariable> chosen_;
  std::span<const std::shared_ptr<const Steps>> steps_;
  const Field& field_;
  const JobOrigin& origin_;
  Reporter& reporter_;
  std::map<const Steps*, std::shared_ptr<const Timeline>> plain_timelines_;
  std::vector<std::shared_ptr<const Timeline>> timelines_;  ///< Variables that agree share one, as they do spans.
  std::vector<std::shared_ptr<const Spans>> spans_;
};

}  // namespace

void set_times(Series& series, std::span<const ChosenVariable> chosen,
               std::span<const std::shared_ptr<const Steps>> steps, const Field& field, const JobOrigin& origin,
               Reporter& reporter) {
  TimeSetter{series, chosen, steps, field, origin, reporter}.run();
}

void set_own_times(Series& series, std::span<const ChosenVariable> chosen,
                   std::span<const std::shared_ptr<const Steps>> steps, const Field& field, const JobOrigin& origin,
                   Reporter& reporter) {
  TimeSetter{series, chosen, steps, field, origin, reporter}.set_own_times();
}

void fail_for_lone_step(const Variable& variable, const Field& field, const JobOrigin& origin) {
  const Timeline& own = *variable.own;
  fail_at(origin, key_of(field, "static"),
          fmt::format("'{0}' in {1} has only one step{2}, and the other data has more; if that holds at all times, add "
                      "static = [\"{0}\"], and else add its other files, or leave it out",
                      variable.name, variable.segments[0].source.file->shown,
                      own.has_dates() ? ", at " + format_time(own.times[0], own.calendar) : ""));
}

}  // namespace gridstream
