#include "readers/catalogue/variables/channels.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/cf/values/units.hpp"

namespace gridstream {
namespace {

/// Short for a level that was saved as float32; whole numbers in full.
std::string format_level(double value) {
  const bool is_whole = value == std::floor(value) && std::abs(value) < 1e15;
  return is_whole ? fmt::format("{:.0f}", value) : fmt::format("{:.7g}", value);
}

std::string list_positions(const ChannelAxis& axis) {
  constexpr Index kMostListed = 40;
  std::vector<std::string> labels;
  labels.reserve(axis.values.size());
  for (Index position = 0; position < axis.size(); ++position) labels.push_back(label_of(axis, position));
  return abridge(labels, kMostListed);
}

std::string list_with_units(const ChannelAxis& axis) {
  return axis.units.empty() ? list_positions(axis) : list_positions(axis) + " " + axis.units;
}

/// Whole numbers match exactly, and others as far as float32 keeps them.
std::optional<Index> find_value(const ChannelAxis& axis, double value) {
  constexpr double kTolerance = 1e-5;
  const auto nearest = std::min_element(axis.values.begin(), axis.values.end(),
                                        [&](double a, double b) { return std::abs(a - value) < std::abs(b - value); });
  const bool whole = value == std::floor(value) && *nearest == std::floor(*nearest);
  if (!(std::abs(*nearest - value) <= (whole ? 0 : kTolerance * std::abs(value)))) return std::nullopt;
  return nearest - axis.values.begin();
}

std::optional<Index> find_label(const ChannelAxis& axis, const std::string& label) {
  const auto found = std::find(axis.labels.begin(), axis.labels.end(), label);
  if (found == axis.labels.end()) return std::nullopt;
  return found - axis.labels.begin();
}

/// Among labels, a number means the one that spells it, or else a position if no label is a number.
std::optional<Index> find_number(const ChannelAxis& axis, double number) {
  bool has_numeric_labels = false;
  for (Index position = 0; position < std::ssize(axis.labels); ++position) {
    const auto value = parse_number(axis.labels[position]);
    if (value == number) return position;
    has_numeric_labels = has_numeric_labels || value.has_value();
  }
  return has_numeric_labels ? std::nullopt : find_value(axis, number);
}

/// The positions that the job selects, in its order. Nothing if it does not name the dimension.
std::optional<std::vector<Index>> selected_positions(const std::string& variable, const ChannelAxis& axis,
                                                     const Field& field) {
  const auto selected = field.select.find(axis.name);
  if (selected == field.select.end()) return std::nullopt;
  std::vector<Index> positions;
  const auto add = [&](std::optional<Index> position, const std::string& written) {
    if (!position)
      fail(ErrorCode::invalid_job, "'{}' has no {} {}; choose from {}", variable, axis.name, written,
           list_with_units(axis));
    positions.push_back(*position);
  };
  for (const double number : selected->second.numbers()) add(find_number(axis, number), format_level(number));
  for (const std::string& label : selected->second.labels()) {
    const auto number = axis.labels.empty() ? parse_number(label) : std::nullopt;
    add(number ? find_value(axis, *number) : find_label(axis, label), "'" + label + "'");
  }
  return positions;
}

template <class Item>
void keep_positions(std::vector<Item>& items, const std::vector<Index>& positions) {
  if (items.empty()) return;
  std::vector<Item> kept;
  kept.reserve(positions.size());
  for (const Index position : positions) kept.push_back(items[position]);
  items = std::move(kept);
}

/// The stored axis of that name; else, since download services rename dimensions, the first that could be it.
const ChannelAxis* take_axis(std::vector<const ChannelAxis*>& free, const ChannelAxis& wanted) {
  auto found =
      std::find_if(free.begin(), free.end(), [&](const ChannelAxis* axis) { return axis->name == wanted.name; });
  if (found == free.end()) {
    found = std::find_if(free.begin(), free.end(),
                         [&](const ChannelAxis* axis) { return find_same_position(*axis, wanted, 0).has_value(); });
  }
  if (found == free.end()) return nullptr;
  const ChannelAxis* taken = *found;
  free.erase(found);
  return taken;
}

/// Where `axis` has each position of `wanted`, if it has them all.
std::optional<std::vector<Index>> find_all(const ChannelAxis& axis, const ChannelAxis& wanted) {
  std::vector<Index> positions(wanted.size());
  const bool changes_with_time = wanted.tells_time && wanted.size() == 1 && axis.size() == 1;
  const bool is_identical =
      axis.values == wanted.values && axis.labels == wanted.labels && conversion_factor(wanted.units, axis.units) == 1;
  if (changes_with_time || is_identical) {
    std::iota(positions.begin(), positions.end(), 0);  // Values may repeat then.
    return positions;
  }
  for (Index i = 0; i < wanted.size(); ++i) {
    const auto found = find_same_position(axis, wanted, i);
    if (!found) return std::nullopt;
    positions[i] = *found;
  }
  return positions;
}

/// Whether auxiliary coordinates show that numbered positions hold other things.
bool auxiliaries_differ(const ChannelAxis& axis, const ChannelAxis& wanted, const std::vector<Index>& positions) {
  if (axis.auxiliary_values.empty() || wanted.auxiliary_values.empty()) return false;
  for (Index i = 0; i < wanted.size(); ++i) {
    if (!find_value({.values = {axis.auxiliary_values[positions[i]]}}, wanted.auxiliary_values[i])) return true;
  }
  return false;
}

}  // namespace

std::optional<Index> find_same_position(const ChannelAxis& axis, const ChannelAxis& wanted, Index position) {
  if (wanted.labels.empty() != axis.labels.empty()) return std::nullopt;
  if (!wanted.labels.empty()) return find_label(axis, wanted.labels[position]);
  const auto factor = conversion_factor(wanted.units, axis.units);
  return factor ? find_value(axis, wanted.values[position] * *factor) : std::nullopt;
}

std::string label_of(const ChannelAxis& axis, Index position) {
  return axis.labels.empty() ? format_level(axis.values[position]) : axis.labels[position];
}

bool have_a_position_in_common(const ChannelAxis& a, const ChannelAxis& b) {
  for (Index position = 0; position < a.size(); ++position) {
    if (find_same_position(b, a, position)) return true;
  }
  return false;
}

ChannelSet::ChannelSet(const Description& first, const Field& field) {
  for (const ChannelAxis& stored : first.channel_axes) {
    Axis& axis = axes_.emplace_back(Axis{stored});
    const auto positions = selected_positions(first.name, stored, field);
    if (!positions) continue;
    axis.selected = true;
    axis.wanted.tells_time = false;  // The job asks for this very lead time.
    keep_positions(axis.wanted.values, *positions);
    keep_positions(axis.wanted.labels, *positions);
    keep_positions(axis.wanted.auxiliary_values, *positions);
  }
}

std::vector<ChannelAxis> ChannelSet::axes() const {
  std::vector<ChannelAxis> kept;
  kept.reserve(axes_.size());
  for (const Axis& axis : axes_) kept.push_back(axis.wanted);
  return kept;
}

std::vector<std::string> ChannelSet::names(const std::string& variable) const {
  std::vector<std::string> names{""};
  for (const auto& [wanted, selected] : axes_) {
    if (wanted.size() == 1 && !selected && wanted.labels.empty()) continue;
    std::vector<std::string> longer;
    longer.reserve(names.size() * wanted.values.size());
    for (const std::string& start : names) {
      for (Index position = 0; position < wanted.size(); ++position)
        longer.push_back(
            fmt::format("{}{}{}={}", start, start.empty() ? "" : ",", wanted.name, label_of(wanted, position)));
    }
    names = std::move(longer);
  }
  for (std::string& name : names) name = name.empty() ? variable : fmt::format("{}[{}]", variable, name);
  return names;
}

std::vector<std::string> ChannelSet::numbered_names(const std::string& variable) const {
  ChannelSet numbered = *this;
  for (Axis& axis : numbered.axes_) axis.wanted.labels.clear();
  return numbered.names(variable);
}

std::optional<std::vector<Position>> ChannelSet::find_in(const Description& stored, std::string& difference) const {
  std::vector<const ChannelAxis*> free;
  free.reserve(stored.channel_axes.size());
  for (const ChannelAxis& axis : stored.channel_axes) free.push_back(&axis);
  std::vector<Position> channels{stored.slice_at.value_or(Position{})};
  for (const auto& [wanted, selected] : axes_) {
    const ChannelAxis* axis = take_axis(free, wanted);
    if (axis == nullptr) {
      if (wanted.size() == 1 && !selected) continue;
      difference = fmt::format("it has no dimension '{}' that holds {}", wanted.name, list_with_units(wanted));
      return std::nullopt;
    }
    const auto positions = selected || axis->size() == wanted.size() ? find_all(*axis, wanted) : std::nullopt;
    if (!positions) {
      difference =
          fmt::format("its '{}' holds {}, against {}", axis->name, list_with_units(*axis), list_with_units(wanted));
      return std::nullopt;
    }
    if (auxiliaries_differ(*axis, wanted, *positions)) {
      difference = fmt::format("its coordinate along '{}' holds {}, against {}", axis->name,
                               list_positions({.values = axis->auxiliary_values}),
                               list_positions({.values = wanted.auxiliary_values}));
      return std::nullopt;
    }
    std::vector<Position> longer;
    longer.reserve(channels.size() * positions->size());
    for (Position channel : channels) {
      for (const Index position : *positions) {
        channel[axis->axis] = position;
        longer.push_back(channel);
      }
    }
    channels = std::move(longer);
  }
  for (const ChannelAxis* extra : free) {
    if (extra->size() == 1) continue;
    difference = fmt::format("it has a further dimension, '{}'", extra->name);
    return std::nullopt;
  }
  return channels;
}

}  // namespace gridstream
