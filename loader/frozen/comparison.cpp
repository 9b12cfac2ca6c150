#include "loader/frozen/comparison.hpp"

#include <algorithm>
#include <bit>

#include "config/derived.hpp"
#include "config/spans.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/catalogue/time/periods.hpp"
#include "readers/catalogue/time/variable_spans.hpp"
#include "readers/catalogue/variables/channels.hpp"
#include "readers/cf/values/units.hpp"
#include "readers/cf/values/value_kinds.hpp"

namespace gridstream {
namespace {

using SpanKind = FrozenSpan::Kind;

constexpr Index kMostChannelsListed = 40;

FrozenSpan final_span(const Field& field, const Series& series, const Variable& variable, Index step_length,
                      FunctionRef<bool(Index step)> is_used) {
  if (!variable.has_own_steps() || variable.holds_at_all_times || !variable.own->has_dates()) return {};
  if (const TimeOffset* sum = sum_length_for(field, variable.name)) {
    const Index length = saturating_mul(amount_of(*sum), is_in_steps(*sum) ? step_length : 1);
    return {SpanKind::one_length, length, field.accumulate.contains(variable.name) ? Statistic::sum : Statistic::mean};
  }
  FrozenSpan span{.statistic = variable.statistic};
  const Spans* spans = variable.spans.get();
  if (spans == nullptr || !(is_over_a_span(variable.statistic) || spans->rule)) return span;
  if (has_one_length(*spans)) return {SpanKind::one_length, *spans->lengths.begin(), span.statistic};
  for (Index step = 0; step < series.timeline.steps(); ++step) {
    const Index length = is_used(step) ? spans->length(variable.own_step(step)) : Spans::kNoMap;
    if (length == Spans::kNoMap) continue;
    if (span.kind == SpanKind::untold) span = {SpanKind::one_length, length, span.statistic};
    if (!is_one_length(span.length, length)) return {SpanKind::varying, 0, span.statistic};
  }
  return span;
}

bool is_same_span(const FrozenSpan& a, const FrozenSpan& b) {
  if (is_over_a_span(a.statistic) && is_over_a_span(b.statistic) && a.statistic != b.statistic) return false;
  return a.kind == b.kind && (a.kind != SpanKind::one_length || is_one_length(a.length, b.length));
}

std::string way_to_span(const FrozenVariable& own, const FrozenSpan& wanted) {
  const std::string name = own.name;
  if (wanted.kind != SpanKind::one_length)
    return fmt::format(R"(if they mean the same, add spans = {{ "{}" = "as_stored" }})", name);
  const Index months = months_in(wanted.length);
  const std::string length = months > 0 ? fmt::format("{}month", months) : format_duration(wanted.length);
  if (own.span.kind == SpanKind::untold)
    return fmt::format(R"(say what each value covers, like spans = {{ "{}" = "{}" }})", name, length);
  return fmt::format(R"(make that span, like {} = {{ "{}" = "{}" }})",
                     wanted.statistic == Statistic::mean ? "average" : "accumulate", name, length);
}

bool is_along_grid(const std::string& kind) { return kind.starts_with("along_"); }

/// A dimension or a scalar coordinate of the offered variable.
struct OfferedAxis {
  const ChannelAxis* axis;
  Index stride;  ///< From a position to a channel.
};

std::vector<OfferedAxis> offered_axes(const FrozenVariable& variable) {
  std::vector<OfferedAxis> axes;
  Index stride = std::ssize(variable.channels);
  for (const ChannelAxis& axis : variable.axes) {
    stride /= axis.size();
    axes.push_back({&axis, stride});
  }
  for (const ChannelAxis& scalar : variable.scalars) axes.push_back({&scalar, 0});
  return axes;
}

/// Takes the namesake of `wanted`, or else another name for the same levels. An axis that shows in the names of
/// channels may also be known by its values alone.
std::optional<OfferedAxis> take_partner(std::vector<OfferedAxis>& free, const ChannelAxis& wanted, bool is_in_names) {
  const auto likeness = [&](const OfferedAxis& offered) {
    const ChannelAxis& axis = *offered.axis;
    if (axis.name == wanted.name) return 3;
    const bool has_units = !axis.units.empty() && !wanted.units.empty();
    if (axis.is_vertical && wanted.is_vertical && has_units && conversion_factor(axis.units, wanted.units)) return 2;
    return is_in_names && axis.tells_time == wanted.tells_time && have_a_position_in_common(wanted, axis) ? 1 : 0;
  };
  const auto best =
      std::max_element(free.begin(), free.end(), [&](auto a, auto b) { return likeness(a) < likeness(b); });
  if (best == free.end() || likeness(*best) == 0) return std::nullopt;
  const OfferedAxis taken = *best;
  free.erase(best);
  return taken;
}

}  // namespace

void Differences::add(const std::string& field, const std::string& cause) {
  causes_.push_back(fmt::format("field '{}': {}", field, cause));
}

void Differences::refuse_any(const std::string& subject) const {
  if (causes_.empty()) return;
  if (causes_.size() == 1) fail(ErrorCode::bad_data, "{}: {}", subject, causes_[0]);
  std::string list;
  for (std::size_t i = 0; i < causes_.size(); ++i) list += fmt::format(" ({}) {}.", i + 1, causes_[i]);
  fail(ErrorCode::bad_data, "{}, in {} ways:{}", subject, causes_.size(), list);
}

FrozenVariable describe_for_record(const Field& field, const Series& series, const Variable& variable,
                                   Index step_length, FunctionRef<bool(Index step)> is_used) {
  const bool is_static = variable.holds_at_all_times && (variable.is_static || field.samples.empty());
  FrozenVariable described{.name = variable.name,
                           .source = is_static ? FrozenVariable::Source::frozen_file : FrozenVariable::Source::files,
                           .stored = variable.description->name,
                           .units = variable.description->units,
                           .kind = std::string{kind_of_values(*variable.description)},
                           .span = final_span(field, series, variable, step_length, is_used),
                           .axes = variable.axes,
                           .scalars = variable.description->scalars};
  for (const VariableName& written : field.vars) {
    if (name_in_field(written) == variable.name) described.stored = written.stored;
  }
  if (variable.is_derived) {
    described.source = FrozenVariable::Source::derived;
    described.stored = find_derived(field, variable.name)->expression;
    described.span = {};
  }
  for (Index channel = variable.channels.begin; channel < variable.channels.end; ++channel)
    described.channels.push_back({series.channels[channel].name});
  return described;
}

std::vector<Index> find_same_channels(const FrozenVariable& wanted, const FrozenVariable& offered,
                                      std::string& further) {
  std::vector<OfferedAxis> free = offered_axes(offered);
  std::vector<Index> channels{0};
  const auto follow = [&](const ChannelAxis& axis, bool is_in_names) {
    if (!is_in_names && !axis.is_vertical) return;  // Such as the one member of a download.
    const std::optional<OfferedAxis> partner = take_partner(free, axis, is_in_names);
    if (!partner && !is_in_names) return;
    std::vector<std::optional<Index>> positions(axis.size());
    for (Index i = 0; partner && i < axis.size(); ++i) {
      const bool is_identical = partner->axis->values == axis.values && partner->axis->labels == axis.labels &&
                                conversion_factor(partner->axis->units, axis.units) == 1;
      positions[i] = is_identical ? i : find_same_position(*partner->axis, axis, i);  // Values may repeat.
    }
    std::vector<Index> longer;
    for (const Index first : channels) {
      for (const auto position : positions)
        longer.push_back(first >= 0 && position ? first + *position * partner->stride : -1);
    }
    channels = std::move(longer);
  };
  for (const ChannelAxis& axis : wanted.axes)
    follow(axis, wanted.channels[0].name.find(axis.name + "=", wanted.name.size()) != std::string::npos);
  for (const ChannelAxis& scalar : wanted.scalars) follow(scalar, false);
  for (const OfferedAxis& left : free) {
    if (left.axis->size() == 1) continue;
    further = left.axis->name;
    std::fill(channels.begin(), channels.end(), -1);
  }
  return channels;
}

std::string list_lacking(const FrozenVariable& wanted, const std::vector<Index>& found) {
  std::string level;
  for (const ChannelAxis& scalar : wanted.scalars) {
    if (scalar.is_vertical) level += fmt::format(" at {} {}", scalar.name, label_of(scalar, 0));
  }
  std::vector<std::string> names;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i] < 0) names.push_back(fmt::format("'{}'{}", wanted.channels[i].name, level));
  }
  return abridge(names, kMostChannelsListed);
}

