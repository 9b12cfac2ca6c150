#include "loader/fields/channels/sum_choice.hpp"

#include <fmt/format.h>

#include <map>

#include "config/spans.hpp"
#include "config/transforms.hpp"
#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/catalogue/time/periods.hpp"
#include "readers/catalogue/time/variable_spans.hpp"
#include "readers/catalogue/variables/buckets.hpp"

namespace gridstream {
namespace {

const std::string& first_file_of(const Variable& variable) { return variable.segments[0].source.file->shown; }

/// `spans = { tp = "1h" }`.
/// For a table of TOML whose keys are variables.
std::string entry_for(const Variable& variable, std::string_view value) {
  return fmt::format("{0}{1}{0} = {2}", is_plain_name(variable.name) ? "" : "\"", variable.name, value);
}

std::string spans_line(const Variable& variable, std::string_view span) {
  return fmt::format("spans = {{ {} }}", entry_for(variable, span_in_toml(parse_span(span))));
}

bool is_taken_as_stored(const Field& field, const Variable& variable) {
  const StatedSpan* stated = span_for(field, variable.name);
  return stated != nullptr && stated->kind == StatedSpan::Kind::as_stored;
}

/// Null for bounds that do not say whether the values cover them.
const Spans* covered_spans(const Variable& variable) {
  return is_over_a_span(variable.statistic) ? variable.spans.get() : nullptr;
}

std::string_view name_of_values(Statistic statistic) {
  if (statistic == Statistic::sum) return "sums";
  return statistic == Statistic::mean ? "means" : "extremes, or other statistics,";
}

/// One entry of `accumulate` or `average`.
class SumChooser {
 public:
  SumChooser(const FieldData& field, const Variable& variable, Sum::Kind kind, const TimeOffset& length,
             const JobOrigin& origin)
      : field_(field), variable_(variable), length_(length), origin_(origin), sum_{.kind = kind} {}

  Sum choose(std::shared_ptr<const Spacing> spacing) {
    sum_.spacing = std::move(spacing);
    if (!variable_.description->lead_dimension.empty()) {
      refuse(
          fmt::format("the steps of '{}' are the starts of forecast runs; add runs = \"latest\" to go along their "
                      "leads",
                      variable_.name));
    }
    const Spans* spans = covered_spans(variable_);
    if (spans != nullptr && variable_.statistic == (is_mean() ? Statistic::mean : Statistic::sum)) {
      go_by_spans(*spans);
    } else {
      require_steps_to_add(spans);
      go_by_steps();
    }
    return sum_;
  }

 private:
  [[nodiscard]] bool is_mean() const { return sum_.kind == Sum::Kind::mean; }
  [[nodiscard]] const Timeline& own() const { return *variable_.own; }

  [[noreturn]] void refuse(std::string_view message) const {
    const std::string key = fmt::format("{}.{}", is_mean() ? "average" : "accumulate", variable_.name);
    fail_at(origin_, key_of(*field_.spec, key), message);
  }

  [[noreturn]] void refuse_unknown_spans() const {
    const std::string cause = fmt::format("{} does not say which span of time each value of '{}' covers",
                                          first_file_of(variable_), variable_.name);
    if (!own().has_dates())
      refuse(fmt::format("{}; to add its steps as they are, add {}", cause, spans_line(variable_, "as_stored")));
    if (const Index months = months_in(own().cadence); months > 0) {
      refuse(fmt::format("{}; add {} if its time is the start of that span, or give the stamp \"middle\" or \"end\"",
                         cause, spans_line(variable_, fmt::format("{}month:begin", months))));
    }
    const bool has_other_cadence = own().cadence > 0 && own().cadence != kHour;
    refuse(fmt::format(
        "{}; add {} for ERA5, {} for ERA5-Land, {} for totals since a run began, as in ECMWF's forecasts{}", cause,
        spans_line(variable_, "1h"), spans_line(variable_, "since:00:00"), spans_line(variable_, "since:start"),
        has_other_cadence ? fmt::format(", or {} if each covers the time since the step before",
                                        spans_line(variable_, format_duration(own().cadence)))
                          : ""));
  }

