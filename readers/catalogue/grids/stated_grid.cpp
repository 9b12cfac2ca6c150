#include "readers/catalogue/grids/stated_grid.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "readers/cf/clues.hpp"
#include "readers/cf/grids/grids.hpp"
#include "readers/formats/format.hpp"

namespace gridstream {
namespace {

Series series_of_grid(Grid grid, std::shared_ptr<const SourceFile> file) {
  Series series{.grid = std::make_shared<const Grid>(std::move(grid)), .files = {std::move(file)}};
  series.timeline.times = {0};
  return series;
}

Series global_grid(double resolution) {
  const Index rows = std::llround(180 / resolution);
  const auto axis = [&](const char* name, Index cells, double origin, double shift) {
    std::vector<double> centres(cells);
    for (Index i = 0; i < cells; ++i)
      centres[i] = origin + (static_cast<double>(i) + shift) * 180 / static_cast<double>(rows);
    return GridAxis{.name = name, .values = std::move(centres), .has_coordinates = true, .geographic = true};
  };
  auto file = std::make_shared<SourceFile>();
  file->shown = fmt::format("grid = {{ resolution = {} }}", resolution);
  return series_of_grid({.y = axis("lat", rows, -90, 0.5), .x = axis("lon", 2 * rows, 0, 0)}, std::move(file));
}

const Array* find_axis(const Container& file, Role role) {
  const auto found = std::find_if(file.arrays().begin(), file.arrays().end(), [&](const Array& array) {
    return array.rank() == 1 && array.kind == Array::Kind::numbers &&
           clue_from(&array, base_name(array.name())).role == role;
  });
  return found != file.arrays().end() ? &*found : nullptr;
}

/// The grid of a map that would lie along the file's two axes. Empty if it has none.
std::optional<Grid> grid_of_axes(const Container& file, GridMemory& memory) {
  const Array* y = find_axis(file, Role::y);
  const Array* x = find_axis(file, Role::x);
  if (y == nullptr || x == nullptr) return std::nullopt;
  Array map{.kind = Array::Kind::numbers, .dimensions = {y->dimensions[0], x->dimensions[0]}};
  map.layout.array = std::string{group_of(y->name())} + "map";
  map.layout.shape = {y->cells(), x->cells()};
  const Roles roles{.y = 0,
                    .x = 1,
                    .names = {std::string{base_name(y->name())}, std::string{base_name(x->name())}},
                    .coordinates = {y, x}};
  return read_grid(CoordinateIndex{file}, map, roles, memory);
}

/// Latitudes that are given cell by cell. Null if there are none.
const Array* find_cell_latitudes(const Container& file) {
  const Array* x = find_axis(file, Role::x);
  const auto found = std::find_if(file.arrays().begin(), file.arrays().end(), [&](const Array& array) {
    if (array.rank() != 1) return array.rank() == 2 && is_latitude(array) && !looks_auxiliary(array);
    return is_cell_latitude(array) && !array.dimensions[0].empty() &&
           (x == nullptr || x->dimensions == array.dimensions);
  });
  return found != file.arrays().end() ? &*found : nullptr;
}

Series grid_like(const std::string& like, const JobOrigin& origin, const std::shared_ptr<GridMemory>& memory,
                 const Reporter& reporter) {
  const JobOrigin folder{.file = origin.file.parent_path() / ""};
  const std::string path = find_files({like}, origin.file.parent_path()).front();
  const auto pass_interrupt_on = [&] {
    reporter.poll();
    return false;
  };
  Reporter quiet{
      {.note = [](std::string_view /*about values, which are not read*/) {}, .interrupted = pass_interrupt_on}};
  Catalogue catalogue{folder, quiet, {.grid_memory = memory, .joins_steps = false}};
  Field field{.name = "grid", .files = {like}, .duplicates = Duplicates::first};
  try {
    Series series = catalogue.open(field);
    if (!series.variables[0].description->is_gridless()) return series;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::memory || error.code() == ErrorCode::interrupted) throw;
  }
  // The target of a regridding often holds only coordinates.
  const std::shared_ptr<const SourceFile> source = find_source(Location::of(path), quiet);
  const auto file = open_container(*source);
  if (const Array* latitudes = find_cell_latitudes(*file)) {
    field.vars = {{latitudes->name()}};
    return catalogue.open(field);
  }
  if (auto grid = grid_of_axes(*file, *memory)) return series_of_grid(std::move(*grid), source);
  fail(ErrorCode::invalid_job, "{} has neither maps nor the coordinates of a grid; name a file that has",
       source->shown);
}

}  // namespace

Series open_stated_grid(const StatedGrid& stated, const JobOrigin& origin, const std::shared_ptr<GridMemory>& memory,
                        const Reporter& reporter) {
  if (stated.resolution) return global_grid(*stated.resolution);
  try {
    return grid_like(stated.like, origin, memory, reporter);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::interrupted) throw;
    fail(error.code(), "{}: {}", locate(origin, "grid.like"), error.what());
  }
}

}  // namespace gridstream
