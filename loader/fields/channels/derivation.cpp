#include "loader/fields/channels/derivation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "config/derived.hpp"
#include "config/validate.hpp"
#include "core/text.hpp"
#include "loader/fields/channels/field_data.hpp"
#include "readers/catalogue/variables/channels.hpp"

namespace gridstream {
namespace {

std::vector<std::string> labels_along(const ChannelAxis& axis) {
  std::vector<std::string> labels;
  labels.reserve(axis.size());
  for (Index position = 0; position < axis.size(); ++position) labels.push_back(label_of(axis, position));
  return labels;
}

/// A stored variable as an expression names it.
struct StoredOperand {
  const Expression::Name* name;
  Index variable;
  std::vector<std::optional<Index>> chosen;  ///< For each of its axes: the position that [...] gives.
  Index maps = 1;                            ///< That are left.
};

/// Fits the inputs of one derived variable together. The one with the most maps gives the result its dimensions.
class Deriver {
 public:
  /// `variables` are all of the field's, with the stored ones complete.
  Deriver(const FieldData& field, const std::vector<Variable>& variables, const Derived& derived,
          const JobOrigin& origin)
      : spec_(*field.spec), variables_(variables), derived_(derived), origin_(origin) {
    made_.expression = expand(spec_, derived);
    made_.is_static = true;
    for (const Expression::Name& name : made_.expression.names) {
      if (const auto computed = computed_number(name)) {
        if (field.is_interpolated()) {
          refuse(fmt::format("is worked out on the field's own cells, and '{}' on the job's; use grid = \"own\"",
                             name.variable));
        }
        made_.is_static = made_.is_static && field.computed[*computed]->clock == ComputedChannel::Clock::none;
        continue;
      }
      const Index number = operands_.emplace_back(operand_named(name)).variable;
      made_.is_static = made_.is_static && variables[number].is_static;
      if (std::count(made_.variables.begin(), made_.variables.end(), number) == 0) made_.variables.push_back(number);
    }
    choose_model();
  }
  Deriver(const Deriver&) = delete;  // The operands point into the expression.
  Deriver& operator=(const Deriver&) = delete;

  /// Without its place among the channels.
  [[nodiscard]] Variable variable() const {
    Variable variable = variables_[made_.model];
    const Description& stored = *variable.description;
    const auto description = std::make_shared<Description>();
    description->name = derived_.name;
    description->units = derived_.units;
    description->long_name = derived_.expression;
    description->layout = stored.layout;
    description->grid = stored.grid;
    description->channel_axes = axes_;
    description->lead_dimension = stored.lead_dimension;
    description->gridless_values = stored.gridless_values;
    description->is_class = gives_classes();
    variable.description = description;
    variable.name = derived_.name;
    variable.axes = axes_;
    variable.cell_bytes = sizeof(float);
    variable.packing_rules.clear();
    variable.is_derived = true;
    return variable;
  }

  /// As those of a stored variable: "speed[level=500]".
  [[nodiscard]] std::vector<std::string> channel_names() const {
    return ChannelSet{Description{.channel_axes = axes_}, spec_}.names(derived_.name);
  }

  /// Once every variable has its place among the channels.
  [[nodiscard]] Derivation derivation(Index first_computed_channel) const {
    Derivation whole = made_;
    auto operand = operands_.begin();
    for (const Expression::Name& name : made_.expression.names) {
      const auto computed = computed_number(name);
      whole.inputs.push_back(computed ? Derivation::Input{.computed_channel = first_computed_channel + *computed}
                                      : Derivation::Input{.channels = channels_of(*operand++)});
    }
    return whole;
  }

 private:
  [[noreturn]] void refuse(std::string_view message) const {
    fail_at(origin_, key_of(spec_, "derived." + derived_.name), message);
  }

  /// Whether it only chooses among classes and numbers, as `where(lsm > 0.5, slt, nan)` does.
  [[nodiscard]] bool gives_classes() const {
    using Operation = Expression::Operation;
    enum class Value { number, classes, quantity };  // A choice between two is the later of them.
    std::vector<Value> stack;
    for (const Expression::Step& step : made_.expression.steps) {
      const auto operands = stack.end() - count_operands(step.operation);
      Value result = std::all_of(operands, stack.end(), [](Value one) { return one == Value::number; })
                         ? Value::number
                         : Value::quantity;
      if (step.operation == Operation::where) result = std::max(operands[1], operands[2]);
      // Two numbers that a test chooses between, as in where(x > 0, 1, 0), are meant to be averaged.
      if (step.operation == Operation::where && result == Value::number) result = Value::quantity;
      if (step.operation == Operation::name) {
        const Expression::Name& name = made_.expression.names[step.name];
        const bool is_class = !computed_number(name) && variables_[operand_named(name).variable].description->is_class;
        result = is_class ? Value::classes : Value::quantity;
      }
      stack.erase(operands, stack.end());
      stack.push_back(result);
    }
    return stack.back() == Value::classes;
  }

