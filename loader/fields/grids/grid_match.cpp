#include "loader/fields/grids/grid_match.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/threads/interruption.hpp"
#include "loader/fields/grids/cell_match.hpp"
#include "readers/cf/grids/same_cells.hpp"
#include "readers/cf/values/units.hpp"

namespace gridstream {
namespace {

using AxisKind = AxisLocator::Kind;

/// An edge that is this near to one of the field's, as a share of the smaller cell, is the same edge.
constexpr double kEdgeTolerance = 0.02;

/// Adds whole circles, so that positions along a view keep increasing across the field's seam.
void unwrap(std::vector<double>& positions, const AxisLocator& locator) {
  const auto circle = static_cast<double>(locator.length());
  for (std::size_t i = 1; locator.wraps() && i < positions.size(); ++i) {
    if (positions[i] < positions[i - 1]) positions[i] += circle;
  }
}

/// Halfway between the centres.
std::vector<double> edges_between(const std::vector<double>& centres, bool is_longitude) {
  const Index last = std::ssize(centres) - 1;
  const auto spacing_after = [&](Index cell) {
    if (last == 0) return 0.0;
    return is_longitude ? longitude_difference(centres[cell], centres[cell + 1]) : centres[cell + 1] - centres[cell];
  };
  std::vector<double> edges{centres[0] - spacing_after(0) / 2};
  for (Index cell = 0; cell <= last; ++cell)
    edges.push_back(centres[cell] + spacing_after(std::min(cell, last - 1)) / 2);
  return edges;
}

void find_edges(AxisMatch& match, const std::vector<double>& coordinates, bool is_longitude) {
  std::vector<double> edges = edges_between(coordinates, is_longitude);
  for (double& edge : edges) edge = match.locator.locate_edge(edge);
  unwrap(edges, match.locator);
  const Index cells = std::ssize(coordinates);
  for (Index i = 0; i <= cells; ++i) {
    const Index cell = std::min(i, cells - 1);
    const double tolerance = kEdgeTolerance * std::min(1.0, std::abs(edges[cell + 1] - edges[cell]));
    match.edges.push_back(std::abs(edges[i] - std::round(edges[i])) <= tolerance ? std::round(edges[i]) : edges[i]);
  }
}

AxisMatch match_axis(const Grid& job, const FieldData& field, const View& view, int axis) {
  const Grid& grid = *field.series.grid;
  const GridAxis& own = axis == 0 ? grid.y : grid.x;
  std::vector<double> coordinates = (axis == 0 ? view.y : view.x).values.to_vector();
  AxisKind kind = axis == 0 ? AxisKind::latitude : AxisKind::longitude;
  if (!own.geographic) {
    kind = AxisKind::plain;
    const double factor = conversion_factor(axis == 0 ? job.y.units : job.x.units, own.units).value();
    for (double& coordinate : coordinates) coordinate *= factor;
  }
  const bool is_longitude = kind == AxisKind::longitude;
  AxisMatch match{{own, kind, ascends(coordinates, is_longitude), grid.is_global()}};
  if (field.spec->grid == GridUse::own) find_edges(match, coordinates, is_longitude);
  for (double& coordinate : coordinates) coordinate = match.locator.locate(coordinate);
  unwrap(coordinates, match.locator);
  match.centres = axis == 0 ? CellTable{view.y.size(), 1} : CellTable{1, view.x.size()};
  for (const double position : coordinates)
    match.centres.values.push_back(match.fixed_position(position, field.spec->grid));
  return match;
}

bool has_same_cells(const ViewAxis& a, const ViewAxis& b) {
  return a.size() == b.size() && a.cells.first == b.cells.first && a.cells.step == b.cells.step &&
         a.cells.listed == b.cells.listed;
}

/// The match cell by cell for a part of the view that `match` is for.
GridMatch cut_match(const GridMatch& match, const View& whole, const View& part, GridMemory& memory) {
  const Index cells = part.y.size() * part.x.size();
  GridMatch cut{{AxisMatch{match.axes[0].locator}, AxisMatch{match.axes[1].locator}},
                true,
                memory.hold(cells * GridMatch::kBytesPerCell)};
  for (int axis = 0; axis < 2; ++axis) {
    CellTable& table = cut.axes[axis].centres = {part.y.size(), part.x.size()};
    table.values.reserve(cells);
    for (Index y = 0; y < part.y.size(); ++y) {
      Interruptible::poll();
      const Index row = whole.y.find_key(part.y.key(y)).value();
      for (Index x = 0; x < part.x.size(); ++x) {
        const Index position = match.axes[axis].centres.at(row, whole.x.find_key(part.x.key(x)).value());
        table.values.push_back(static_cast<std::int32_t>(position));
      }
    }
  }
  return cut;
}

/// A series with no grid has one cell, which lies under every cell of the job's.
AxisMatch match_one_cell() {
  AxisMatch match{AxisLocator{}};
  match.centres = {1, 1};
  match.centres.values.push_back(0);
  return match;
}

bool is_whole(double number) { return number == std::floor(number); }

}  // namespace

// Positions may lie up to two circles on.
AxisMatch::AxisMatch(AxisLocator axis)
    : locator(std::move(axis)),
      fraction_bits(30 - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(locator.length() + 2)))) {}