  /// A mean of instants needs no spans. Nor is one needed of the mean of sums, or the sum of means, that lie end to
  /// end.
  void require_steps_to_add(const Spans* spans) const {
    if (spans == nullptr) {
      const bool may_be_running_total = variable_.statistic == Statistic::sum || variable_.description->lost_windows;
      const bool is_left_to_user = !own().has_dates() && is_taken_as_stored(*field_.spec, variable_);
      if (!is_left_to_user && (!is_mean() || may_be_running_total)) refuse_unknown_spans();
      return;
    }
    if (is_mean() && spans->rule && spans->rule->kind == StatedSpan::Kind::since &&
        !is_over_a_span(variable_.description->statistic)) {
      refuse(
          fmt::format("{} does not say whether '{}' holds totals or means since that time; for totals use accumulate, "
                      "and for means give it the attribute cell_methods = \"time: mean\"",
                      first_file_of(variable_), variable_.name));
    }
    const bool is_other = variable_.statistic == Statistic::other;
    if (is_other ? is_mean() && has_one_length(*spans) : lie_end_to_end(*spans)) return;
    refuse(fmt::format("'{}' holds {} over spans of {}; {}", variable_.name, name_of_values(variable_.statistic),
                       list_lengths(*spans),
                       is_other ? "no adding makes those of a longer span, so remove it"
                                : (is_mean() ? "use accumulate" : "use average")));
  }

  /// The step at a run's start has no span if the job states one, and no sum takes it.
  [[nodiscard]] bool lie_end_to_end(const Spans& spans) const {
    auto shortest = spans.lengths.begin();
    if (*shortest == 0 && spans.lengths.size() > 1 && spans.rule && field_.has_runs()) ++shortest;
    return is_one_length(*shortest, own().cadence) && is_one_length(*spans.lengths.rbegin(), own().cadence);
  }

  /// A number of steps counts those of the field.
  [[nodiscard]] Index length_in_time() const {
    const Index amount = amount_of(length_);
    return is_in_steps(length_) ? saturating_mul(amount, field_.series.timeline.cadence) : amount;
  }

  /// 0 if the length is no whole number of the variable's own steps.
  [[nodiscard]] Index count_own_steps() const {
    const Index cadence = own().cadence;
    if (is_in_steps(length_) && is_one_length(cadence, field_.series.timeline.cadence)) return amount_of(length_);
    const bool has_months = sum_.spacing->months() > 0 || (is_in_steps(length_) && field_.spacing.months() > 0);
    return cadence == 0 || has_months || length_in_time() % cadence != 0 ? 0 : length_in_time() / cadence;
  }

  void go_by_steps() {
    if (own().steps() == own().track_count())
      refuse(fmt::format("'{}' in {} has no series of steps; remove it", variable_.name, first_file_of(variable_)));
    if (!is_in_steps(length_) && !own().has_dates())
      refuse(fmt::format("{} has no dates; give a number of steps", first_file_of(variable_)));
    sum_.steps = sum_.even_steps = count_own_steps();
    if (sum_.steps == 0) {
      refuse(
          fmt::format("{} is no whole number of the steps of '{}', which are {} apart; give a multiple of that, or a "
                      "number of steps",
                      format_time_offset(length_), variable_.name, format_spacing(own())));
    }
    if (sum_.steps > own().steps())
      refuse(fmt::format("takes {} steps, and the data has {}; shorten it", sum_.steps, own().steps()));
  }

