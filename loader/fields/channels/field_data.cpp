#include "loader/fields/channels/field_data.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/transforms.hpp"
#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "loader/fields/channels/sum_choice.hpp"
#include "loader/fields/frozen/link.hpp"
#include "readers/catalogue/time/periods.hpp"
#include "readers/cf/values/value_kinds.hpp"

namespace gridstream {
namespace {

std::vector<std::string> stored_variable_names(const Series& series) {
  std::vector<std::string> names;
  names.reserve(series.variables.size());
  for (const Variable& variable : series.variables) names.push_back(variable.name);
  return names;
}

class FieldFitter {
 public:
  FieldFitter(FieldData& field, const JobOrigin& origin)
      : field_(field), spec_(*field.spec), timeline_(field.series.timeline), origin_(origin) {}

  void fit() {
    field_.spacing = Spacing{timeline_};
    field_.step_months = timeline_.period >= Period::month ? months_in(timeline_.cadence) : field_.spacing.months();
    field_.step_length = timeline_.cadence;
    choose_sums(field_, origin_);
    if (const auto* difference = find_transform<Difference>(spec_)) field_.reference = reference_of(*difference);
    if (field_.frozen) field_.reference = field_.frozen->reference;
    for (const Transform& transform : spec_.transform) check(transform);
    check_one_normalise_each();
  }

 private:
  [[noreturn]] void refuse(std::string_view key, std::string_view message) const {
    fail_at(origin_, key_of(spec_, key), message);
  }

  [[nodiscard]] const std::string& file() const { return field_.series.files[0]->shown; }

  /// With "previous", the first time follows the anchor if it can, and otherwise a time as far back as the second is
  /// ahead, or one step back.
  [[nodiscard]] TimeOffset reference_of(const Difference& difference) const {
    if (field_.is_static) refuse("transform", fmt::format("difference needs steps, and {} has one; remove it", file()));
    if (difference.from) {
      if (!is_in_steps(*difference.from) && amount_of(*difference.from) != 0 && !timeline_.has_dates())
        refuse("transform", fmt::format("{} has no dates; give difference whole steps", file()));
      return *difference.from;
    }
    const TimeOffset& first = field_.offsets[0];
    if (amount_of(first) > 0) return with_amount(first, 0);
    if (field_.times() == 1) {
      if (is_in_steps(first) || amount_of(first) == 0) return amount_of(first) - 1;
      return with_amount(first, amount_of(first) - timeline_.cadence);
    }
    const TimeOffset& second = field_.offsets[1];
    if (amount_of(first) != 0 && amount_of(second) != 0 && is_in_steps(first) != is_in_steps(second))
      refuse("times", "mixes steps and durations, so the first time has no clear previous one; use one of the two");
    return with_amount(amount_of(first) != 0 ? first : second, 2 * amount_of(first) - amount_of(second));
  }

  template <class Test>
  [[nodiscard]] Index count_channels(Test test) const {
    Index count = 0;
    for (Index channel = 0; channel < field_.channels(); ++channel) count += test(channel) ? 1 : 0;
    return count;
  }

  void check_name(const Transform& transform, const std::string& name) const {
    const auto is_named = [&](Index channel) { return field_.is_named(channel, name); };
    if (count_channels(is_named) == 0) {
      auto names = stored_variable_names(field_.series);
      names.resize(field_.given_variables());
      names.insert(names.end(), spec_.computed.begin(), spec_.computed.end());
      refuse("transform",
             fmt::format("vars names '{}', which the field does not have; {}", name, suggest(name, names)));
    }
    if (count_channels([&](Index channel) { return is_named(channel) && field_.is_for(transform, channel); }) == 0)
      refuse("transform", fmt::format("anomaly is for stored variables, and '{}' is computed; remove it", name));
  }

  void check(const Transform& transform) const {
    for (const std::string& name : vars_of(transform)) check_name(transform, name);
    const bool has_steps = field_.is_output || (!field_.is_static && !field_.follows_anchors);
    if (std::holds_alternative<Anomaly>(transform) && !(has_steps && timeline_.has_dates()))
      refuse("transform", fmt::format("anomaly needs dates, and {} has none, or only one; remove it",
                                      spec_.files.empty() ? "a field without files" : file()));
    const auto* normalise = std::get_if<Normalise>(&transform);
    if (normalise == nullptr) return;
    const Index channels = count_channels([&](Index channel) { return field_.is_for(transform, channel); });
    for (const Index count : {std::ssize(normalise->centre), std::ssize(normalise->spread)}) {
      if (count <= 1 || count == channels) continue;
      refuse("transform", fmt::format("normalise has {} numbers for {}; give one, or one for each", count,
                                      count_of(channels, "channel")));
    }
  }

