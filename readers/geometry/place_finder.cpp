#include "readers/geometry/place_finder.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/threads/interruption.hpp"
#include "readers/geometry/axis_cells.hpp"

namespace gridstream {
namespace {

/// Finds the cell of a window's axis that reaches over a coordinate.
class AxisFinder {
 public:
  enum class Kind { plain, longitude, latitude_of_globe };

  AxisFinder(const GridAxis& axis, Kind kind, const AxisMap& cells, Index count)
      : is_longitude_(kind == Kind::longitude), slack_(axis.tolerance()) {
    const AxisSpacing spacing{axis.values, is_longitude_};
    for (Index i = 0; i < count; ++i) {
      const double centre = axis.values[cells(i)];
      auto [below, above] = spacing.reach(cells(i));
      // The cap between a globe's last row and the pole belongs to that row.
      if (kind == Kind::latitude_of_globe && 90 - centre <= 2 * above + slack_) above = std::max(above, 90 - centre);
      if (kind == Kind::latitude_of_globe && 90 + centre <= 2 * below + slack_) below = std::max(below, 90 + centre);
      cells_.push_back({is_longitude_ ? wrap_longitude(centre, 0) : centre, below, above, i});
    }
    std::ranges::stable_sort(cells_, {}, &AxisCell::centre);
  }

  /// -1 for none. Halfway between two, the one with the lower coordinate.
  [[nodiscard]] Index find(double coordinate) const {
    if (!std::isfinite(coordinate)) return -1;
    const double value = is_longitude_ ? wrap_longitude(coordinate, 0) : coordinate;
    const Index next = std::ranges::lower_bound(cells_, value, {}, &AxisCell::centre) - cells_.begin();
    Index found = -1;
    double least = std::numeric_limits<double>::infinity();
    for (const Index place : {next - 1, next}) {
      const AxisCell& cell = cells_[floor_mod(place, std::ssize(cells_))];
      const double offset = is_longitude_ ? longitude_difference(cell.centre, value) : value - cell.centre;
      if (offset < -cell.below - slack_ || offset > cell.above + slack_ || std::abs(offset) >= least) continue;
      found = cell.number;
      least = std::abs(offset);
    }
    return found;
  }

 private:
  struct AxisCell {
    double centre, below, above;
    Index number;
  };

  bool is_longitude_;
  double slack_;
  std::vector<AxisCell> cells_;
};

}  // namespace

struct PlaceFinder::State {
  State(Geometry of_grid, Index in_row) : geometry(std::move(of_grid)), columns(in_row) {}

  Geometry geometry;
  Index columns;
  std::optional<AxisFinder> along_y, along_x;  ///< With a plane.
  GridMemory::Hold memory;
  std::optional<CellTree> tree;  ///< Without one.
};

PlaceFinder::PlaceFinder(const Geometry& geometry, const CellWindow& window, GridMemory& memory) {
  using Kind = AxisFinder::Kind;
  geometry.require_positions();
  const Grid& grid = geometry.grid();
  auto state = std::make_unique<State>(geometry, window.columns);
  if (geometry.has_plane()) {
    const bool has_degrees = grid.is_rectilinear();
    state->along_y.emplace(grid.y, has_degrees && grid.is_global() ? Kind::latitude_of_globe : Kind::plain,
                           window.cells.y, window.rows);
    state->along_x.emplace(grid.x, has_degrees ? Kind::longitude : Kind::plain, window.cells.x, window.columns);
  } else {
    state->memory = memory.hold(product({window.rows, window.columns, kBytesPerCell}));
    std::vector<Vector3> centres;
    centres.reserve(window.rows * window.columns);
    geometry.scan_places(window, memory, [&](Index /*row*/, Index /*column*/, std::span<const Place> places) {
      for (const Place place : places) centres.push_back(Vector3::of(place));
    });
    if (state->tree.emplace(std::move(centres)).size() == 0) fail_for_missing_positions(grid);
  }
  state_ = std::move(state);
}

PlaceFinder::~PlaceFinder() = default;

void PlaceFinder::find(std::span<const Place> places, std::span<FoundCell> cells) const {
  constexpr std::size_t kPlacesBetweenPolls = 1024;
  std::vector<PlanePoint> points;
  std::vector<CellTree::Neighbour> scratch;
  for (std::size_t first = 0; first < places.size(); first += kPlacesBetweenPolls) {
    Interruptible::poll();
    const auto some = places.subspan(first, std::min(kPlacesBetweenPolls, places.size() - first));
    FoundCell* out = &cells[first];
    if (state_->tree) {
      for (const Place place : some) {
        const auto cell = place.is_known() ? state_->tree->find_covering(Vector3::of(place), scratch) : std::nullopt;
        *out++ = cell ? FoundCell{*cell / state_->columns, *cell % state_->columns} : FoundCell{};
      }
      continue;
    }
    points.resize(some.size());
    state_->geometry.to_axes(some, points);
    for (const PlanePoint point : points) {
      const FoundCell cell{state_->along_y->find(point.y), state_->along_x->find(point.x)};
      *out++ = cell.row >= 0 && cell.column >= 0 ? cell : FoundCell{};
    }
  }
}

FoundCell PlaceFinder::find(Place place) const {
  FoundCell cell;
  find({&place, 1}, {&cell, 1});
  return cell;
}

}  // namespace gridstream