  [[nodiscard]] std::optional<Index> computed_number(const Expression::Name& name) const {
    const auto found = std::find(spec_.computed.begin(), spec_.computed.end(), name.variable);
    if (found == spec_.computed.end()) return std::nullopt;
    if (!name.positions.empty()) refuse(fmt::format("'{}' is one map; remove its [...]", name.variable));
    return found - spec_.computed.begin();
  }

  [[nodiscard]] StoredOperand operand_named(const Expression::Name& name) const {
    const auto is_it = [&](const Variable& one) { return !one.is_derived && one.name == name.variable; };
    const auto variable = std::find_if(variables_.begin(), variables_.end(), is_it);
    const std::vector<ChannelAxis>& axes = variable->axes;
    StoredOperand operand{&name, variable - variables_.begin(), std::vector<std::optional<Index>>(axes.size())};
    std::vector<std::string> dimensions;
    dimensions.reserve(axes.size());
    for (const ChannelAxis& axis : axes) dimensions.push_back(axis.name);
    for (const auto& [dimension, label] : name.positions) {
      const Index axis = std::find(dimensions.begin(), dimensions.end(), dimension) - dimensions.begin();
      if (axis == std::ssize(axes)) {
        refuse(fmt::format("'{}' has no dimension '{}'; {}", name.variable, dimension,
                           axes.empty() ? "remove its [...]" : suggest(dimension, dimensions)));
      }
      operand.chosen[axis] = position_of(name.variable, axes[axis], label);
    }
    for (std::size_t axis = 0; axis < axes.size(); ++axis) operand.maps *= operand.chosen[axis] ? 1 : axes[axis].size();
    return operand;
  }

  [[nodiscard]] Index position_of(const std::string& variable, const ChannelAxis& axis,
                                  const std::string& label) const {
    const std::vector<std::string> labels = labels_along(axis);
    const std::optional<double> number = parse_number(label);
    for (Index position = 0; position < axis.size(); ++position) {
      if (labels[position] == label || (number && parse_number(labels[position]) == number)) return position;
    }
    refuse(fmt::format("the field reads no {} {} of '{}'; add it to select, or choose from {}", axis.name, label,
                       variable, abridge(labels)));
  }

  /// Passes follow the chunks of the model, so among equals it is the one whose chunks cost most.
  void choose_model() {
    const auto rank = [&](const StoredOperand& operand) {
      const Variable& variable = variables_[operand.variable];
      const Description& description = *variable.description;
      return std::tuple{operand.maps, !description.is_gridless(), !variable.is_static, variable.axes.size(),
                        description.layout.chunk_bytes()};
    };
    const auto is_lower = [&](const StoredOperand& a, const StoredOperand& b) { return rank(a) < rank(b); };
    const auto widest = std::max_element(operands_.begin(), operands_.end(), is_lower);
    if (widest == operands_.end()) {
      const auto is_stored = [](const Variable& variable) { return !variable.is_derived; };
      made_.model = std::find_if(variables_.begin(), variables_.end(), is_stored) - variables_.begin();
      return;
    }
    made_.model = widest->variable;
    const std::vector<ChannelAxis>& axes = variables_[made_.model].axes;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      const bool is_named =
          axes[axis].size() > 1 || !axes[axis].labels.empty() || spec_.select.contains(axes[axis].name);
      if (is_named && !widest->chosen[axis]) axes_.push_back(axes[axis]);
    }
  }

  /// Where an operand's axis has what one of the result's channels is for.
  [[nodiscard]] Index position_for(const StoredOperand& operand, const ChannelAxis& axis, Index channel) const {
    for (auto own = axes_.rbegin(); own != axes_.rend(); channel /= own->size(), ++own) {
      if (own->name != axis.name) continue;
      if (own->values == axis.values && own->labels == axis.labels && own->units == axis.units)
        return channel % own->size();  // Values may repeat then.
      if (const auto found = find_same_position(axis, *own, channel % own->size())) return *found;
      refuse(fmt::format("along '{}', '{}' has {}, and '{}' has {}; select what both have", axis.name,
                         variables_[made_.model].name, abridge(labels_along(*own)), operand.name->variable,
                         abridge(labels_along(axis))));
    }
    refuse(fmt::format("'{0}' lies along '{1}', and '{2}' does not; choose one of its maps, like {0}[{1}={3}]",
                       operand.name->variable, axis.name, variables_[made_.model].name, label_of(axis, 0)));
  }

