#include "readers/geometry/areas/cell_areas.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/threads/interruption.hpp"
#include "readers/geometry/areas/voronoi.hpp"
#include "readers/geometry/axis_cells.hpp"

namespace gridstream {
namespace {

/// Empty unless the cells come ring after ring, from one pole towards the other, and evenly spaced within each ring.
std::vector<float> areas_in_rings(const Grid& grid, GridMemory& memory) {
  constexpr double kUnevenness = 0.01;
  const auto begins_ring = [&](Index cell) { return cell == 0 || grid.latitudes[cell] != grid.latitudes[cell - 1]; };
  Index count = 0;
  for (Index cell = 0; cell < grid.x.size(); ++cell) {
    if (!begins_ring(cell)) continue;
    if (cell + 1 == grid.x.size() || begins_ring(cell + 1)) return {};  // A ring has several cells.
    ++count;
  }
  const GridMemory::Hold held = memory.hold(count * Index{2 * sizeof(double) + sizeof(Range)});
  std::vector<double> latitudes;
  std::vector<Range> rings;
  latitudes.reserve(count);
  rings.reserve(count);
  for (Index cell = 0; cell < grid.x.size(); ++cell) {
    if (begins_ring(cell)) {
      latitudes.push_back(grid.latitudes[cell]);
      rings.push_back({cell, cell});
    }
    ++rings.back().end;
  }
  const bool is_ordered = std::is_sorted(latitudes.begin(), latitudes.end()) ||
                          std::is_sorted(latitudes.begin(), latitudes.end(), std::greater{});
  if (!is_ordered) return {};

  const std::vector<double> heights = band_heights(latitudes);
  std::vector<float> areas(grid.x.size());
  for (Index number = 0; number < std::ssize(rings); ++number) {
    const Range ring = rings[number];
    Interruptible::poll();
    const auto step_to = [&](Index cell) {
      return std::abs(longitude_difference(grid.longitudes[cell - 1], grid.longitudes[cell]));
    };
    double width = step_to(ring.begin + 1);
    for (Index cell = ring.begin + 2; cell < ring.end; ++cell) width = std::min(width, step_to(cell));
    Index jumps = 0;  // A region across the meridian has one in each ring.
    for (Index cell = ring.begin + 1; cell < ring.end; ++cell)
      jumps += step_to(cell) <= width * (1 + kUnevenness) ? 0 : 1;
    if (!(width > 0) || jumps > 1) return {};
    std::fill(areas.begin() + ring.begin, areas.begin() + ring.end,
              static_cast<float>(heights[number] * width * kRadiansPerDegree));
  }
  return areas;
}

/// The only cell of an axis is taken to be a degree wide.
std::array<double, 2> reach_in_degrees(const AxisSpacing& spacing, std::span<const double> centres, Index cell) {
  return centres.size() > 1 ? spacing.reach(cell) : std::array{0.5, 0.5};
}

/// One step from a centre, by the neighbours on either side that have a position.
Vector3 step_between(const Vector3& before, const Vector3& centre, const Vector3& after) {
  if (std::isnan(before.x)) return std::isnan(after.x) ? Vector3{} : after - centre;
  if (std::isnan(after.x)) return centre - before;
  const Vector3 both = after - before;
  return {both.x / 2, both.y / 2, both.z / 2};
}

/// For some rows of a window that follow each other in the grid, going by `step`. `columns` of the grid hold theirs.
void scan_adjacent_rows(const Geometry& geometry, const CellWindow& window, Range rows, Index step, Range columns,
                        GridMemory& memory, CellVisitor<double> visit) {
  const Grid& grid = geometry.grid();
  const Range in_grid{0, grid.y.size()};
  const Index lead = in_grid.contains(window.cells.y(rows.begin) - step) ? 1 : 0;
  const Index trail = in_grid.contains(window.cells.y(rows.end - 1) + step) ? 1 : 0;
  const CellWindow around{
      {{window.cells.y(rows.begin) - lead * step, step, grid.y.size()}, {columns.begin, 1, grid.x.size()}},
      rows.size() + lead + trail,
      columns.size()};

  // Each has a cell without a position at either end.
  const std::vector<Vector3> no_row(columns.size() + 2, Vector3::of({}));
  std::vector<Vector3> before = no_row, own = no_row, after = no_row;
  std::vector<double> areas(window.columns);
  const auto take_row_after = [&](Index row) {
    for (Index i = 0; rows.contains(row) && i < window.columns; ++i) {
      const Index x = window.cells.x(i) - columns.begin + 1;
      const Vector3 normal =
          cross(step_between(before[x], own[x], after[x]), step_between(own[x - 1], own[x], own[x + 1]));
      areas[i] = std::isnan(own[x].x) ? kNowhere : normal.length();
    }
    if (rows.contains(row)) visit(row, 0, areas);
    before.swap(own);
    own.swap(after);
  };
  geometry.scan_places(around, memory, [&](Index row, Index first, std::span<const Place> places) {
    std::ranges::transform(places, after.begin() + first + 1, Vector3::of);
    if (first + std::ssize(places) == around.columns) take_row_after(rows.begin - lead + row - 1);
  });
  after = no_row;
  if (trail == 0) take_row_after(rows.end - 1);
}

}  // namespace

SharedList<float> flat_cell_areas(const Grid& grid, GridMemory& memory) {
  if (!grid.areas.empty() || grid.latitudes.empty()) return grid.areas;
  GridMemory::Hold held = memory.hold(grid.x.size() * Index{sizeof(float)});
  std::vector<float> areas = areas_in_rings(grid, memory);
  if (areas.empty())
    memory.work(grid.x.size() * kVoronoiBytesPerPoint, [&] { areas = voronoi_areas(grid.latitudes, grid.longitudes); });
  return GridMemory::keep(std::move(areas), std::move(held));
}

std::vector<double> band_heights(std::span<const double> latitudes) {
  const AxisSpacing spacing{latitudes, false};
  const auto sine = [](double edge) { return std::sin(std::clamp(edge, -90.0, 90.0) * kRadiansPerDegree); };
  std::vector<double> heights(latitudes.size());
  for (Index row = 0; row < std::ssize(heights); ++row) {
    const auto [south, north] = reach_in_degrees(spacing, latitudes, row);
    heights[row] = sine(latitudes[row] + north) - sine(latitudes[row] - south);
  }
  return heights;
}

std::vector<double> column_widths(std::span<const double> longitudes) {
  const AxisSpacing spacing{longitudes, true};
  std::vector<double> widths(longitudes.size());
  for (Index column = 0; column < std::ssize(widths); ++column) {
    const auto [west, east] = reach_in_degrees(spacing, longitudes, column);
    widths[column] = west + east;
  }
  return widths;
}

void scan_areas_by_neighbours(const Geometry& geometry, const CellWindow& window, GridMemory& memory,
                              CellVisitor<double> visit) {
  Range columns{kHuge, 0};
  for (Index i = 0; i < window.columns; ++i)
    columns = {std::min(columns.begin, window.cells.x(i) - 1), std::max(columns.end, window.cells.x(i) + 2)};
  columns = {std::max<Index>(columns.begin, 0), std::min(columns.end, geometry.grid().x.size())};
  const Index step = window.cells.y.step < 0 ? -1 : 1;
  for (Index first = 0, end = 1; first < window.rows; first = end++) {
    while (end < window.rows && window.cells.y(end) == window.cells.y(end - 1) + step) ++end;
    scan_adjacent_rows(geometry, window, {first, end}, step, columns, memory, visit);
  }
}

}  // namespace gridstream
