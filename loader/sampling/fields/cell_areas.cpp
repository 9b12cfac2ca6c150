#include "loader/sampling/fields/cell_areas.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "loader/sampling/fields/voronoi.hpp"

namespace gridstream {
namespace {

/// Empty unless the cells come ring after ring, from one pole towards the other, and evenly spaced within each ring.
std::vector<float> areas_in_rings(const Grid& grid) {
  constexpr double kUnevenness = 0.01;
  std::vector<double> latitudes;
  std::vector<Range> rings;
  for (Index cell = 0; cell < grid.x.size(); ++cell) {
    if (rings.empty() || grid.latitudes[cell] != latitudes.back()) {
      if (!rings.empty() && rings.back().size() < 2) return {};
      latitudes.push_back(grid.latitudes[cell]);
      rings.push_back({cell, cell});
    }
    ++rings.back().end;
  }
  const bool is_ordered = std::is_sorted(latitudes.begin(), latitudes.end()) ||
                          std::is_sorted(latitudes.begin(), latitudes.end(), std::greater{});
  if (rings.back().size() < 2 || !is_ordered) return {};

  std::vector<float> areas(grid.x.size());
  for (Index number = 0; number < std::ssize(rings); ++number) {
    const Range ring = rings[number];
    std::vector<double> steps;
    for (Index cell = ring.begin + 1; cell < ring.end; ++cell)
      steps.push_back(std::abs(longitude_difference(grid.longitudes[cell - 1], grid.longitudes[cell])));
    const double width = *std::min_element(steps.begin(), steps.end());
    // A region across the meridian has one jump in each ring.
    const auto is_jump = [&](double step) { return !(step <= width * (1 + kUnevenness)); };
    if (!(width > 0) || std::count_if(steps.begin(), steps.end(), is_jump) > 1) return {};
    std::fill(areas.begin() + ring.begin, areas.begin() + ring.end,
              static_cast<float>(band_height(latitudes, number) * width * kRadiansPerDegree));
  }
  return areas;
}

}  // namespace

std::vector<float> cell_areas(const Grid& grid) {
  if (!grid.areas.empty() || grid.latitudes.empty()) return grid.areas;
  std::vector<float> areas = areas_in_rings(grid);
  return areas.empty() ? voronoi_areas(grid.latitudes, grid.longitudes) : areas;
}

std::array<double, 2> distances_to_neighbours(const std::vector<double>& degrees, Index cell) {
  const Index last = std::ssize(degrees) - 1;
  if (last == 0) return {1, 1};
  const auto after = [&](Index i) { return longitude_difference(degrees[i], degrees[i + 1]); };
  return {after(std::max<Index>(cell - 1, 0)), after(std::min(cell, last - 1))};
}

double band_height(const std::vector<double>& latitudes, Index row) {
  const auto [before, after] = distances_to_neighbours(latitudes, row);
  const auto sine = [](double edge) { return std::sin(std::clamp(edge, -90.0, 90.0) * kRadiansPerDegree); };
  return std::abs(sine(latitudes[row] + after / 2) - sine(latitudes[row] - before / 2));
}

}  // namespace gridstream
