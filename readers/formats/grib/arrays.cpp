#include "readers/formats/grib/arrays.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/formats/grib/cubes.hpp"
#include "readers/formats/grib/maps/schemes.hpp"
#include "readers/formats/grib/metadata/parameter.hpp"

namespace gridstream::grib {
namespace {

using Texts = std::initializer_list<std::pair<const char*, std::string>>;

struct Dimension {
  std::string path;
  Index length = 0;
};

using Dimensions = std::vector<Dimension>;

Array array_of(std::string path, const Dimensions& dimensions, Texts attributes, DType type = DType::float64) {
  Array array{.kind = Array::Kind::numbers};
  array.layout.array = std::move(path);
  array.layout.type = array.layout.stored_type = type;
  for (const Dimension& dimension : dimensions) {
    array.dimensions.push_back(dimension.path);
    array.layout.shape.push_back(dimension.length);
  }
  array.layout.extent = array.layout.shape;
  for (const auto& [name, text] : attributes) {
    if (!text.empty()) array.attributes.set(name, {.text = text});
  }
  return array;
}

std::vector<double> in_units(const std::vector<Index>& values, Index unit) {
  std::vector<double> scaled;
  scaled.reserve(values.size());
  for (const Index value : values) {
    const Index whole = value / unit;
    scaled.push_back(static_cast<double>(whole));
  }
  return scaled;
}

class Presenter {
 public:
  explicit Presenter(const Inventory& inventory) : inventory_(inventory) {}

  Presentation run() {
    for (const auto& grid : inventory_.grids) add_grid(grid);
    const std::vector<Cube> cubes = sort_into_cubes(inventory_);
    std::map<std::tuple<std::string, std::string, std::string>, std::set<std::size_t>> grids_of;
    const auto key = [](const Cube& cube) {
      return std::tuple{cube.parameter->name, cube.parameter->level_type, cube.statistic};
    };
    for (const Cube& cube : cubes) grids_of[key(cube)].insert(cube.grid);
    for (const Cube& cube : cubes) add_variable(cube, grids_of[key(cube)].size() > 1);
    for (const auto& [name, numbers] : inventory_.others) {
      Array listed = array_of(claim("unread") + "/" + name, {{"y", 1}, {"x", 1}}, {});
      listed.problem = "was not looked at; open the file again";
      add_under_its_names(std::move(listed), name, numbers);
    }
    return std::move(made_);
  }

 private:
  struct GridGroup {
    std::string path;
    Dimensions dimensions;
    std::string coordinates, mapping;
  };

  /// A variable in the making.
  struct Draft {
    std::string group;
    Dimensions dimensions;
    std::vector<std::string> coordinates;
  };

  std::string claim(const std::string& group) {
    const Index count = ++claimed_[group];
    return count == 1 ? group : fmt::format("{}_{}", group, count);
  }

  void add_numbers(Array array, std::vector<double> values) {
    made_.numbers[array.name()] = std::move(values);
    made_.arrays.push_back(std::move(array));
  }

  void add_grid(const std::shared_ptr<const Geometry>& shared) {
    const Geometry& grid = *shared;
    GridGroup& group = grids_.emplace_back(GridGroup{claim(fmt::format("grid_{}x{}", grid.rows, grid.columns)) + "/"});
    if (!grid.problem.empty()) return;
    const auto add_axis = [&](const char* name, Index length, const std::vector<double>& values, Texts attributes) {
      group.dimensions.push_back({group.path + name, length});
      if (!values.empty()) add_numbers(array_of(group.path + name, {group.dimensions.back()}, attributes), values);
    };
    if (grid.is_flat) {
      add_axis("values", grid.columns, {}, {});
    } else if (grid.mapping.is_rotated()) {
      add_axis("rlat", grid.rows, grid.y, {{"standard_name", "grid_latitude"}, {"units", "degrees"}});
      add_axis("rlon", grid.columns, grid.x, {{"standard_name", "grid_longitude"}, {"units", "degrees"}});
    } else if (grid.places_cells() || grid.y.empty()) {
      add_axis("y", grid.rows, grid.y, {{"standard_name", "projection_y_coordinate"}, {"units", "m"}});
      add_axis("x", grid.columns, grid.x, {{"standard_name", "projection_x_coordinate"}, {"units", "m"}});
    } else {
      add_axis("latitude", grid.rows, grid.y, {{"standard_name", "latitude"}, {"units", "degrees_north"}});
      add_axis("longitude", grid.columns, grid.x, {{"standard_name", "longitude"}, {"units", "degrees_east"}});
    }
    if (grid.places_cells()) add_positions(shared, group);
    if (grid.mapping.name.empty()) return;
    group.mapping = "crs";
    Array mapping = array_of(group.path + group.mapping, {}, {{"grid_mapping_name", grid.mapping.name}});
    for (const auto& [name, numbers] : grid.mapping.numbers)
      mapping.attributes.set(name, {.numbers = std::vector<Number>(numbers.begin(), numbers.end())});
    if (!grid.mapping.sweep_axis.empty()) mapping.attributes.set("sweep_angle_axis", {.text = grid.mapping.sweep_axis});
    if (grid.to_plane) mapping.attributes.set("GeoTransform", {.text = format_geotransform(*grid.to_plane)});
    add_numbers(std::move(mapping), {0});
  }

