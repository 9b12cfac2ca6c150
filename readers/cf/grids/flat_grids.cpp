#include "readers/cf/grids/flat_grids.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/cf/clues.hpp"
#include "readers/cf/grids/grids.hpp"
#include "readers/cf/grids/healpix.hpp"
#include "readers/cf/sites/site_lists.hpp"
#include "readers/cf/values/packing_rules.hpp"
#include "readers/formats/chunks/array_reader.hpp"

namespace gridstream {
namespace {

bool names_cells(std::string_view name) {
  return is_one_of(name, {"n_face", "n_node", "n_edge", "ncells", "cell", "cells", "ncol", "node", "nodes", "nod2",
                          "nele", "values", "rgrid"});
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

template <class Value>
void read_values(const Container& file, const Array& array, Index first, std::span<Value> values, double factor = 1) {
  const std::vector<Number> numbers = read_coordinate(file, array, {first}, std::ssize(values));
  std::transform(numbers.begin(), numbers.end(), values.begin(),
                 [&](Number number) { return static_cast<Value>(static_cast<double>(number) * factor); });
}

bool ascends_in_whole_numbers(std::span<const double> values) {
  return std::all_of(values.begin(), values.end(), [](double value) { return value == std::floor(value); }) &&
         std::adjacent_find(values.begin(), values.end(), std::greater_equal{}) == values.end();
}

/// Reads the lists of one grid. Once one of them has no room, the grid is an outline, and the others are not read.
class ListReader {
 public:
  ListReader(const Container& file, Index cells, GridMemory& memory, Grid& grid)
      : file_(file), cells_(cells), memory_(memory), grid_(grid) {}

  template <class Value>
  SharedList<Value> make(GridMemory::Fill<Value> fill, Index working_bytes = 0) {
    grid_.reading_bytes = std::max(grid_.reading_bytes, working_bytes);
    try {
      if (!grid_.is_outline) return memory_.list<Value>(cells_, fill, working_bytes);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::memory || !memory_.is_short()) throw;
      grid_.is_outline = true;
    }
    return SharedList<Value>::unread(cells_);
  }

  template <class Value>
  SharedList<Value> values(const Array& array) {
    return make<Value>([&](Index first, std::span<Value> piece) { read_values(file_, array, first, piece); },
                       bytes_to_read_from(array));
  }

  SharedList<double> degrees(const Array& array) {
    return make<double>([&](Index first, std::span<double> piece) { read_degrees(file_, array, first, piece); },
                        bytes_to_read_from(array));
  }

 private:
  const Container& file_;
  Index cells_;
  GridMemory& memory_;
  Grid& grid_;
};

/// `numbers` are those of the cells, if the file gives any.
void place_healpix_cells(const Healpix& healpix, const SharedList<double>& numbers, ListReader& lists, Grid& grid) {
  const auto is_a_cell = [&](double number) { return number >= 0 && number < static_cast<double>(healpix.cells()); };
  if (numbers.empty() ? grid.x.size() != healpix.cells()
                      : !grid.is_outline && !std::all_of(numbers.begin(), numbers.end(), is_a_cell)) {
    fail(ErrorCode::unsupported,
         "its '{}' does not fit its HEALPix grid mapping, which has {} cells; correct the mapping, or give the "
         "dimension a coordinate that numbers the cells from 0",
         grid.x.name, healpix.cells());
  }
  const auto centres = [&](int axis) {
    return lists.make<double>([&](Index cell, std::span<double> piece) {
      for (double& degrees : piece) {
        degrees = healpix.centre_of(numbers.empty() ? cell : static_cast<Index>(numbers[cell]))[axis];
        ++cell;
      }
    });
  };
  grid.latitudes = centres(0);
  grid.longitudes = centres(1);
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
    axis = last_with([&](int i) {
      return names_cells(lower(roles.names[i])) || lists_sites(index, variable, i) ||
             names_other_features(roles.names[i]);
    });
  if (axis >= 0) return axis;
  const Array* mapping = find_grid_mapping(index.file(), variable);
  const bool is_healpix = mapping != nullptr && Healpix::is_named_by(mapping->attributes);
  return last_with([&](int /*any*/) { return is_healpix || !variable.attributes.text("mesh").empty(); });
}

void read_degrees(const Container& file, const Array& array, Index first, std::span<double> degrees) {
  read_values(file, array, first, degrees, is_in_radians(array) ? 180 / std::numbers::pi : 1);
}

Index bytes_to_read_from(const Array& array) {
  const Layout& layout = array.layout;
  if (layout.chunk.empty() || !array.problem.empty()) return 0;
  return saturating_add(decoding_bytes(layout), layout.cells_bytes());
}

Grid read_flat_grid(const CoordinateIndex& index, const Array& variable, const Roles& roles, GridMemory& memory) {
  const Container& file = index.file();
  Grid grid{
      .y = {.name = std::string{kRowOfCells}, .values = {0}}, .x = {.name = roles.names[roles.x]}, .is_flat = true};
  const Array* own = file.find(variable.dimensions[roles.x]);
  const bool is_numbered = own != nullptr && own == roles.coordinates[roles.x] && own->kind == Array::Kind::numbers;
  ListReader lists{file, variable.layout.shape[roles.x], memory, grid};
  const SharedList<double> numbers = is_numbered ? lists.values<double>(*own) : SharedList<double>{};
  grid.x.has_coordinates = is_numbered && (grid.is_outline || ascends_in_whole_numbers(numbers));
  const auto count_from = [](Index first, std::span<double> piece) {
    std::iota(piece.begin(), piece.end(), static_cast<double>(first));
  };
  grid.x.values = grid.x.has_coordinates ? numbers : lists.make<double>(count_from);

  read_sites(index, variable, roles, grid);

  const CellCoordinates stored = index.cell_coordinates(variable, roles.x);
  const Array* mapping = find_grid_mapping(file, variable);
  const bool is_healpix = mapping != nullptr && Healpix::is_named_by(mapping->attributes);
  if (stored.has_positions()) {
    grid.latitude_variable = stored.latitude->name();
    grid.longitude_variable = stored.longitude->name();
    grid.latitudes = lists.degrees(*stored.latitude);
    grid.longitudes = lists.degrees(*stored.longitude);
  } else if (is_healpix) {
    place_healpix_cells(Healpix::of(mapping->attributes), numbers, lists, grid);
  }
  if (is_healpix) {
    grid.areas = lists.make<float>([](Index /*first*/, std::span<float> piece) { std::ranges::fill(piece, 1.0F); });
  } else if (stored.area != nullptr) {
    grid.areas = lists.values<float>(*stored.area);
  }
  return grid;
}

}  // namespace gridstream
