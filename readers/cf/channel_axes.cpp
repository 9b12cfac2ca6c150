#include "readers/cf/channel_axes.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/cf/clues.hpp"
#include "readers/cf/values/packing_rules.hpp"

namespace gridstream {
namespace {

std::vector<double> positions_up_to(Index count) {
  std::vector<double> positions(count);
  std::iota(positions.begin(), positions.end(), 0.0);
  return positions;
}

void read_labels(const Container& file, const Array& coordinate, ChannelAxis& axis) {
  if (coordinate.cells() > kMaxHeaderBytes || !coordinate.problem.empty()) return;
  std::vector<std::string> labels = file.read_text(coordinate);
  const std::set<std::string_view> distinct(labels.begin(), labels.end());
  if (distinct.size() != labels.size() || distinct.contains("")) return;
  const std::vector<Number> positions = coordinate.attributes.numbers(kSourcePositions);
  if (positions.size() == labels.size()) {
    axis.values.assign(positions.begin(), positions.end());
  } else {
    axis.values = positions_up_to(std::ssize(labels));
  }
  axis.labels = std::move(labels);
}

/// Not so the version of a download, a grid mapping, or the place of a satellite or of a picture's centre.
bool says_what_a_map_is(const Array& scalar) {
  const Role role = clue_from(&scalar, "").role;
  const bool is_place = role == Role::y || role == Role::x || is_latitude(scalar) || is_longitude(scalar);
  const bool is_mapping =
      scalar.attributes.find("grid_mapping_name") != nullptr || scalar.attributes.find("crs_wkt") != nullptr;
  return !is_place && !is_mapping && !tells_time(scalar) &&
         !is_one_of(lower(base_name(scalar.name())), {"expver", "spatial_ref", "crs"});
}

}  // namespace

std::vector<ChannelAxis> ChannelAxes::dimensions_of(const Array& variable, const Roles& roles) {
  std::vector<ChannelAxis> axes;
  for (int axis = 0; axis < variable.rank(); ++axis) {
    if (axis == roles.time || axis == roles.y || axis == roles.x || axis == roles.merge) continue;
    if (variable.slice && axis == variable.slice->axis) continue;
    if (variable.layout.shape[axis] > kMaxChannels) {
      fail(ErrorCode::unsupported,
           "it has more than {} channels; if '{}' is time, say so with dims = {{ time = \"{}\" }}", kMaxChannels,
           roles.names[axis], roles.names[axis]);
    }
    ChannelAxis& added = axes.emplace_back(dimension(variable, roles, axis));
    added.name = roles.names[axis];
    added.axis = axis;
    added.is_vertical = added.is_vertical || is_vertical(nullptr, added.name);
  }
  return axes;
}

/// By its own coordinate; else by labels along it; else by position.
ChannelAxis ChannelAxes::dimension(const Array& variable, const Roles& roles, int axis) {
  const Index length = variable.layout.shape[axis];
  const Array* own = roles.coordinates[axis];
  if (own != nullptr && read(*own).size() == length) return read(*own);
  Arrays others = index_.along(variable, axis);
  std::stable_partition(others.begin(), others.end(),
                        [&](const Array* array) { return array->name() == variable.dimensions[axis]; });
  for (const Array* array : others) {
    if (holds_text(*array) && read(*array).size() == length) return read(*array);
  }
  ChannelAxis numbered{.values = positions_up_to(length)};
  for (const Array* array : index_.listed(variable)) {
    const bool is_along = array->rank() == 1 && !array->dimensions[0].empty() &&
                          array->dimensions[0] == variable.dimensions[axis] && array->cells() == length;
    if (is_along && numbered.auxiliary_values.empty() && says_what_a_map_is(*array))
      numbered.auxiliary_values = read(*array).values;
  }
  return numbered;
}

std::vector<ChannelAxis> ChannelAxes::scalars_of(const Array& variable, const Roles& roles) {
  Arrays arrays = index_.listed(variable);
  // Where the variable lists none, those that are named like one stand for the whole file.
  if (arrays.empty()) arrays = index_.singles(variable);
  const std::string mapping = variable.attributes.text("grid_mapping");
  std::vector<ChannelAxis> scalars;
  for (const Array* array : arrays) {
    if (!is_single(*array) || !array->problem.empty() || !says_what_a_map_is(*array) || array->name() == mapping)
      continue;
    const bool is_along_a_dimension = array->rank() > 0 && !array->dimensions[0].empty() &&
                                      std::find(variable.dimensions.begin(), variable.dimensions.end(),
                                                array->dimensions[0]) != variable.dimensions.end();
    if (is_along_a_dimension) {
      // It tells no more than the dimension does, if that has a coordinate; and it changes with a time dimension.
      const auto axis = std::find(variable.dimensions.begin(), variable.dimensions.end(), array->dimensions[0]) -
                        variable.dimensions.begin();
      if (axis == roles.time || roles.coordinates[axis] != nullptr || holds_text(*array)) continue;
    } else if (array->rank() == 1 && array->name() == array->dimensions[0] &&
               variable.attributes.text("coordinates").empty()) {
      continue;  // The one level of other variables.
    }
    if (read(*array).size() == 1) scalars.push_back(read(*array));
  }
  return scalars;
}

const ChannelAxis& ChannelAxes::read(const Array& coordinate) {
  if (const auto known = known_.find(&coordinate); known != known_.end()) return known->second;
  ChannelAxis axis{.name = std::string{base_name(coordinate.name())},
                   .axis = -1,
                   .coordinate = coordinate.name(),
                   .units = coordinate.attributes.text("units"),
                   .standard_name = coordinate.attributes.text("standard_name"),
                   .tells_time = holds_dates(coordinate) || lead_time_unit(coordinate)};
  axis.is_vertical = is_vertical(&coordinate, axis.name);
  if (holds_text(coordinate)) {
    read_labels(index_.file(), coordinate, axis);
  } else if (coordinate.kind == Array::Kind::numbers) {
    axis.values = read_axis_values(index_.file(), coordinate);
    axis.has_coordinates = true;
  }
  return known_[&coordinate] = std::move(axis);
}

}  // namespace gridstream
