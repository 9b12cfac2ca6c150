#include "readers/cf/grids/projections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/json.hpp"
#include "core/text.hpp"
#include "gridstream/error.hpp"
#include "readers/cf/values/units.hpp"
#include "readers/geometry/projections/grid_mapping.hpp"

namespace gridstream {
namespace {

using Transform6 = std::array<double, 6>;

/// Free text, such as "Polar Stereographic", is no definition: PROJ would take the nearest name in its database.
std::string definition_in(const Attributes& attributes, const char* name) {
  if (const auto code = attributes.number(name))
    return std::string_view{name}.find("epsg") != std::string::npos ? fmt::format("EPSG:{}", *code) : "";
  std::string text{trim(attributes.text(name))};
  if (text.starts_with('{')) {  // GDAL's _CRS holds one of these. Anything else is PROJJSON itself.
    const Json parts = Json::parse(text, nullptr, false);
    for (const char* key : {"wkt", "url", "projjson"}) {
      if (parts.contains(key)) return parts[key].is_string() ? parts[key].get<std::string>() : to_text(parts[key], -1);
    }
    return text;
  }
  const std::string plain = lower(text);
  const auto has = [&](std::string_view part) { return plain.find(part) != std::string::npos; };
  if (has("[\"") || has("proj=") || has("init=") || has("def:crs:") || has("/def/crs/")) return text;
  if (plain.starts_with("epsg:")) return "EPSG:" + text.substr(5);
  return plain.starts_with("esri:") || plain.starts_with("ogc:") ? text : "";
}

void add_definitions(const Attributes& attributes, std::initializer_list<const char*> names, Projection& projection) {
  for (const char* name : names) {
    std::string text = definition_in(attributes, name);
    if (!text.empty() && std::ranges::count(projection.definitions, text) == 0)
      projection.definitions.push_back(std::move(text));
  }
}

/// These name the datum too, so they come before CF's numbers.
void add_full_definitions(const Attributes& attributes, Projection& projection) {
  add_definitions(attributes,
                  {"crs_wkt", "spatial_ref", "_crs", "proj:wkt2", "proj:code", "proj:epsg", "proj:projjson"},
                  projection);
}

void add_other_definitions(const Attributes& attributes, Projection& projection) {
  add_definitions(attributes,
                  {"esri_pe_string", "wkt", "crs", "proj4", "proj4text", "proj4string", "proj4_string", "proj4_params",
                   "proj_string", "proj_params", "proj", "projection", "epsg_code", "epsg"},
                  projection);
}

GridMapping cf_mapping_of(const Attributes& attributes) {
  GridMapping mapping{.name = lower(trim(attributes.text("grid_mapping_name"))),
                      .sweep_axis = lower(attributes.text("sweep_angle_axis"))};
  if (const std::string fixed = lower(attributes.text("fixed_angle_axis"));
      mapping.sweep_axis.empty() && !fixed.empty())
    mapping.sweep_axis = fixed == "x" ? "y" : "x";
  for (const auto& [name, attribute] : attributes.all()) {
    const std::vector<Number> numbers = attributes.numbers(name);
    if (!numbers.empty()) mapping.numbers[name].assign(numbers.begin(), numbers.end());
  }
  return mapping;
}

/// What one of an axis' units is, in metres or in degrees.
struct AxisMeasure {
  Projection::Unit unit = Projection::Unit::own;
  double size = 1;
};

std::optional<AxisMeasure> axis_measure(const std::string& units) {
  using Unit = Projection::Unit;
  const std::vector<std::string> words = split(lower(units), " ");
  if (words.empty() || units == "1") return AxisMeasure{};
  const auto multiple = words.size() == 2 ? parse_number(words[0]) : std::nullopt;  // "100 m".
  const std::string name = multiple ? words[1] : join(words, "_");
  const double count = multiple.value_or(1);
  if (const auto metres = conversion_factor(name, "m")) return AxisMeasure{Unit::metres, count * *metres};
  if (is_one_of(name, {"ft", "foot", "feet"})) return AxisMeasure{};  // Which foot, only the projection says.
  if (name == "us_survey_foot") return AxisMeasure{Unit::metres, count * 1200 / 3937};
  if (conversion_factor(name, "degrees")) return AxisMeasure{Unit::degrees, count};
  if (conversion_factor(name, "rad")) return AxisMeasure{Unit::degrees, count / kRadiansPerDegree};
  if (name.starts_with("microrad")) return AxisMeasure{Unit::degrees, count * 1e-6 / kRadiansPerDegree};
  return std::nullopt;
}

/// Whether it only counts its cells, as the axes of a region that was cut from one without coordinates do.
bool only_counts_cells(const GridAxis& axis) {
  constexpr double kMostCells = 1e5;
  if (!axis.has_coordinates) return true;
  const double first = axis.values.front();
  if (axis.geographic || !axis.units.empty() || first != std::floor(first) || first < 0 || first >= kMostCells)
    return false;
  return std::ranges::adjacent_find(axis.values, [](double a, double b) { return std::abs(b - a) != 1; }) ==
         axis.values.end();
}

/// In GDAL's order, and from the outer corner of the first cell.
std::optional<Transform6> transform_in(const Attributes& attributes) {
  for (const char* name : {"geotransform", "spatial:transform", "proj:transform", "transform"}) {
    std::vector<Number> terms = attributes.numbers(name);
    if (terms.empty()) {
      for (const std::string& word : split(attributes.text(name), " ,"))
        terms.push_back(parse_number(word).value_or(kNowhere));
    }
    if (terms.size() < 6 || !std::ranges::all_of(terms, [](Number term) { return std::isfinite(term); })) continue;
    const auto term = [&](std::size_t i) { return static_cast<double>(terms[i]); };
    if (std::string_view{name} == "geotransform")
      return Transform6{term(0), term(1), term(2), term(3), term(4), term(5)};
    Transform6 turned{term(2), term(0), term(1), term(5), term(3), term(4)};
    return attributes.text("spatial:registration") == "node" ? shifted_by_cells(turned, -0.5) : turned;
  }
  return std::nullopt;
}

/// IOAPI has no coordinates, and places its grid by these attributes of the file. Its Earth is a sphere.
void read_ioapi_grid(const Attributes& attributes, Grid& grid) {
  if (attributes.find("gdtyp") == nullptr) return;
  std::map<std::string, double> numbers;
  for (const char* name : {"gdtyp", "p_alp", "p_bet", "p_gam", "xcent", "ycent", "xorig", "yorig", "xcell", "ycell"}) {
    const auto value = attributes.number(name);
    numbers[name] = value.value_or(kNowhere);
    if (value) grid.mapping_numbers.emplace(name, *value);
  }
  constexpr double kLambert = 2;
  if (numbers["gdtyp"] != kLambert || numbers["p_gam"] != numbers["xcent"] || !only_counts_cells(grid.x)) return;
  grid.projection = {
      .definitions = {fmt::format("+proj=lcc +R=6370000 +lat_1={} +lat_2={} +lon_0={} +lat_0={}", numbers["p_alp"],
                                  numbers["p_bet"], numbers["p_gam"], numbers["ycent"])},
      .to_plane =
          shifted_by_cells({numbers["xorig"], numbers["xcell"], 0, numbers["yorig"], 0, numbers["ycell"]}, 0.5)};
}

/// Sets how the grid's coordinates lie in the plane. Returns why they do not, if so.
std::string place_axes(std::span<const Attributes* const> statements, Grid& grid) {
  Projection& projection = grid.projection;
  if (only_counts_cells(grid.y) && only_counts_cells(grid.x)) {
    for (const Attributes* attributes : statements) {
      const auto transform = transform_in(*attributes);
      if (!transform) continue;
      projection.to_plane = shifted_by_cells(*transform, 0.5);
      return {};
    }
  }
  if (!grid.y.has_coordinates || !grid.x.has_coordinates || (only_counts_cells(grid.y) && only_counts_cells(grid.x))) {
    return fmt::format("neither coordinates nor a GeoTransform say where '{}' and '{}' lie in it", grid.y.name,
                       grid.x.name);
  }
  const auto y = axis_measure(grid.y.units);
  const auto x = axis_measure(grid.x.units);
  if (!y || !x || y->unit != x->unit)
    return fmt::format("its axes are in '{}' and '{}', and not in lengths or angles", grid.y.units, grid.x.units);
  projection.to_plane = {0, x->size, 0, 0, 0, y->size};
  projection.unit = x->unit;
  return {};
}

/// Returns why CF's numbers give no definition, if they mean to.
std::string add_cf_definition(const Attributes& attributes, Projection& projection) {
  const GridMapping mapping = cf_mapping_of(attributes);
  if (mapping.name.empty()) return {};
  try {
    double axis_metres = projection.unit == Projection::Unit::metres ? projection.to_plane[1] : 1;
    if (projection.unit == Projection::Unit::degrees) {
      axis_metres =
          projection.to_plane[1] * kRadiansPerDegree * attributes.number("perspective_point_height").value_or(0);
    }
    projection.definitions.push_back(mapping.definition(axis_metres));
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

const Array* find_grid_mapping(const Container& file, const Array& variable) {
  const auto names = split(variable.attributes.text("grid_mapping"), " :");
  if (!names.empty()) return file.resolve(names[0], variable);
  // xarray often loses the attribute, and keeps the array.
  const bool is_rotated = !variable.dimensions.empty() && base_name(variable.dimensions.back()) == "rlon";
  for (const char* name : {is_rotated ? "rotated_pole" : "spatial_ref", "crs"}) {
    const Array* mapping = file.resolve(name, variable);
    if (mapping != nullptr && mapping->cells() <= 1) return mapping;
  }
  return nullptr;
}

void read_projection(const CoordinateIndex& index, const Array& variable, Grid& grid) {
  const Array* array = find_grid_mapping(index.file(), variable);
  const Attributes mapping = array != nullptr ? array->attributes : Attributes{};
  for (const auto& [name, attribute] : mapping.all()) {
    if (!attribute.numbers.empty() && !name.starts_with('_'))
      grid.mapping_numbers[name] = static_cast<double>(attribute.numbers[0]);
  }
  if (grid.is_flat) return;
  const Attributes group = index.file().group_attributes(std::string{group_of(variable.name())});
  const std::array statements{&mapping, &variable.attributes, &group, &index.file_attributes()};
  const std::string unplaced = place_axes(statements, grid);
  Projection& projection = grid.projection;
  std::string unknown;
  for (const Attributes* attributes : statements) {  // The nearest to the variable that says anything counts.
    add_full_definitions(*attributes, projection);
    unknown = add_cf_definition(*attributes, projection);
    add_other_definitions(*attributes, projection);
    if (!projection.empty() || !unknown.empty()) break;
  }
  projection.problem = projection.empty() ? unknown : unplaced;
  if (projection.empty()) read_ioapi_grid(index.file_attributes(), grid);
}

void complete_grid_mapping(const Grid& grid, Attributes& mapping) {
  const Projection& projection = grid.projection;
  Projection stated;
  add_full_definitions(mapping, stated);
  add_other_definitions(mapping, stated);
  if (!projection.empty() && stated.empty() && mapping.find("grid_mapping_name") == nullptr) {
    const std::string& text = projection.definitions[0];
    mapping.set(text.find("[\"") != std::string::npos ? "crs_wkt" : "crs", {.text = text});
  }
  const bool has_transform = projection.unit == Projection::Unit::own && projection.to_plane != Projection{}.to_plane;
  if (has_transform && !transform_in(mapping))
    mapping.set("GeoTransform", {.text = format_geotransform(projection.to_plane)});
}

}  // namespace gridstream