std::int32_t AxisMatch::fixed_position(double position, GridUse use) const {
  if (use != GridUse::bilinear) position = locator.nearest(position);
  const auto length = static_cast<double>(locator.length());
  const bool is_inside = locator.wraps() ? std::isfinite(position) : position >= 0 && position <= length - 1;
  if (!is_inside) return kOutside;
  return static_cast<std::int32_t>(std::llround(std::ldexp(position, fraction_bits)));
}

Range AxisMatch::needed_by(Index row, Index column) const {
  if (!edges.empty()) {
    const Index cell = centres.place_of(row, column);
    if (!(edges[cell] <= edges[cell + 1])) return {};  // It lies opposite the field, on the other side of the globe.
    const auto begin = static_cast<Index>(std::floor(edges[cell]));
    return {begin, std::max(begin + 1, static_cast<Index>(std::ceil(edges[cell + 1])))};
  }
  const Index position = centres.at(row, column);
  if (position == kOutside || position == kInHole) return {};
  const Index one = Index{1} << fraction_bits;
  return {floor_div(position, one), ceil_div(position, one) + 1};
}

std::optional<Nesting> AxisMatch::nesting() const {
  std::vector<Index> shared;  // The view's edges that are the field's too.
  for (Index i = 0; i < std::ssize(edges); ++i) {
    if (is_whole(edges[i])) shared.push_back(i);
  }
  if (shared.size() < 2) return std::nullopt;
  const auto nesting_after = [&](std::size_t i) {
    return std::pair{shared[i + 1] - shared[i], static_cast<Index>(edges[shared[i + 1]] - edges[shared[i]])};
  };
  const auto [view_cells, own_cells] = nesting_after(0);
  for (std::size_t i = 1; i + 1 < shared.size(); ++i) {
    if (nesting_after(i) != nesting_after(0)) return std::nullopt;
  }
  const bool holds_throughout = shared.front() < view_cells && std::ssize(edges) - shared.back() <= view_cells;
  if (!holds_throughout || std::min(view_cells, own_cells) != 1) return std::nullopt;
  return Nesting{view_cells, own_cells, shared.front()};
}

bool GridMatch::covers(int axis, Index row, Index column, Index margin) const {
  const AxisMatch& match = axes[axis];
  const Range needed = match.needed_by(row, column);
  if (needed.size() == 0) return match.centres.at(row, column) == AxisMatch::kInHole;
  return match.locator.wraps() || (needed.begin >= margin && needed.end + margin <= match.locator.length());
}

bool GridMatches::is_for(const View& view) const {
  return has_same_cells(view.y, whole_.y) && has_same_cells(view.x, whole_.x);
}

std::shared_ptr<const GridMatch> GridMatches::of(const FieldData& field, const View& view) {
  const Grid& job = *opened_.grid_field().series.grid;
  const Grid& own = *field.series.grid;
  if (field.is_gridless())
    return std::make_shared<const GridMatch>(GridMatch{{match_one_cell(), match_one_cell()}, false});
  if ((job.is_rectilinear() && own.is_rectilinear()) || share_a_plane(job, own)) {
    return blaming_file_of(field.series, field, opened_, [&] {
      return std::make_shared<const GridMatch>(
          GridMatch{{match_axis(job, field, view, 0), match_axis(job, field, view, 1)}, false});
    });
  }
  std::shared_ptr<const GridMatch>& match = by_cell_[{&own, field.spec->grid}];
  if (!match) match = std::make_shared<const GridMatch>(match_cell_by_cell(opened_, field, whole_));
  if (is_for(view)) return match;
  return std::make_shared<const GridMatch>(cut_match(*match, whole_, view, opened_.grid_memory()));
}

}  // namespace gridstream