  void check_one_normalise_each() const {
    for (Index channel = 0; channel < field_.channels(); ++channel) {
      const auto normalises = [&](const Transform& transform) {
        return std::holds_alternative<Normalise>(transform) && field_.is_for(transform, channel);
      };
      if (std::count_if(spec_.transform.begin(), spec_.transform.end(), normalises) > 1)
        refuse("transform",
               fmt::format("normalises '{}' twice; remove it from one vars", field_.channel_name(channel)));
    }
  }

  FieldData& field_;
  const Field& spec_;
  const Timeline& timeline_;
  const JobOrigin& origin_;
};

/// A name without its maker's is the likeliest slip.
std::string suggest_computed(const std::string& wrong) {
  std::vector<std::string> all;
  std::vector<std::string> with_prefix;
  for (const ComputedChannel& channel : computed_channels()) {
    all.emplace_back(channel.name);
    if (channel.name.ends_with("." + wrong)) with_prefix.push_back(all.back());
  }
  if (with_prefix.empty()) return suggest(wrong, all);
  return "say whose formula you mean: " + join(with_prefix, " or ");
}

}  // namespace

Index FieldData::computed_channel_named(std::string_view name) const {
  const auto is_it = [&](const ComputedChannel* channel) { return channel->name == name; };
  return stored_channels() + (std::find_if(computed.begin(), computed.end(), is_it) - computed.begin());
}

std::string FieldData::channel_name(Index channel) const {
  return is_computed(channel) ? std::string{formula(channel).name} : series.channels[channel].name;
}

std::vector<std::string> FieldData::channel_names() const {
  std::vector<std::string> names;
  names.reserve(channels());
  for (Index channel = 0; channel < channels(); ++channel) names.push_back(channel_name(channel));
  return names;
}

bool FieldData::is_named(Index channel, const std::string& name) const {
  if (is_computed(channel)) return formula(channel).name == name;
  return series.channels[channel].name == name || variable_of(channel).name == name;
}

std::vector<Index> FieldData::variables_behind(Index variable) const {
  return series.variables[variable].is_derived ? derivations[variable]->variables : std::vector{variable};
}

bool FieldData::takes_sums(Index channel) const {
  const Derivation* derivation = derivation_of(channel);
  if (derivation == nullptr) return sum_of(channel).has_value();
  return std::any_of(derivation->variables.begin(), derivation->variables.end(),
                     [&](Index variable) { return sums[variable].has_value(); });
}

Index FieldData::most_inputs() const {
  Index most = 0;
  for (const std::optional<Derivation>& derivation : derivations) {
    if (derivation) most = std::max(most, std::ssize(derivation->inputs));
  }
  return most;
}

std::string FieldData::units(Index channel) const {
  if (is_computed(channel)) return std::string{formula(channel).units};
  return series.variables[series.channels[channel].variable].description->units;
}

std::string_view FieldData::kind(Index channel) const {
  return is_computed(channel) ? "" : kind_of_values(*series.variables[series.channels[channel].variable].description);
}

bool FieldData::is_for(const Transform& transform, Index channel) const {
  if (is_computed(channel) && std::holds_alternative<Anomaly>(transform)) return false;
  const VariableList& vars = vars_of(transform);
  return vars.empty() ||
         std::any_of(vars.begin(), vars.end(), [&](const std::string& name) { return is_named(channel, name); });
}

bool FieldData::is_gridless() const {
  const auto has_no_grid = [](const Variable& variable) { return variable.description->is_gridless(); };
  return !series.variables.empty() && std::all_of(series.variables.begin(), series.variables.end(), has_no_grid);
}

std::optional<Time> FieldData::time_after(Time time, const TimeOffset& offset) const {
  const Index amount = amount_of(offset);
  if (!is_in_steps(offset) || amount == 0) return time + amount;
  if (step_months > 0) return add_months(time, amount * step_months, series.timeline.calendar);
  if (step_length == 0 || saturating_mul(std::abs(amount), step_length) == kHuge) return std::nullopt;
  return time + amount * step_length;
}

bool FieldData::subtracts_previous() const { return reference && !find_transform<Difference>(*spec)->from; }

void fit_to_series(FieldData& field, const JobOrigin& origin) { FieldFitter{field, origin}.fit(); }

std::vector<const ComputedChannel*> find_computed(const Field& field, const Series& anchors, const JobOrigin& origin) {
  const auto all = computed_channels();
  const Timeline& timeline = anchors.timeline;
  const std::string key = key_of(field, "computed");
  std::vector<const ComputedChannel*> chosen;
  for (const std::string& wanted : field.computed) {
    const auto found = std::find_if(all.begin(), all.end(), [&](const auto& known) { return known.name == wanted; });
    if (found == all.end())
      fail_at(origin, key, fmt::format("there is no computed channel '{}'; {}", wanted, suggest_computed(wanted)));
    if (found->clock != ComputedChannel::Clock::none && !timeline.has_dates())
      fail_at(origin, key,
              fmt::format("'{}' needs dates, and {} has none; remove it", wanted, anchors.files[0]->shown));
    chosen.push_back(&*found);
  }
  return chosen;
}

}  // namespace gridstream
