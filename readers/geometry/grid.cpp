#include "readers/geometry/grid.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/values/hash.hpp"

namespace gridstream {

AxisMap AxisMap::onto(SharedList<Index> cells, Index length) {
  Index jumps = 0;
  for (Index i = 1; i < std::ssize(cells); ++i) jumps += cells[i] == cells[i - 1] + 1 ? 0 : 1;
  if (jumps == 0) return {cells[0], 1, length};
  const Index count = std::ssize(cells);
  const Index digest = Digest{}.add(cells.bytes()).value();
  return {0, 1, count, std::make_shared<const CellList>(CellList{std::move(cells), jumps, digest})};
}

double GridAxis::tolerance() const {
  double spacing = std::numeric_limits<double>::infinity();
  double largest = 0;
  for (Index i = 0; i < size(); ++i) {
    largest = std::max(largest, std::abs(values[i]));
    if (i > 0) spacing = std::min(spacing, std::abs(values[i] - values[i - 1]));
  }
  // Coordinates are saved as float32, or printed with few digits. Neither comes near a real shift of the grid.
  const double rounding = largest * 0x1p-22;
  return std::isinf(spacing) ? std::max(rounding, 1e-6) : std::min(0.02 * spacing + rounding, 0.25 * spacing);
}

bool Grid::is_global() const {
  if (!x.geographic || x.size() < 2) return false;
  const double spacing = longitude_difference(x.values[0], x.values[1]);
  const double tolerance = 2 * x.tolerance();
  for (Index i = 0; i < x.size(); ++i) {
    if (!(std::abs(longitude_difference(x.values[i] + spacing, x.values[(i + 1) % x.size()])) <= tolerance))
      return false;
  }
  return true;
}

std::string Grid::site_name(Index cell) const {
  return sites.names.empty() ? fmt::format("{:.0f}", x.values[cell]) : sites.names[cell];
}

std::string_view Grid::kind() const {
  if (is_flat) return "flat";
  if (is_rectilinear()) return "latitude-longitude";
  if (is_rotated()) return "rotated";
  const bool has_positions = !coordinate_samples.empty() || !latitudes.empty();
  if (!projection.empty() && projection.problem.empty()) return "projected";
  if (y.has_coordinates && x.has_coordinates && (!has_positions || !mapping_numbers.empty())) return "projected";
  return has_positions ? "curvilinear" : "cells by index";
}

std::string format_shape(const Grid& grid) { return fmt::format("{} x {}", grid.y.size(), grid.x.size()); }

}  // namespace gridstream
