#include "readers/catalogue/channels.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

/// Short for a level that was saved as float32; whole numbers in full.
std::string label(double value) {
  return value == std::floor(value) && std::abs(value) < 1e15 ? fmt::format("{:.0f}", value)
                                                              : fmt::format("{:.7g}", value);
}

std::string list_values(const ChannelAxis& axis) {
  std::vector<std::string> labels;
  labels.reserve(axis.values.size());
  for (const double value : axis.values) labels.push_back(label(value));
  return abridge(labels, 40);
}

std::optional<Index> find_value(const ChannelAxis& axis, double value) {
  const auto nearest = std::min_element(axis.values.begin(), axis.values.end(),
                                        [&](double a, double b) { return std::abs(a - value) < std::abs(b - value); });
  const bool whole = value == std::floor(value) && *nearest == std::floor(*nearest);
  if (!(std::abs(*nearest - value) <= (whole ? 0 : 1e-5 * std::abs(value)))) return std::nullopt;
  return nearest - axis.values.begin();
}

/// The stored axis of that name; else, since download services rename dimensions, the first that is still free.
const ChannelAxis* take_axis(std::vector<const ChannelAxis*>& free, const ChannelAxis& wanted) {
  auto found =
      std::find_if(free.begin(), free.end(), [&](const ChannelAxis* axis) { return axis->name == wanted.name; });
  if (found == free.end()) {
    found = std::find_if(free.begin(), free.end(), [&](const ChannelAxis* axis) {
      return axis->values.size() > 1 || find_value(*axis, wanted.values[0]);
    });
  }
  if (found == free.end()) return nullptr;
  const ChannelAxis* taken = *found;
  free.erase(found);
  return taken;
}

}  // namespace

ChannelSet::ChannelSet(const Description& first, const std::map<std::string, std::vector<double>>& select) {
  for (const ChannelAxis& stored : first.channel_axes) {
    const auto chosen = select.find(stored.name);
    Axis axis{stored, chosen != select.end()};
    if (axis.selected) {
      axis.wanted.values.clear();
      for (const double value : chosen->second) {
        const auto found = find_value(stored, value);
        if (!found)
          fail(ErrorCode::invalid_job, "'{}' has no {} {}; choose from {}", first.name, stored.name, label(value),
               list_values(stored));
        axis.wanted.values.push_back(stored.values[*found]);
      }
    }
    axes_.push_back(std::move(axis));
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
  for (const Axis& axis : axes_) {
    if (axis.wanted.values.size() == 1 && !axis.selected) continue;
    std::vector<std::string> longer;
    for (const std::string& start : names) {
      for (const double value : axis.wanted.values)
        longer.push_back(fmt::format("{}{}{}={}", start, start.empty() ? "" : ",", axis.wanted.name, label(value)));
    }
    names = std::move(longer);
  }
  for (std::string& name : names) name = name.empty() ? variable : fmt::format("{}[{}]", variable, name);
  return names;
}

std::optional<std::vector<Position>> ChannelSet::find_in(const Description& stored, std::string& difference) const {
  std::vector<const ChannelAxis*> free;
  free.reserve(stored.channel_axes.size());
  for (const ChannelAxis& axis : stored.channel_axes) free.push_back(&axis);
  std::vector<Position> positions{Position{}};
  for (const Axis& entry : axes_) {
    const ChannelAxis& wanted = entry.wanted;
    const ChannelAxis* axis = take_axis(free, wanted);
    if (axis == nullptr && wanted.values.size() == 1 && !entry.selected) continue;
    difference = axis == nullptr ? fmt::format("it has no dimension '{}'", wanted.name)
                                 : fmt::format("its '{}' holds {}, against {}", axis->name, list_values(*axis),
                                               list_values(wanted));
    if (axis == nullptr || (!entry.selected && axis->values.size() != wanted.values.size())) return std::nullopt;
    const bool identical = axis->values == wanted.values;  // Values may repeat then.
    std::vector<Position> longer;
    for (Position position : positions) {
      for (Index i = 0; i < std::ssize(wanted.values); ++i) {
        const auto found = identical ? i : find_value(*axis, wanted.values[i]);
        if (!found) return std::nullopt;
        position[axis->axis] = *found;
        longer.push_back(position);
      }
    }
    positions = std::move(longer);
  }
  for (const ChannelAxis* extra : free) {
    difference = fmt::format("it has a further dimension, '{}'", extra->name);
    if (extra->values.size() > 1) return std::nullopt;
  }
  return positions;
}

}  // namespace gridstream