void compare_meaning(const Field& field, const FrozenVariable& own, const FrozenVariable& frozen,
                     Differences& differences) {
  if (!same_units(usual_spelling(own.units), usual_spelling(frozen.units))) {
    differences.add(field.name, fmt::format("'{}' is in {}, and was frozen in {}; convert the files, or give the field "
                                            "a `derived` expression for it in those units",
                                            own.name, own.units, frozen.units));
  }
  if (is_along_grid(own.kind) != is_along_grid(frozen.kind) && !own.kind.empty() && !frozen.kind.empty()) {
    differences.add(field.name, fmt::format("'{}' is the part of a vector that is {}, and was frozen as {}; rotate it",
                                            own.name, own.kind, frozen.kind));
  }
  const StatedSpan* stated = span_for(field, own.name);
  if (is_same_span(own.span, frozen.span) || (stated != nullptr && stated->kind == StatedSpan::Kind::as_stored)) return;
  differences.add(field.name, fmt::format("'{}' holds {}, and was frozen with {}; {}", own.name, format_span(own.span),
                                          format_span(frozen.span), way_to_span(own, frozen.span)));
}

const FrozenVariable* find_stored(const FrozenField& field, std::string_view name) {
  const auto found = std::find_if(field.variables.begin(), field.variables.end(), [&](const FrozenVariable& one) {
    return one.name == name && one.source < FrozenVariable::Source::derived;
  });
  return found == field.variables.end() ? nullptr : &*found;
}

std::optional<std::vector<std::string>> ingredients_in_common(const Field& a, const Field& b, std::string_view name) {
  if (find_derived(a, name) == nullptr || find_derived(b, name) == nullptr) return std::nullopt;
  const Expression first = expand(a, *find_derived(a, name));
  const Expression second = expand(b, *find_derived(b, name));
  const auto is_same_step = [](const Expression::Step& x, const Expression::Step& y) {
    return x.operation == y.operation && x.name == y.name &&
           std::bit_cast<std::uint32_t>(x.number) == std::bit_cast<std::uint32_t>(y.number);
  };
  const auto is_same_name = [](const Expression::Name& x, const Expression::Name& y) {
    return x.variable == y.variable && x.positions == y.positions;
  };
  if (!std::ranges::equal(first.steps, second.steps, is_same_step) ||
      !std::ranges::equal(first.names, second.names, is_same_name))
    return std::nullopt;
  std::vector<std::string> names;
  for (const Expression::Name& one : first.names) {
    if (std::ranges::count(names, one.variable) == 0) names.push_back(one.variable);
  }
  return names;
}

}  // namespace gridstream
