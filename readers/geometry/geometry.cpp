#include "readers/geometry/geometry.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/threads/interruption.hpp"
#include "readers/geometry/areas/cell_areas.hpp"

namespace gridstream {
namespace {

/// Of a row: a millisecond of work.
constexpr Index kPlacesInPiece = 8192;

/// What only rounding and a datum can explain: a share of a cell, and 3 metres on the globe.
constexpr double kSameCellShare = 0.25;
constexpr double kSamePlaceChord = 5e-7;

PlanePoint centre_of(const Grid& grid, Index row, Index column) { return {grid.y.values[row], grid.x.values[column]}; }

/// Whether `other` is the centre of a cell. What either does not know speaks for nothing.
bool is_centre(const Projector& projector, const Grid& grid, Index row, Index column, Place other, double cell_share) {
  const auto beside = [](Index cell, const GridAxis& axis) {
    return cell > 0 ? cell - 1 : std::min<Index>(1, axis.size() - 1);
  };
  const Place own = projector.to_place(centre_of(grid, row, column));
  const double size = std::fmax(chord_between(own, projector.to_place(centre_of(grid, beside(row, grid.y), column))),
                                chord_between(own, projector.to_place(centre_of(grid, row, beside(column, grid.x)))));
  return !(chord_between(own, other) > cell_share * size + kSamePlaceChord);
}

/// Null if its projection is not known.
std::unique_ptr<const Projector> try_projector(const Projection& projection, const Grid& grid, std::string& cause) {
  try {
    return std::make_unique<const Projector>(projection, centre_of(grid, grid.y.size() / 2, grid.x.size() / 2));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    cause = error.what();
    return nullptr;
  }
}

/// Files round their projections' numbers, or leave out the datum, which moves all cells alike. So the plane is moved
/// to fit the sampled 2-D coordinates. Null if they then still disagree with it.
std::unique_ptr<const Projector> fitted_to_samples(const Projector& stated, const Grid& grid) {
  constexpr double kFittingCellShare = 0.1;
  constexpr double kLeastSamplesToMove = 3;
  const auto for_each_sample = [&](const auto& visit) {
    auto sample = grid.coordinate_samples.begin();
    for (const Index row : sampled_cells(grid.y.size())) {
      for (const Index column : sampled_cells(grid.x.size())) {
        if (std::abs(sample[0]) <= 90) visit(row, column, Place{sample[0], sample[1]});
        sample += 2;
      }
    }
  };
  PlanePoint total{0, 0};
  double count = 0;
  for_each_sample([&](Index row, Index column, Place stored) {
    const PlanePoint point = stated.to_point(stored);
    total = {total.y + point.y - grid.y.values[row], total.x + point.x - grid.x.values[column]};
    count += 1;
  });
  if (!std::isfinite(total.y + total.x)) return nullptr;
  Projection moved = grid.projection;
  if (auto& terms = moved.to_plane; count >= kLeastSamplesToMove) {
    terms[0] += (terms[1] * total.x + terms[2] * total.y) / count;
    terms[3] += (terms[4] * total.x + terms[5] * total.y) / count;
  }
  std::string cause;
  auto fitted = try_projector(moved, grid, cause);
  bool agrees = count > 0;
  for_each_sample([&](Index row, Index column, Place stored) {
    agrees = agrees && is_centre(*fitted, grid, row, column, stored, kFittingCellShare);
  });
  return agrees ? std::move(fitted) : nullptr;
}

}  // namespace

Geometry::Geometry(std::shared_ptr<const Grid> grid, StoredPositions stored)
    : grid_(std::move(grid)), stored_(std::move(stored)) {
  if (grid_->is_rectilinear()) return;
  if (grid_->moves) {
    problem_ = fmt::format(
        "has a grid that moves: '{}' and '{}' differ between its steps; split the file where it moves, as with ncks -d",
        grid_->latitude_variable, grid_->longitude_variable);
    return;
  }
  std::string cause;
  if (!grid_->is_flat && (!grid_->projection.empty() || !grid_->projection.problem.empty()))
    projector_ = try_projector(grid_->projection, *grid_, cause);
  if (projector_ && !grid_->coordinate_samples.empty()) projector_ = fitted_to_samples(*projector_, *grid_);
  if (projector_ || grid_->has_stored_positions() || !grid_->latitudes.empty()) return;
  problem_ = cause.empty() ? "gives no latitudes and longitudes, and no projection; add them to the file"
                           : fmt::format(
                                 "has an unknown projection: {}; correct it, or add latitudes and longitudes "
                                 "to the file",
                                 cause);
}

void Geometry::require_positions() const {
  if (!has_positions()) fail(ErrorCode::invalid_job, "{}", problem_);
}

void Geometry::to_axes(std::span<const Place> places, std::span<PlanePoint> points) const {
  require_positions();
  if (projector_) return projector_->to_points(places, points);
  std::ranges::transform(places, points.begin(), [](Place place) {
    return PlanePoint{place.latitude, place.longitude};
  });
}

void Geometry::to_places(std::span<const PlanePoint> points, std::span<Place> places) const {
  require_positions();
  if (projector_) return projector_->to_places(points, places);
  std::ranges::transform(points, places.begin(), [](PlanePoint point) { return Place{point.y, point.x}; });
}

void Geometry::scan_places(const CellWindow& window, GridMemory& memory, CellVisitor<Place> visit) const {
  require_positions();
  const Grid& grid = *grid_;
  if (grid.has_stored_positions()) return stored_(window, memory, visit);
  std::vector<PlanePoint> points;
  std::vector<Place> places;
  for (Index row = 0; row < window.rows; ++row) {
    const Index y = window.cells.y(row);
    for (Index first = 0; first < window.columns; first += kPlacesInPiece) {
      Interruptible::poll();
      places.resize(std::min(kPlacesInPiece, window.columns - first));
      if (grid.latitudes.empty()) {
        points.resize(places.size());
        for (Index i = 0; i < std::ssize(points); ++i) points[i] = centre_of(grid, y, window.cells.x(first + i));
        to_places(points, places);
      } else {
        for (Index i = 0; i < std::ssize(places); ++i) {
          const Index cell = y * grid.x.size() + window.cells.x(first + i);
          places[i] = {grid.latitudes[cell], grid.longitudes[cell]};
        }
      }
      visit(row, first, places);
    }
  }
}

void Geometry::scan_areas(const CellWindow& window, GridMemory& memory, CellVisitor<double> visit) const {
  const Grid& grid = *grid_;
  if (grid.areas.empty()) require_positions();
  if (!grid.is_flat && !grid.is_rectilinear()) return scan_areas_by_neighbours(*this, window, memory, visit);
  const SharedList<float> listed = grid.is_flat ? flat_cell_areas(grid, memory) : SharedList<float>{};
  const std::vector<double> heights = grid.is_flat ? std::vector<double>{} : band_heights(grid.y.values);
  const std::vector<double> widths = grid.is_flat ? std::vector<double>{} : column_widths(grid.x.values);
  std::vector<double> areas;
  for (Index row = 0; row < window.rows; ++row) {
    for (Index first = 0; first < window.columns; first += kPlacesInPiece) {
      Interruptible::poll();
      areas.resize(std::min(kPlacesInPiece, window.columns - first));
      for (Index i = 0; i < std::ssize(areas); ++i) {
        const Index column = window.cells.x(first + i);
        areas[i] = grid.is_flat ? listed[column] : heights[window.cells.y(row)] * widths[column];
      }
      visit(row, first, areas);
    }
  }
}

void fail_for_missing_positions(const Grid& grid) {
  if (grid.latitude_variable.empty())
    fail(ErrorCode::invalid_job, "has a projection that puts none of its cells on the globe; correct it, or its axes");
  fail(ErrorCode::invalid_job, "has positions that are all missing, in '{}' and '{}'; take a file that has them",
       grid.latitude_variable, grid.longitude_variable);
}

std::optional<std::string> compare_projections(const Grid& wanted, const Grid& grid, const GridMap& cells) {
  if (wanted.projection.empty() || grid.projection.empty()) return std::nullopt;
  if (wanted.projection == grid.projection && grid.projection.problem.empty()) return "";
  std::string cause;
  const auto own = try_projector(wanted.projection, wanted, cause);
  const auto other = try_projector(grid.projection, grid, cause);
  if (!own || !other) return std::nullopt;
  // The corners and edges of a satellite's image are off the globe, so cells between them are compared too.
  constexpr Index kParts = 4;
  for (Index i = 0; i < (kParts + 1) * (kParts + 1); ++i) {
    const Index row = i / (kParts + 1) * (wanted.y.size() - 1) / kParts;
    const Index column = i % (kParts + 1) * (wanted.x.size() - 1) / kParts;
    const Place found = other->to_place(centre_of(grid, cells.y(row), cells.x(column)));
    if (is_centre(*own, wanted, row, column, found, kSameCellShare)) continue;
    const Place meant = own->to_place(centre_of(wanted, row, column));
    return fmt::format("puts a cell at lat {:.7g}, lon {:.7g}, in place of lat {:.7g}, lon {:.7g}", found.latitude,
                       found.longitude, meant.latitude, meant.longitude);
  }
  return "";
}

}  // namespace gridstream
