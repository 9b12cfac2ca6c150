#include "readers/cf/grids/grids.hpp"

#include <algorithm>
#include <numeric>

#include "core/text.hpp"
#include "core/threads/interruption.hpp"
#include "readers/cf/clues.hpp"
#include "readers/cf/grids/flat_grids.hpp"
#include "readers/cf/values/packing_rules.hpp"
#include "readers/formats/zarr/anemoi.hpp"

namespace gridstream {
namespace {

GridAxis read_axis(const Container& file, const Array& variable, const Roles& roles, int axis) {
  GridAxis read{.name = roles.names[axis]};
  const Array* coordinate = roles.coordinates[axis];
  if (coordinate != nullptr && coordinate->kind == Array::Kind::numbers)
    read.values = read_axis_values(file, *coordinate);
  if (coordinate == nullptr || read.values.empty()) {
    std::vector<double> places(variable.layout.shape[axis]);
    std::iota(places.begin(), places.end(), 0.0);
    read.values = std::move(places);
    return read;
  }
  read.has_coordinates = true;
  read.geographic = axis == roles.y ? is_latitude(*coordinate) : is_longitude(*coordinate);
  if (!read.geographic) read.units = coordinate->attributes.text("units");
  return read;
}

/// Whether the last dimension of a 2-D coordinate is the grid's y.
bool is_transposed(const Array& array, const Array& variable, const Roles& roles) {
  return !array.dimensions.back().empty() && array.dimensions.back() == variable.dimensions[roles.y];
}

/// What the first, the middle and the last row of a 2-D coordinate tell.
struct SampledRows {
  std::array<std::array<double, 3>, 3> cells{};  ///< At the sampled_cells() of the grid's y and x.
  bool follows_axis = true;                      ///< All their values are those of the grid's own axis.
};

SampledRows sample_rows(const Container& file, const Array& array, bool transposed, const GridAxis& axis, bool is_y) {
  const int row_axis = array.rank() - 2;
  const Index columns = array.layout.shape.back();
  const double tolerance = axis.tolerance();
  SampledRows sampled;
  for (std::size_t i = 0; i < 3; ++i) {
    Interruptible::poll();
    Position start{};
    const Index row = start[row_axis] = sampled_cells(array.layout.shape[row_axis])[i];
    const std::vector<Number> numbers = read_coordinate(file, array, start, columns);
    const std::vector<double> values(numbers.begin(), numbers.end());
    for (std::size_t j = 0; j < 3; ++j)
      (transposed ? sampled.cells[j][i] : sampled.cells[i][j]) = values[sampled_cells(columns)[j]];
    for (Index column = 0; column < columns; ++column) {
      const double nominal = axis.values[is_y == transposed ? column : row];
      if (std::abs(longitude_difference(nominal, values[column])) > tolerance) sampled.follows_axis = false;
    }
  }
  return sampled;
}

/// Whether the middle cell of a coordinate that has steps lies elsewhere at some of them. Each step that is looked at
/// costs a chunk, so of a long file only some are.
bool moves_between_steps(const Container& file, const Array& array) {
  constexpr Index kMostSteps = 24;
  constexpr double kSameDegrees = 1e-4;
  if (array.rank() != 3 || array.layout.shape[0] < 2) return false;
  const std::vector<Index>& shape = array.layout.shape;
  const auto at = [&](Index step) {
    Interruptible::poll();
    return static_cast<double>(read_coordinate(file, array, {step, shape[1] / 2, shape[2] / 2}, 1)[0]);
  };
  const double first = at(0);
  const Index count = std::min(shape[0], kMostSteps);
  for (Index i = 1; i < count; ++i) {
    if (std::abs(longitude_difference(first, at(i * (shape[0] - 1) / (count - 1)))) > kSameDegrees) return true;
  }
  return false;
}

/// The grid stays rectilinear if they only repeat its axes. MOM's do not: its axes are nominal north of 65 degrees.
void sample_coordinates(const Container& file, const Array& variable, const Roles& roles, Grid& grid) {
  const SampledRows latitudes =
      sample_rows(file, *roles.latitude, is_transposed(*roles.latitude, variable, roles), grid.y, true);
  const SampledRows longitudes =
      sample_rows(file, *roles.longitude, is_transposed(*roles.longitude, variable, roles), grid.x, false);
  grid.moves = moves_between_steps(file, *roles.latitude) || moves_between_steps(file, *roles.longitude);
  if (grid.is_rectilinear() && latitudes.follows_axis && longitudes.follows_axis && !grid.moves) return;
  grid.latitude_variable = roles.latitude->name();
  grid.longitude_variable = roles.longitude->name();
  for (std::size_t i = 0; i < 9; ++i) {
    grid.coordinate_samples.push_back(latitudes.cells[i / 3][i % 3]);
    grid.coordinate_samples.push_back(longitudes.cells[i / 3][i % 3]);
  }
}

/// Beside axes of latitude and longitude, a map in degrees north may be data, such as where a storm came from. So it
/// must be named as a coordinate, or have MOM's name for one.
bool may_beat_axes(const CoordinateIndex& index, const Array& variable, const Array& latitude) {
  return std::ranges::count(index.listed(variable), &latitude) > 0 ||
         lower(base_name(latitude.name())).starts_with("geolat");
}

/// An anemoi dataset gives each cell its position, even where rows share a latitude and columns a longitude.
void find_geographic_axes(const Container& file, const Roles& roles, Grid& grid) {
  const Array* latitude_list = file.find(roles.latitude->attributes.text(zarr::kAsList));
  const Array* longitude_list = file.find(roles.longitude->attributes.text(zarr::kAsList));
  const auto lists_all_cells = [&](const Array* list) {
    return list != nullptr && list->rank() == 1 && list->cells() == grid.y.size() * grid.x.size();
  };
  if (!lists_all_cells(latitude_list) || !lists_all_cells(longitude_list)) return;
  const Index columns = grid.x.size();
  const Index rows_in_piece = std::max<Index>(GridMemory::kValuesInPiece / columns, 1);
  std::vector<double> y, x, latitudes, longitudes;
  for (Index row = 0; row < grid.y.size(); row += rows_in_piece) {
    Interruptible::poll();
    latitudes.resize(std::min(rows_in_piece, grid.y.size() - row) * columns);
    longitudes.resize(latitudes.size());
    read_degrees(file, *latitude_list, row * columns, latitudes);
    read_degrees(file, *longitude_list, row * columns, longitudes);
    if (row == 0) x.assign(longitudes.begin(), longitudes.begin() + columns);
    for (Index cell = 0; cell < std::ssize(latitudes); ++cell) {
      if (cell % columns == 0) y.push_back(latitudes[cell]);
      if (latitudes[cell] != y.back() || longitudes[cell] != x[cell % columns]) return;
    }
  }
  grid.x = {"lon", std::move(x), true, true};
  grid.y = {"lat", std::move(y), true, true};
}

/// The chunks that one row of a 2-D coordinate lies in.
Index bytes_under_a_row(const Array& array) {
  const Layout& layout = array.layout;
  if (layout.chunk.empty()) return 0;
  return saturating_mul(layout.cells_bytes(), ceil_div(layout.shape.back(), layout.chunk.back()));
}

/// For a grid whose cells each have a latitude and a longitude. It keeps only a few of them.
void look_at_positions(const Container& file, const Array& variable, const Roles& roles, GridMemory& memory,
                       Grid& grid) {
  const Index working_bytes = std::max(bytes_to_read_from(*roles.latitude), bytes_to_read_from(*roles.longitude));
  grid.reading_bytes = std::max(
      grid.reading_bytes, working_bytes + bytes_under_a_row(*roles.latitude) + bytes_under_a_row(*roles.longitude));
  try {
    memory.work(working_bytes, [&] {
      if (variable.slice) find_geographic_axes(file, roles, grid);
      if (!variable.slice || !grid.is_rectilinear()) sample_coordinates(file, variable, roles, grid);
    });
  } catch (const Error& error) {
    if (error.code() != ErrorCode::memory || !memory.is_short()) throw;
    grid.is_outline = true;
  }
}

}  // namespace

Grid read_grid(const CoordinateIndex& index, const Array& variable, const Roles& roles, GridMemory& memory) {
  const Container& file = index.file();
  Grid grid = roles.is_flat ? read_flat_grid(index, variable, roles, memory)
                            : Grid{.y = read_axis(file, variable, roles, roles.y),
                                   .x = read_axis(file, variable, roles, roles.x)};
  if (roles.latitude != nullptr && roles.longitude != nullptr &&
      (variable.slice || !grid.is_rectilinear() || may_beat_axes(index, variable, *roles.latitude)))
    look_at_positions(file, variable, roles, memory, grid);
  if (!grid.y.geographic || !grid.x.geographic) read_projection(index, variable, grid);
  return grid;
}

}  // namespace gridstream
