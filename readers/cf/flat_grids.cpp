#include "readers/cf/flat_grids.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/cf/clues.hpp"
#include "readers/cf/grids.hpp"
#include "readers/cf/healpix.hpp"
#include "readers/cf/packing_rules.hpp"

namespace gridstream {
namespace {

bool names_stations(std::string_view name) {
  return name.starts_with("station") ||
         is_one_of(name, {"nstation", "nstations", "site", "sites", "obs", "nobs", "profile", "trajectory"});
}

bool names_cells(std::string_view name) {
  return is_one_of(name, {"ncells", "cell", "cells", "ncol", "node", "nodes", "nod2", "nele", "values", "rgrid"});
}

/// The dimension that a UGRID topology gives for the variable's location, or else that of its coordinates there.
std::string ugrid_dimension(const Container& file, const Array& variable) {
  const Array* mesh = file.resolve(variable.attributes.text("mesh"), variable);
  if (mesh == nullptr) return {};
  const std::string location = lower(variable.attributes.text("location"));
  if (std::string name = mesh->attributes.text(location + "_dimension"); !name.empty()) return name;
  for (const std::string& name : split(mesh->attributes.text(location + "_coordinates"), " ")) {
    const Array* coordinate = file.resolve(name, *mesh);
    if (coordinate != nullptr && coordinate->rank() == 1) return std::string{base_name(coordinate->dimensions[0])};
  }
  return {};
}

/// In pieces, since a Number is twice as large as a double.
template <class Value>
std::vector<Value> read_list(const Container& file, const Array& array, double factor = 1) {
  constexpr Index kValuesInPiece = Index{1} << 18;
  std::vector<Value> values;
  values.reserve(array.cells());
  for (Index first = 0; first < array.cells(); first += kValuesInPiece) {
    for (const Number value : read_coordinate(file, array, {first}, std::min(kValuesInPiece, array.cells() - first)))
      values.push_back(static_cast<Value>(static_cast<double>(value) * factor));
  }
  return values;
}

bool ascends_in_whole_numbers(const std::vector<double>& values) {
  return std::all_of(values.begin(), values.end(), [](double value) { return value == std::floor(value); }) &&
         std::adjacent_find(values.begin(), values.end(), std::greater_equal{}) == values.end();
}

/// `numbers` are those of the cells, if the file gives any.
void place_healpix_cells(const Healpix& healpix, const std::vector<double>& numbers, Grid& grid) {
  const auto is_a_cell = [&](double number) { return number >= 0 && number < static_cast<double>(healpix.cells()); };
  if (numbers.empty() ? grid.x.size() != healpix.cells() : !std::all_of(numbers.begin(), numbers.end(), is_a_cell)) {
    fail(ErrorCode::unsupported,
         "its '{}' does not fit its HEALPix grid mapping, which has {} cells; correct the mapping, or give the "
         "dimension a coordinate that numbers the cells from 0",
         grid.x.name, healpix.cells());
  }
  grid.latitudes.resize(grid.x.size());
  grid.longitudes.resize(grid.x.size());
  for (Index cell = 0; cell < grid.x.size(); ++cell) {
    const auto centre = healpix.centre_of(numbers.empty() ? cell : static_cast<Index>(numbers[cell]));
    grid.latitudes[cell] = centre[0];
    grid.longitudes[cell] = centre[1];
  }
}

}  // namespace

int find_cell_axis(const CoordinateIndex& index, const Array& variable, const Roles& roles) {
  const auto last_with = [&](auto test) {
    int axis = variable.rank() - 1;
    while (axis >= 0 && (axis == roles.time || !test(axis))) --axis;
    return axis;
  };
  const std::string by_topology = ugrid_dimension(index.file(), variable);
  int axis = last_with([&](int i) { return roles.names[i] == by_topology; });
  if (axis < 0) axis = last_with([&](int i) { return index.cell_coordinates(variable, i).has_positions(); });
  if (axis < 0)
    axis =
        last_with([&](int i) { return names_cells(lower(roles.names[i])) || names_stations(lower(roles.names[i])); });
  if (axis >= 0) return axis;
  const Array* mapping = find_grid_mapping(index.file(), variable);
  const bool is_healpix = mapping != nullptr && Healpix::is_named_by(mapping->attributes);
  return last_with([&](int /*any*/) { return is_healpix || !variable.attributes.text("mesh").empty(); });
}

void refuse_stations(const CoordinateIndex& index, const Array& variable, const Roles& roles) {
  const bool has_features =
      is_one_of(lower(index.file_attributes().text("featuretype")),
                {"point", "timeseries", "trajectory", "profile", "timeseriesprofile", "trajectoryprofile"});
  if (has_features || names_stations(lower(roles.names[roles.x])) ||
      index.cell_coordinates(variable, roles.x).has_station_names) {
    fail(
        ErrorCode::unsupported,
        "it is a table of stations or observations (its dimensions are {}), not a grid; read it with xarray or pandas, "
        "or put it on a grid first",
        join(roles.names, ", "));
  }
}

std::vector<double> read_degrees(const Container& file, const Array& array) {
  return read_list<double>(file, array, is_in_radians(array) ? 180 / std::numbers::pi : 1);
}

Grid read_flat_grid(const CoordinateIndex& index, const Array& variable, const Roles& roles) {
  const Container& file = index.file();
  Grid grid{
      .y = {.name = std::string{kRowOfCells}, .values = {0}}, .x = {.name = roles.names[roles.x]}, .is_flat = true};
  const Array* own = file.find(variable.dimensions[roles.x]);
  const bool is_numbered = own != nullptr && own == roles.coordinates[roles.x] && own->kind == Array::Kind::numbers;
  const std::vector<double> numbers = is_numbered ? read_list<double>(file, *own) : std::vector<double>{};
  grid.x.has_coordinates = is_numbered && ascends_in_whole_numbers(numbers);
  if (grid.x.has_coordinates) {
    grid.x.values = numbers;
  } else {
    grid.x.values.resize(variable.layout.shape[roles.x]);
    std::iota(grid.x.values.begin(), grid.x.values.end(), 0.0);
  }

  const CellCoordinates stored = index.cell_coordinates(variable, roles.x);
  const Array* mapping = find_grid_mapping(file, variable);
  const bool is_healpix = mapping != nullptr && Healpix::is_named_by(mapping->attributes);
  if (stored.has_positions()) {
    grid.latitude_variable = stored.latitude->name();
    grid.longitude_variable = stored.longitude->name();
    grid.latitudes = read_degrees(file, *stored.latitude);
    grid.longitudes = read_degrees(file, *stored.longitude);
  } else if (is_healpix) {
    place_healpix_cells(Healpix::of(mapping->attributes), numbers, grid);
  }
  if (is_healpix) {
    grid.areas.assign(grid.x.size(), 1);
  } else if (stored.area != nullptr) {
    grid.areas = read_list<float>(file, *stored.area);
  }
  return grid;
}

}  // namespace gridstream
