#include "readers/cf/grids/same_cells.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "readers/cf/values/units.hpp"
#include "readers/geometry/geometry.hpp"

namespace gridstream {
namespace {

std::optional<AxisMap> find_along(const GridAxis& wanted, const GridAxis& axis, bool longitude) {
  if (wanted.has_coordinates != axis.has_coordinates || wanted.size() > axis.size()) return std::nullopt;
  const auto factor = conversion_factor(wanted.units, axis.units);
  if (!factor) return std::nullopt;
  const double tolerance = std::max(axis.tolerance(), wanted.size() > 1 ? wanted.tolerance() * *factor : 0);
  const auto same = [&](Index i, Index j) {
    const double a = wanted.values[i] * *factor;
    const double b = axis.values[j];
    return std::abs(longitude ? longitude_difference(a, b) : b - a) <= tolerance || (std::isnan(a) && std::isnan(b));
  };
  for (Index first = 0; first < axis.size(); ++first) {
    for (const Index step : {1, -1}) {
      const AxisMap map{first, step, axis.size()};
      Index matched = 0;
      while (matched < wanted.size() && same(matched, map(matched))) ++matched;
      if (matched == wanted.size()) return map;
    }
  }
  return std::nullopt;
}

std::string describe(const GridAxis& axis) {
  if (!axis.has_coordinates) return fmt::format("{} cells without coordinates", axis.size());
  return fmt::format("{} cells from {:.7g} to {:.7g}{}", axis.size(), axis.values.front(), axis.values.back(),
                     axis.units.empty() ? "" : " " + axis.units);
}

std::string describe_difference(const GridAxis& wanted, const GridAxis& found) {
  return fmt::format("its '{}' has {}, against {}", found.name, describe(found), describe(wanted));
}

/// For projections that PROJ cannot tell apart: by what both files write.
std::string compare_as_written(const Grid& wanted, const Grid& grid) {
  const auto differ = [](double a, double b, double share) {
    return std::abs(a - b) > share * std::max(1.0, std::abs(a));
  };
  for (const auto& [name, value] : wanted.mapping_numbers) {
    const auto found = grid.mapping_numbers.find(name);
    // Some were saved as float32, or with few digits.
    if (found != grid.mapping_numbers.end() && differ(value, found->second, 1e-5))
      return fmt::format("has {} = {:.7g}, not {:.7g}", name, found->second, value);
  }
  const Projection& own = wanted.projection;
  const Projection& other = grid.projection;
  if (!own.empty() && !other.empty() &&
      std::ranges::find_first_of(own.definitions, other.definitions) == own.definitions.end())
    return "is written otherwise, and PROJ cannot compare the two";
  const auto has_transform = [](const Projection& one) {
    return one.unit == Projection::Unit::own && one.to_plane != Projection{}.to_plane;
  };
  for (std::size_t i = 0; has_transform(own) && has_transform(other) && i < own.to_plane.size(); ++i) {
    if (differ(own.to_plane[i], other.to_plane[i], 1e-9))
      return fmt::format("has {:.10g} in its GeoTransform, not {:.10g}", other.to_plane[i], own.to_plane[i]);
  }
  return {};
}

std::string compare_planes(const Grid& wanted, const Grid& grid, const GridMap& cells) {
  auto difference = compare_projections(wanted, grid, cells);
  if (!difference) difference = compare_as_written(wanted, grid);
  return difference->empty() ? "" : "its projection " + *difference;
}

std::string compare_coordinate_samples(const Grid& wanted, const Grid& grid) {
  constexpr double kDegrees = 1e-3;
  if (grid.moves && !wanted.moves) return fmt::format("its '{}' moves between its steps", grid.latitude_variable);
  for (std::size_t i = 0; i < std::min(wanted.coordinate_samples.size(), grid.coordinate_samples.size()); ++i) {
    if (std::abs(longitude_difference(wanted.coordinate_samples[i], grid.coordinate_samples[i])) > kDegrees) {
      return fmt::format("its 2-D coordinate '{}' has {:.7g} in place of {:.7g}",
                         i % 2 == 0 ? grid.latitude_variable : grid.longitude_variable, grid.coordinate_samples[i],
                         wanted.coordinate_samples[i]);
    }
  }
  return {};
}

/// All of them in their order; or, for fewer, those with the same numbers. Empty if one is lacking.
std::optional<AxisMap> cells_numbered_alike(const GridAxis& wanted, const GridAxis& axis) {
  if (wanted.size() == axis.size()) return AxisMap{0, 1, axis.size()};
  std::vector<Index> cells;
  cells.reserve(wanted.size());
  for (const double number : wanted.values) {
    const auto* found = std::lower_bound(axis.values.begin(), axis.values.end(), number);
    if (found == axis.values.end() || *found != number) return std::nullopt;
    cells.push_back(found - axis.values.begin());
  }
  return AxisMap::onto(std::move(cells), axis.size());
}

/// A file that gives no positions, as many of a mesh do not, is taken at its number of cells.
std::string compare_positions(const Grid& wanted, const Grid& grid, const AxisMap& cells) {
  constexpr double kDegrees = 1e-3;
  if (wanted.latitudes.empty() || grid.latitudes.empty()) return {};
  for (Index i = 0; i < wanted.x.size(); ++i) {
    const double latitude = grid.latitudes[cells(i)];
    const double longitude = grid.longitudes[cells(i)];
    if (std::abs(latitude - wanted.latitudes[i]) > kDegrees ||
        std::abs(longitude_difference(longitude, wanted.longitudes[i])) > kDegrees) {
      return fmt::format("its cell {} lies at lat {:.7g}, lon {:.7g} in place of lat {:.7g}, lon {:.7g}", cells(i),
                         latitude, longitude, wanted.latitudes[i], wanted.longitudes[i]);
    }
  }
  return {};
}

/// Sites may share a position, or have none.
std::string compare_site_names(const Grid& wanted, const Grid& grid, const AxisMap& cells) {
  const auto has_names = [](const Grid& one) {
    return !one.sites.names.empty() || (one.sites.are_marked && one.x.has_coordinates);
  };
  if (!has_names(wanted) || !has_names(grid)) return {};
  // One file's numbers may only count the sites that the other has words for.
  const auto is_numbered = [](const Grid& one) { return parse_number(one.site_name(0)).has_value(); };
  if (wanted.sites.names.empty() != grid.sites.names.empty() && is_numbered(wanted) != is_numbered(grid)) return {};
  for (Index i = 0; i < wanted.x.size(); ++i) {
    if (const std::string name = grid.site_name(cells(i)); name != wanted.site_name(i))
      return fmt::format("its site {} is '{}' in place of '{}'", cells(i), name, wanted.site_name(i));
  }
  return {};
}

std::optional<GridMap> find_in_list(const Grid& wanted, const Grid& grid, std::string& difference) {
  if (wanted.is_flat != grid.is_flat) {
    difference = grid.is_flat ? "it is a list of cells, against rows and columns"
                              : "it has rows and columns, against a list of cells";
    return std::nullopt;
  }
  const auto cells = cells_numbered_alike(wanted.x, grid.x);
  difference = cells ? compare_site_names(wanted, grid, *cells) : describe_difference(wanted.x, grid.x);
  if (cells && difference.empty()) difference = compare_positions(wanted, grid, *cells);
  if (!difference.empty()) return std::nullopt;
  return GridMap{{}, *cells};
}

}  // namespace

std::optional<GridMap> find_cells(const Grid& wanted, const Grid& grid, std::string& difference) {
  if (wanted.is_outline || grid.is_outline) return GridMap{{0, 1, grid.y.size()}, {0, 1, grid.x.size()}};
  if (wanted.is_flat || grid.is_flat) return find_in_list(wanted, grid, difference);
  const auto y = find_along(wanted.y, grid.y, false);
  const auto x = find_along(wanted.x, grid.x, wanted.x.geographic && grid.x.geographic);
  if (!y || !x) {
    difference = y ? describe_difference(wanted.x, grid.x) : describe_difference(wanted.y, grid.y);
    return std::nullopt;
  }
  difference = compare_planes(wanted, grid, {*y, *x});
  const bool same_cells =
      wanted.y.size() == grid.y.size() && wanted.x.size() == grid.x.size() && y->first == 0 && x->first == 0;
  if (difference.empty() && same_cells) difference = compare_coordinate_samples(wanted, grid);
  return difference.empty() ? std::optional{GridMap{*y, *x}} : std::nullopt;
}

bool share_a_plane(const Grid& a, const Grid& b) {
  const auto is_plane = [](const Grid& grid) {
    return grid.y.has_coordinates && grid.x.has_coordinates && is_one_of(grid.kind(), {"projected", "rotated"});
  };
  const auto y_factor = conversion_factor(a.y.units, b.y.units);
  const auto x_factor = conversion_factor(a.x.units, b.x.units);
  if (!is_plane(a) || !is_plane(b) || a.is_rotated() != b.is_rotated() || !y_factor || !x_factor) return false;
  // Axes that count the same rotated longitudes as 355 and as -5 do not meet as plain numbers.
  const auto middle = [](const Grid& grid) { return grid.x.values[grid.x.size() / 2]; };
  if (a.is_rotated() && std::abs(middle(a) - middle(b)) > 180) return false;
  const auto scaled = [](const GridAxis& axis, double factor) {
    std::vector<double> values = axis.values.to_vector();
    for (double& value : values) value *= factor;
    return values;
  };
  Grid moved = b;  // The cells of `a`, in the plane of `b`.
  moved.y.values = scaled(a.y, *y_factor);
  moved.x.values = scaled(a.x, *x_factor);
  return compare_planes(a, moved, {{0, 1, a.y.size()}, {0, 1, a.x.size()}}).empty();
}

}  // namespace gridstream