  void add_positions(const std::shared_ptr<const Geometry>& grid, GridGroup& group) {
    constexpr Index kChunkCells = 16 * kKiB;
    for (const bool is_latitude : {true, false}) {
      const std::string name = is_latitude ? "latitude" : "longitude";
      Array array = array_of(group.path + name, group.dimensions,
                             {{"standard_name", name}, {"units", is_latitude ? "degrees_north" : "degrees_east"}});
      if (grid->is_flat) {
        array.layout.chunk = {std::min(kChunkCells, grid->columns)};
      } else {
        array.layout.chunk = {std::clamp<Index>(kChunkCells / grid->columns, 1, grid->rows), grid->columns};
      }
      array.layout.scheme = position_scheme(*grid, is_latitude);
      made_.positions[array.name()] = grid;
      made_.arrays.push_back(std::move(array));
    }
    group.coordinates = "latitude longitude";
  }

  /// Adds a dimension of that name, or a scalar coordinate. Returns the dimensions of its coordinate.
  static Dimensions add_place(Draft& draft, const std::string& name, Index length, bool is_dimension) {
    if (!is_dimension) {
      draft.coordinates.push_back(name);
      return {};
    }
    draft.dimensions.push_back({draft.group + name, length});
    return {draft.dimensions.back()};
  }

  void add_coordinate(Draft& draft, const std::string& name, std::vector<double> values, Texts attributes,
                      bool is_dimension) {
    Array array = array_of(draft.group + name, add_place(draft, name, std::ssize(values), is_dimension), attributes);
    add_numbers(std::move(array), std::move(values));
  }

  void add_labels(Draft& draft, const std::string& name, std::vector<std::string> labels, Texts attributes = {}) {
    Array array =
        array_of(draft.group + name, add_place(draft, name, std::ssize(labels), labels.size() > 1), attributes);
    array.kind = Array::Kind::strings;
    made_.labels[array.name()] = std::move(labels);
    made_.arrays.push_back(std::move(array));
  }

  void add_times(Draft& draft, const Cube& cube) {
    const auto add = [&](const char* name, const Dimension& along, const std::vector<Index>& values, Index unit,
                         Texts attributes) {
      add_numbers(array_of(draft.group + name, {along}, attributes, DType::int64), in_units(values, unit));
    };
    const auto add_dates = [&](const char* name, const Dimension& along, const std::vector<Time>& times,
                               const char* standard_name) {
      add(name, along, times, kSecond,
          {{"standard_name", standard_name},
           {"units", "seconds since 1970-01-01"},
           {"calendar", "proleptic_gregorian"}});
    };
    std::vector<Index> leads = cube.leads;
    if (leads.empty()) {
      draft.dimensions = {{draft.group + "valid_time", std::ssize(cube.valid)}};
      draft.coordinates = {"time", "step"};
      add_dates("valid_time", draft.dimensions[0], cube.valid, "time");
      for (std::size_t i = 0; i < cube.valid.size(); ++i) leads.push_back(cube.valid[i] - cube.runs[i]);
    } else {
      draft.dimensions = {{draft.group + "time", std::ssize(cube.runs)}, {draft.group + "step", std::ssize(leads)}};
    }
    add_dates("time", draft.dimensions[0], cube.runs, "forecast_reference_time");
    for (const auto& [units, length] : {std::pair{"hours", kHour}, {"minutes", kMinute}, {"seconds", kSecond}}) {
      if (std::any_of(leads.begin(), leads.end(), [unit = length](Index lead) { return lead % unit != 0; })) continue;
      return add("step", draft.dimensions.back(), leads, length,
                 {{"standard_name", "forecast_period"}, {"units", units}});
    }
  }