  void go_by_spans(const Spans& spans) {
    if (is_in_steps(length_) && field_.spacing.months() > 0) {
      sum_.months = std::min(saturating_mul(amount_of(length_), field_.spacing.months()), 12 * kMaxYear);
    } else {
      sum_.length = length_in_time();
    }
    // Months weigh differently in a mean.
    if (lie_end_to_end(spans) && !(is_mean() && sum_.spacing->months() > 0)) sum_.even_steps = count_own_steps();
    sum_.steps = count_most_terms();
    if (sum_.steps > 0) return;
    const std::string spacing = own().cadence > 0 ? fmt::format(", {} apart,", format_spacing(own())) : "";
    refuse(
        fmt::format("the values of '{}' in {}{} cover spans of {}, and at no step of the field do they make {}; ask "
                    "for a length that they make, or add the steps between",
                    variable_.name, first_file_of(variable_), spacing, list_lengths(spans),
                    is_in_steps(length_) ? count_of(amount_of(length_), "step") : format_time_offset(length_)));
  }

  /// 0 if no step has the sum.
  [[nodiscard]] Index count_most_terms() const {
    Index most = 0;
    for (Index step = 0; step < field_.series.timeline.steps(); ++step) {
      Index terms = 0;
      if (for_each_term(field_.series, variable_, sum_, step, [&](Term /*term*/) { ++terms; }) != Shortfall::none)
        continue;
      most = std::max(most, terms);
      if (sum_.even_steps > 0) break;
    }
    return most;
  }

