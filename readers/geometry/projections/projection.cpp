#include "readers/geometry/projections/projection.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/threads/mutex.hpp"
#include "readers/geometry/projections/proj_operation.hpp"

namespace gridstream {
namespace {

std::shared_ptr<const OperationText> first_known_operation(const Projection& projection) {
  if (!projection.problem.empty()) fail(ErrorCode::unsupported, "{}", projection.problem);
  for (const std::string& definition : projection.definitions) {
    if (auto operation = operation_for(definition, projection.unit); operation->problem.empty()) return operation;
  }
  constexpr std::size_t kShownBytes = 60;
  const std::string& first = projection.definitions.at(0);
  fail(ErrorCode::unsupported, "PROJ cannot use '{}{}' ({})", first.substr(0, kShownBytes),
       first.size() > kShownBytes ? "..." : "", operation_for(first, projection.unit)->problem);
}

}  // namespace

std::string format_geotransform(const std::array<double, 6>& to_plane) {
  return fmt::format("{}", fmt::join(shifted_by_cells(to_plane, -0.5), " "));
}

struct Projector::State {
  std::shared_ptr<const OperationText> operation;
  std::array<double, 6> to_plane{};  ///< In the operation's units.
  double determinant = 0;
  double period = 0;  ///< After how much easting the plane repeats itself; 0 if it does not.
  double middle_easting = 0;

  Mutex mutex;  ///< An operation is either here, or with the one thread that uses it.
  std::vector<std::unique_ptr<ProjOperation>> idle GUARDED_BY(mutex);

  std::unique_ptr<ProjOperation> take_idle() {
    const MutexLock lock{mutex};
    if (idle.empty()) return nullptr;
    auto taken = std::move(idle.back());
    idle.pop_back();
    return taken;
  }

  void apply(ProjOperation::Way way, std::span<PlanePoint> points) {
    auto own = take_idle();
    if (!own) own = std::make_unique<ProjOperation>(operation->text);
    own->apply(way, points);
    const MutexLock lock{mutex};
    idle.push_back(std::move(own));
  }

  [[nodiscard]] PlanePoint in_plane(PlanePoint point) const {
    return {to_plane[3] + to_plane[4] * point.x + to_plane[5] * point.y,
            to_plane[0] + to_plane[1] * point.x + to_plane[2] * point.y};
  }

  [[nodiscard]] PlanePoint on_axes(PlanePoint point) const {
    if (period > 0) point.x -= period * std::round((point.x - middle_easting) / period);
    const double east = point.x - to_plane[0];
    const double north = point.y - to_plane[3];
    return {(to_plane[1] * north - to_plane[4] * east) / determinant,
            (to_plane[5] * east - to_plane[2] * north) / determinant};
  }

  [[nodiscard]] PlanePoint as_input(Place place) const {
    return {place.latitude * operation->input_per_degree, place.longitude * operation->input_per_degree};
  }

  [[nodiscard]] Place from_output(PlanePoint point) const {
    const double latitude = point.y / operation->input_per_degree;
    const double longitude = point.x / operation->input_per_degree;
    if (!(std::abs(latitude) <= 90 + 1e-6) || !std::isfinite(longitude)) return {};
    return {latitude, std::abs(longitude) <= 180 ? longitude : std::remainder(longitude, 360.0)};
  }

  /// A cylinder's meridians are evenly spaced, and the same at each latitude.
  double find_period() {
    if (operation->is_angular) return 360 * operation->output_per_unit;
    std::array points{as_input({10, 11.3}), as_input({10, 12.3}), as_input({10, 13.3}), as_input({50, 11.3})};
    apply(ProjOperation::Way::to_plane, points);
    const double degree = std::min(std::abs(points[1].x - points[0].x), std::abs(points[2].x - points[1].x));
    const double bend = std::abs(points[3].x - points[0].x) + std::abs(points[2].y - points[0].y);
    return bend < 1e-6 * degree ? 360 * degree : 0;
  }
};

Projector::Projector(const Projection& projection, PlanePoint middle) : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.operation = first_known_operation(projection);
  state.to_plane = projection.to_plane;
  for (double& term : state.to_plane) term *= state.operation->output_per_unit;
  state.determinant = state.to_plane[1] * state.to_plane[5] - state.to_plane[2] * state.to_plane[4];
  if (!std::isnormal(state.determinant)) fail(ErrorCode::unsupported, "its cells have no size");
  state.middle_easting = state.in_plane(middle).x;
  if (std::isfinite(state.middle_easting)) state.period = state.find_period();
}

Projector::~Projector() = default;

void Projector::to_places(std::span<const PlanePoint> points, std::span<Place> places) const {
  std::vector<PlanePoint> turned(points.size());
  std::ranges::transform(points, turned.begin(), [&](PlanePoint point) { return state_->in_plane(point); });
  state_->apply(ProjOperation::Way::to_globe, turned);
  std::ranges::transform(turned, places.begin(), [&](PlanePoint point) { return state_->from_output(point); });
}

Place Projector::to_place(PlanePoint point) const {
  Place place;
  to_places({&point, 1}, {&place, 1});
  return place;
}

void Projector::to_points(std::span<const Place> places, std::span<PlanePoint> points) const {
  std::ranges::transform(places, points.begin(), [&](Place place) { return state_->as_input(place); });
  state_->apply(ProjOperation::Way::to_plane, points);
  // Some formulas also give an image to what lies behind the globe. The way back then leads elsewhere.
  constexpr double kSameDegrees = 0.01;
  std::vector<PlanePoint> back(points.begin(), points.end());
  state_->apply(ProjOperation::Way::to_globe, back);
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Place found = state_->from_output(back[i]);
    const bool is_shown = std::abs(found.latitude - places[i].latitude) < kSameDegrees &&
                          (std::abs(found.latitude) > 90 - kSameDegrees ||
                           std::abs(longitude_difference(found.longitude, places[i].longitude)) < kSameDegrees);
    points[i] = is_shown ? state_->on_axes(points[i]) : PlanePoint{};
  }
}

PlanePoint Projector::to_point(Place place) const {
  PlanePoint point;
  to_points({&place, 1}, {&point, 1});
  return point;
}

}  // namespace gridstream
