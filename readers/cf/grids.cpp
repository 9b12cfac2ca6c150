#include "readers/cf/grids.hpp"

#include <numeric>

#include "core/text.hpp"
#include "readers/cf/clues.hpp"
#include "readers/cf/flat_grids.hpp"
#include "readers/cf/packing_rules.hpp"
#include "readers/formats/zarr/anemoi.hpp"

namespace gridstream {
namespace {

GridAxis read_axis(const Container& file, const Array& variable, const Roles& roles, int axis) {
  GridAxis read{.name = roles.names[axis]};
  const Array* coordinate = roles.coordinates[axis];
  if (coordinate != nullptr && coordinate->kind == Array::Kind::numbers)
    read.values = read_axis_values(file, *coordinate);
  if (coordinate == nullptr || read.values.empty()) {
    read.values.resize(variable.layout.shape[axis]);
    std::iota(read.values.begin(), read.values.end(), 0.0);
    return read;
  }
  read.has_coordinates = true;
  read.geographic = axis == roles.y ? is_latitude(*coordinate) : is_longitude(*coordinate);
  if (!read.geographic) read.units = coordinate->attributes.text("units");
  return read;
}

/// Nine cells: the corners, the middles of the edges, and the centre.
std::vector<double> sample_cells(const Container& file, const Array& array) {
  const int row_axis = array.rank() - 2;
  const Index rows = array.layout.shape[row_axis];
  const Index columns = array.layout.shape.back();
  std::vector<double> samples;
  for (const Index row : {Index{0}, rows / 2, rows - 1}) {
    Position start{};
    start[row_axis] = row;
    const auto values = read_coordinate(file, array, start, columns);
    for (const Index column : {Index{0}, columns / 2, columns - 1})
      samples.push_back(static_cast<double>(values[column]));
  }
  return samples;
}

void sample_coordinates(const Container& file, const Roles& roles, Grid& grid) {
  grid.latitude_variable = roles.latitude->name();
  grid.longitude_variable = roles.longitude->name();
  const std::vector<double> latitudes = sample_cells(file, *roles.latitude);
  const std::vector<double> longitudes = sample_cells(file, *roles.longitude);
  for (std::size_t i = 0; i < latitudes.size(); ++i) {
    grid.coordinate_samples.push_back(latitudes[i]);
    grid.coordinate_samples.push_back(longitudes[i]);
  }
}

/// An anemoi dataset gives each cell its position, even where rows share a latitude and columns a longitude.
void find_geographic_axes(const Container& file, const Roles& roles, Grid& grid) {
  if (roles.latitude == nullptr || roles.longitude == nullptr) return;
  const Array* latitude_list = file.find(roles.latitude->attributes.text(zarr::kAsList));
  const Array* longitude_list = file.find(roles.longitude->attributes.text(zarr::kAsList));
  const auto lists_all_cells = [&](const Array* list) {
    return list != nullptr && list->rank() == 1 && list->cells() == grid.y.size() * grid.x.size();
  };
  if (!lists_all_cells(latitude_list) || !lists_all_cells(longitude_list)) return;
  const std::vector<double> latitudes = read_degrees(file, *latitude_list);
  const std::vector<double> longitudes = read_degrees(file, *longitude_list);
  const Index columns = grid.x.size();
  for (Index cell = 0; cell < std::ssize(latitudes); ++cell) {
    if (latitudes[cell] != latitudes[cell - cell % columns] || longitudes[cell] != longitudes[cell % columns]) return;
  }
  grid.x = {"lon", {longitudes.begin(), longitudes.begin() + columns}, true, true};
  grid.y = {"lat", grid.y.values, true, true};
  for (Index row = 0; row < grid.y.size(); ++row) grid.y.values[row] = latitudes[row * columns];
}

}  // namespace

Grid read_grid(const CoordinateIndex& index, const Array& variable, const Roles& roles) {
  const Container& file = index.file();
  Grid grid = roles.is_flat ? read_flat_grid(index, variable, roles)
                            : Grid{.y = read_axis(file, variable, roles, roles.y),
                                   .x = read_axis(file, variable, roles, roles.x)};
  if (variable.slice) find_geographic_axes(file, roles, grid);
  if (grid.y.geographic && grid.x.geographic) return grid;
  if (roles.latitude != nullptr && roles.longitude != nullptr) sample_coordinates(file, roles, grid);
  if (const Array* mapping = find_grid_mapping(file, variable)) {
    for (const auto& [name, attribute] : mapping->attributes.all()) {
      if (!attribute.numbers.empty() && !name.starts_with('_'))
        grid.projection[name] = static_cast<double>(attribute.numbers[0]);
    }
    grid.crs.read(mapping->attributes);
  }
  grid.crs.read(variable.attributes);
  grid.crs.read(index.file_attributes());
  return grid;
}

const Array* find_grid_mapping(const Container& file, const Array& variable) {
  const auto names = split(variable.attributes.text("grid_mapping"), " :");
  if (!names.empty()) return file.resolve(names[0], variable);
  // xarray often loses the attribute, and keeps the array.
  for (const char* name : {"spatial_ref", "crs"}) {
    const Array* mapping = file.resolve(name, variable);
    if (mapping != nullptr && mapping->cells() <= 1) return mapping;
  }
  return nullptr;
}

}  // namespace gridstream