  void add_levels(Draft& draft, const Cube& cube) {
    const Parameter& parameter = *cube.parameter;
    const bool is_pressure = parameter.level_name == "pressure_level";
    const Texts attributes{
        {"units", parameter.level_units}, {"axis", "Z"}, {"standard_name", is_pressure ? "air_pressure" : ""}};
    std::vector<double> values;
    std::vector<std::string> labels;
    for (const Level& level : cube.levels) {
      values.push_back(level.first);
      labels.push_back(fmt::format("{}-{}", level.first, level.second));
    }
    if (cube.levels[0].kind == Level::Kind::layer) return add_labels(draft, parameter.level_name, labels, attributes);
    // The one height of `t2m` is no dimension, or a job's `select` of other heights would apply to it.
    const bool is_dimension = values.size() > 1 || is_pressure || parameter.level_name == "model_level";
    add_coordinate(draft, parameter.level_name, std::move(values), attributes, is_dimension);
  }

  void add_variable(const Cube& cube, bool has_other_grids) {
    const Parameter& parameter = *cube.parameter;
    const GridGroup& place = grids_[cube.grid];
    const Geometry& grid = *inventory_.grids[cube.grid];
    Draft draft{claim(fmt::format("{}{}.{}.{}", place.path, parameter.name, parameter.level_type, cube.statistic)) +
                "/"};
    if (!cube.problem.empty()) {
      Array refused = array_of(draft.group + parameter.name, {{"y", 1}, {"x", 1}}, {});
      refused.problem = cube.problem;
      return add_under_its_names(std::move(refused), parameter.name, parameter.numbers);
    }
    add_times(draft, cube);
    add_labels(draft, "level_type", {parameter.level_type});
    add_labels(draft, "statistic", {cube.statistic});
    for (const auto& [name, value] : parameter.marks) add_coordinate(draft, name, in_units({value}, 1), {}, false);
    if (has_other_grids) add_labels(draft, "grid", {place.path.substr(5, place.path.size() - 6)});
    if (!cube.members.empty())
      add_coordinate(draft, "number", in_units(cube.members, 1), {{"standard_name", "realization"}},
                     cube.members.size() > 1);
    if (!cube.levels.empty()) add_levels(draft, cube);
    if (!place.coordinates.empty()) draft.coordinates.push_back(place.coordinates);

    std::vector<Index> chunk(draft.dimensions.size(), 1);
    for (const Dimension& dimension : place.dimensions) {
      draft.dimensions.push_back(dimension);
      chunk.push_back(dimension.length);
    }
    // A group of its own keeps a variable that is called "time" from that coordinate.
    Array array = array_of(draft.group + "maps/" + parameter.name, draft.dimensions,
                           {{"units", parameter.units},
                            {"long_name", parameter.long_name},
                            {"GRIB_parameter", parameter.numbers},
                            {"GRIB_class", parameter.archive_class},
                            {"coordinates", join(draft.coordinates, " ")},
                            {"grid_mapping", place.mapping}});
    if (parameter.is_vector_part)
      array.attributes.set("GRIB_uvRelativeToGrid",
                           {.numbers = {cube.is_along_axes ? 1.0L : 0.0L}, .type = DType::int32});
    array.layout.chunk = std::move(chunk);
    array.has_unknown_missing_values = !parameter.missing_values;
    if (const auto& missing = parameter.missing_values; missing && !missing->empty())
      array.attributes.set("missing_value", {.numbers = std::vector<Number>(missing->begin(), missing->end())});
    set_map_coding(array.layout, *cube.table, grid, inventory_.is_under_gzip);
    array.maps = cube.table;
    std::vector<std::string> remarks{grid.remark, inventory_.remark};
    std::erase(remarks, "");
    if (cube.absent_maps > 0) {
      remarks.push_back(fmt::format(
          "no message holds {} of the {} that the times, members and levels make, so their cells are missing",
          cube.absent_maps, count_of(std::ssize(cube.table->maps), "map")));
    }
    array.remark = join(remarks, "; and ");
    add_under_its_names(std::move(array), parameter.name, parameter.numbers);
  }

  void add_under_its_names(Array array, const std::string& name, const std::string& numbers) {
    array.alias = name;
    made_.arrays.push_back(array);
    array.is_second_name = true;
    for (const std::string& other : {numbers, short_name_of(name)}) {
      if (other.empty() || other == name) continue;
      array.layout.array = std::string{group_of(array.name())} + other;
      array.alias = other;
      made_.arrays.push_back(array);
    }
  }

  const Inventory& inventory_;
  Presentation made_;
  std::vector<GridGroup> grids_;
  std::map<std::string, Index> claimed_;
};

}  // namespace

Presentation present(const Inventory& inventory) { return Presenter{inventory}.run(); }

}  // namespace gridstream::grib
