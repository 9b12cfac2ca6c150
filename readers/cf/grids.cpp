#include "readers/cf/grids.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/cf/packing_rules.hpp"

namespace gridstream {
namespace {

/// The coordinate's values and true; or 0, 1, 2... and false, if there is none or some of it is missing.
std::pair<std::vector<double>, bool> values_along(const Container& file, const Array& variable, const Roles& roles,
                                                  int axis) {
  std::vector<double> values(variable.layout.shape[axis]);
  if (const Array* coordinate = roles.coordinates[axis];
      coordinate != nullptr && coordinate->kind == Array::Kind::numbers) {
    const auto numbers = read_coordinate(file, *coordinate);
    std::transform(numbers.begin(), numbers.end(), values.begin(),
                   [](Number number) { return static_cast<double>(number); });
    const bool finite = std::all_of(values.begin(), values.end(), [](double value) { return std::isfinite(value); });
    // h5py users often attach scales that they never fill.
    if (finite &&
        (values.size() == 1 || std::adjacent_find(values.begin(), values.end(), std::not_equal_to{}) != values.end()))
      return {values, true};
  }
  std::iota(values.begin(), values.end(), 0.0);
  return {values, false};
}

GridAxis read_axis(const Container& file, const Array& variable, const Roles& roles, int axis) {
  auto [values, has_coordinates] = values_along(file, variable, roles, axis);
  const auto geographic = axis == roles.y ? is_latitude : is_longitude;
  return {roles.names[axis], std::move(values), has_coordinates,
          has_coordinates && geographic(*roles.coordinates[axis])};
}

/// Nine cells: the corners, the middles of the edges, and the centre.
void sample_coordinates(const Container& file, const Roles& roles, Grid& grid) {
  grid.latitude_variable = roles.latitude->name();
  grid.longitude_variable = roles.longitude->name();
  grid.coordinate_samples.resize(18);
  for (const Array* array : {roles.latitude, roles.longitude}) {
    const Index rows = array->layout.shape[array->rank() - 2];
    const Index columns = array->layout.shape.back();
    Index next = array == roles.latitude ? 0 : 1;
    for (const Index row : {Index{0}, rows / 2, rows - 1}) {
      Position start{};
      start[array->rank() - 2] = row;
      const auto values = read_coordinate(file, *array, start, columns);
      for (const Index column : {Index{0}, columns / 2, columns - 1}) {
        grid.coordinate_samples[next] = static_cast<double>(values[column]);
        next += 2;
      }
    }
  }
}

}  // namespace

Grid read_grid(const Container& file, const Array& variable, const Roles& roles) {
  Grid grid{.y = read_axis(file, variable, roles, roles.y), .x = read_axis(file, variable, roles, roles.x)};
  if (grid.y.geographic && grid.x.geographic) return grid;
  if (roles.latitude != nullptr && roles.longitude != nullptr) sample_coordinates(file, roles, grid);
  const auto mapping_names = split(variable.attributes.text("grid_mapping"), " :");
  if (const Array* mapping = mapping_names.empty() ? nullptr : file.resolve(mapping_names[0], variable)) {
    for (const auto& [name, attribute] : mapping->attributes.all()) {
      if (!attribute.numbers.empty() && !name.starts_with('_'))
        grid.projection[name] = static_cast<double>(attribute.numbers[0]);
    }
  }
  return grid;
}

std::vector<ChannelAxis> read_channel_axes(const Container& file, const Array& variable, const Roles& roles) {
  std::vector<ChannelAxis> axes;
  Index channels = 1;
  for (int axis = 0; axis < variable.rank(); ++axis) {
    if (axis == roles.time || axis == roles.y || axis == roles.x || axis == roles.merge) continue;
    channels = saturating_mul(channels, variable.layout.shape[axis]);
    if (channels > kMaxChannels) {
      fail(ErrorCode::unsupported, "it has more than {} channels; if '{}' is time, say so with --dims time={}",
           kMaxChannels, roles.names[axis], roles.names[axis]);
    }
    auto [values, has_coordinates] = values_along(file, variable, roles, axis);
    axes.push_back({roles.names[axis], axis, std::move(values), has_coordinates});
  }
  return axes;
}

}  // namespace gridstream