  const FieldData& field_;
  const Variable& variable_;
  const TimeOffset& length_;
  const JobOrigin& origin_;
  Sum sum_;
};

void require_tips(const FieldData& field, const Variable& variable, const JobOrigin& origin) {
  const Bucket& bucket = variable.description->bucket;
  if (!has_bucket(variable) || variable.has_tips) return;
  fail_at(origin, key_of(*field.spec, "vars"),
          fmt::format("'{}' in {} starts again from 0 at each {:g}, and the files lack '{}', which counts how often; "
                      "extract that too",
                      variable.name, first_file_of(variable), bucket.size, bucket.tips));
}

/// Whether the job takes differences of all the channels that a variable of running totals goes into.
bool is_differenced_total(const FieldData& field, Index number) {
  const Variable& variable = field.series.variables[number];
  if (variable.statistic != Statistic::sum || !variable.spans || has_one_length(*variable.spans) ||
      is_taken_as_stored(*field.spec, variable)) {
    return false;
  }
  return std::any_of(field.spec->transform.begin(), field.spec->transform.end(), [&](const Transform& transform) {
    bool is_for_all = std::holds_alternative<Difference>(transform);
    for (Index channel = 0; is_for_all && channel < field.stored_channels(); ++channel) {
      const std::vector<Index> behind = field.variables_behind(field.series.channels[channel].variable);
      is_for_all = std::count(behind.begin(), behind.end(), number) == 0 || field.is_for(transform, channel);
    }
    return is_for_all;
  });
}

void add_listed_sums(FieldData& field, Sum::Kind kind,
                     std::map<const Timeline*, std::shared_ptr<const Spacing>>& spacings, const JobOrigin& origin) {
  const std::vector<Variable>& variables = field.series.variables;
  std::vector<std::string> names;
  names.reserve(variables.size());
  for (const Variable& variable : variables) names.push_back(variable.is_derived ? "" : variable.name);
  for (const auto& [name, length] : kind == Sum::Kind::mean ? field.spec->average : field.spec->accumulate) {
    const std::string key = key_of(*field.spec, (kind == Sum::Kind::mean ? "average." : "accumulate.") + name);
    const Index number = std::find(names.begin(), names.end(), name) - names.begin();
    if (number == std::ssize(names) || name.empty()) {
      std::erase(names, "");
      fail_at(origin, key, fmt::format("the field has no stored variable '{}'; {}", name, suggest(name, names)));
    }
    const Variable& variable = variables[number];
    if (!variable.has_own_steps() || variable.is_static)
      fail_at(origin, key, fmt::format("'{}' in {} has no series of steps; remove it", name, first_file_of(variable)));
    if (kind == Sum::Kind::mean && variable.description->is_class) {
      fail_at(
          origin, key,
          fmt::format("'{}' in {} holds classes, and their mean is no class; remove it, and take its steps with times",
                      name, first_file_of(variable)));
    }
    require_tips(field, variable, origin);
    auto& spacing = spacings[variable.own.get()];
    if (!spacing) spacing = std::make_shared<const Spacing>(*variable.own);
    field.sums[number] = SumChooser{field, variable, kind, length, origin}.choose(spacing);
  }
}

/// Whether the channels of a variable would hold values over spans of differing lengths.
bool mixes_lengths(const FieldData& field, Index number, const Extent& extent) {
  const Variable& variable = field.series.variables[number];
  const Spans* spans = variable.is_derived ? nullptr : covered_spans(variable);
  const std::vector<Index>& totals = field.differenced_totals;
  const bool is_summed = field.sums[number] && field.sums[number]->kind != Sum::Kind::blend;
  if (spans == nullptr || has_one_length(*spans) || is_summed || is_taken_as_stored(*field.spec, variable) ||
      std::find(totals.begin(), totals.end(), number) != totals.end()) {
    return false;
  }
  std::optional<Index> first;
  for (Index step = extent.steps.begin; step < extent.steps.end; ++step) {
    const Index length = spans->length(variable.own_step(step));
    if (extent.has(step) && length != Spans::kNoMap && !is_one_length(*(first = first.value_or(length)), length))
      return true;
  }
  return false;
}

}  // namespace

void choose_sums(FieldData& field, const JobOrigin& origin) {
  const std::vector<Variable>& variables = field.series.variables;
  field.sums.resize(variables.size());
  std::map<const Timeline*, std::shared_ptr<const Spacing>> spacings;
  add_listed_sums(field, Sum::Kind::total, spacings, origin);
  add_listed_sums(field, Sum::Kind::mean, spacings, origin);
  for (Index number = 0; number < std::ssize(variables); ++number) {
    const Variable& variable = variables[number];
    if (variable.is_derived) continue;
    std::optional<Sum>& sum = field.sums[number];
    const auto takes_same_steps = [&](Index other) {
      return field.sums[other] == sum && variables[other].own == variable.own &&
             variables[other].spans == variable.spans;
    };
    if (sum) {
      if (std::none_of(field.distinct_sums.begin(), field.distinct_sums.end(), takes_same_steps))
        field.distinct_sums.push_back(number);
    } else if (variable.has_own_steps() && field.series.is_matched && match_of(*field.spec) == Match::linear) {
      sum = Sum{.kind = Sum::Kind::blend, .steps = variable.has_tips ? 4 : 2};
    } else if (is_differenced_total(field, number)) {
      require_tips(field, variable, origin);
      field.differenced_totals.push_back(number);
      if (variable.has_tips) sum = Sum{.steps = 2, .even_steps = 1};
    }
  }
}

void require_spans_of_one_length(const FieldData& field, const Extent& extent, const JobOrigin& origin) {
  const Variable* first = nullptr;
  std::vector<std::string> of_one_length;
  std::vector<std::string> as_stored;
  for (Index number = 0; number < std::ssize(field.series.variables); ++number) {
    if (!mixes_lengths(field, number, extent)) continue;
    const Variable& variable = field.series.variables[number];
    if (first == nullptr) first = &variable;
    if (variable.statistic == first->statistic) of_one_length.push_back(entry_for(variable, "\"6h\""));
    as_stored.push_back(entry_for(variable, "\"as_stored\""));
  }
  if (first == nullptr) return;
  const std::string way_out =
      first->statistic == Statistic::other
          ? ""
          : fmt::format("give them one length, like {} = {{ {} }}, or ",
                        first->statistic == Statistic::sum ? "accumulate" : "average", join(of_one_length, ", "));
  fail_at(origin, key_of(*field.spec, "spans"),
          fmt::format("'{}' in {} holds {} over spans of differing lengths, {}, which would share a channel; {}take "
                      "them as they are with spans = {{ {} }}",
                      first->name, first_file_of(*first), name_of_values(first->statistic),
                      list_lengths(*covered_spans(*first)), way_out, join(as_stored, ", ")));
}

}  // namespace gridstream