  /// Channels run through a variable's axes in row-major order. A variable with one map goes into all of the result's.
  [[nodiscard]] std::vector<Index> channels_of(const StoredOperand& operand) const {
    const Variable& variable = variables_[operand.variable];
    Index count = 1;
    for (const ChannelAxis& axis : axes_) count *= axis.size();
    std::vector<Index> channels(count);
    for (Index channel = 0; channel < count; ++channel) {
      Index place = 0;
      for (std::size_t i = 0; i < variable.axes.size(); ++i) {
        const ChannelAxis& axis = variable.axes[i];
        const bool is_free = !operand.chosen[i] && axis.size() > 1;
        place = place * axis.size() + (is_free ? position_for(operand, axis, channel) : operand.chosen[i].value_or(0));
      }
      channels[channel] = variable.channels.begin + place;
    }
    return channels;
  }

  const Field& spec_;
  const std::vector<Variable>& variables_;
  const Derived& derived_;
  const JobOrigin& origin_;
  Derivation made_;
  std::vector<StoredOperand> operands_;
  std::vector<ChannelAxis> axes_;  ///< Of the result.
};

/// In the order of `vars`, with a blank for each derived one. Those that only expressions name follow.
std::vector<Variable> in_order_of_vars(std::vector<Variable> stored, const Field& spec) {
  std::vector<Variable> ordered;
  for (const VariableName& listed : spec.vars) {
    const std::string& name = name_in_field(listed);
    if (find_derived(spec, name) != nullptr) {
      ordered.push_back({.name = name, .is_derived = true});
      continue;
    }
    const auto found =
        std::find_if(stored.begin(), stored.end(), [&](const Variable& one) { return one.name == name; });
    ordered.push_back(std::move(*found));
    stored.erase(found);
  }
  std::move(stored.begin(), stored.end(), std::back_inserter(ordered));
  return ordered;
}

void note_unused_derived(const Field& spec, Reporter& reporter) {
  std::set<std::string> used = names_derived_from(spec);
  for (const VariableName& name : spec.vars) used.insert(name_in_field(name));
  for (const Derived& derived : spec.derived) {
    if (used.contains(derived.name)) continue;
    reporter.note(
        fmt::format("field '{}': '{}' is derived, but is not in vars, and so is no channel", spec.name, derived.name));
  }
}

void add_derived_formulas(FieldData& field) {
  std::vector<const ComputedChannel*> channels;
  for (const Derived& derived : field.spec->derived) {
    const auto formula =
        std::make_shared<DerivedFormula>(DerivedFormula{expand(*field.spec, derived), {derived.name, derived.units}});
    ComputedChannel& channel = formula->channel;
    channel.expression = &formula->expression;
    for (const Expression::Name& name : formula->expression.names) {
      const ComputedChannel& input = field.formula(field.computed_channel_named(name.variable));
      channel.clock = std::max(channel.clock, input.clock);
      channel.place = std::max(channel.place, input.place);
    }
    field.derived_formulas.push_back(formula);
    channels.push_back(&channel);
  }
  field.computed.insert(field.computed.begin(), channels.begin(), channels.end());
}

}  // namespace

void add_derived(FieldData& field, const JobOrigin& origin, Reporter& reporter) {
  const Field& spec = *field.spec;
  if (spec.files.empty()) return add_derived_formulas(field);
  note_unused_derived(spec, reporter);
  Series& series = field.series;
  series.variables = in_order_of_vars(std::move(series.variables), spec);
  field.input_variables = std::ssize(series.variables) - std::ssize(spec.vars);

  const std::vector<Channel> stored_channels = std::exchange(series.channels, {});
  std::vector<std::optional<Deriver>> derivers(series.variables.size());
  for (Index number = 0; number < std::ssize(series.variables); ++number) {
    Variable& variable = series.variables[number];
    const Index first = std::ssize(series.channels);
    if (variable.is_derived) {
      const Deriver& deriver =
          derivers[number].emplace(field, series.variables, *find_derived(spec, variable.name), origin);
      variable = deriver.variable();
      series.size_bytes += std::ssize(variable.segments) * Index{sizeof(Segment)};
      series.size_bytes += std::ssize(variable.runs) * Index{sizeof(Run)};
      for (std::string& name : deriver.channel_names()) series.channels.push_back({std::move(name), number});
    } else {
      for (Index channel = variable.channels.begin; channel < variable.channels.end; ++channel)
        series.channels.emplace_back(stored_channels[channel]).variable = number;
    }
    variable.channels = {first, std::ssize(series.channels)};
  }
  field.derivations.resize(derivers.size());
  for (std::size_t number = 0; number < derivers.size(); ++number) {
    if (derivers[number]) field.derivations[number] = derivers[number]->derivation(field.stored_channels());
  }
}

}  // namespace gridstream
