#include "loader/fields/grids/axis_locator.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/fail.hpp"
#include "readers/geometry/axis_cells.hpp"

namespace gridstream {
namespace {

constexpr double kDegreesInCircle = 360;
constexpr double kPole = 90;
/// Coordinates are often saved as float32.
constexpr double kRelativeRounding = 0x1p-22;
constexpr double kMostRoundingCells = 0.01;

double distance_along(double from, double to, bool is_longitude) {
  return is_longitude ? longitude_difference(from, to) : to - from;
}

}  // namespace

bool ascends(std::span<const double> values, bool is_longitude) {
  return values.size() < 2 || distance_along(values[0], values[1], is_longitude) > 0;
}

AxisLocator::AxisLocator(const GridAxis& axis, Kind kind, bool upwards, bool is_global)
    : turned_{{0, 1, axis.size()}, axis.values},
      kind_(kind),
      sign_(upwards ? 1 : -1),
      wraps_(is_global && kind == Kind::longitude),
      is_global_(is_global) {
  const bool is_longitude = kind == Kind::longitude;
  if (axis.size() < 2)
    fail(ErrorCode::invalid_job, "has one cell along '{}', whose width is unknown; take a file with more", axis.name);
  std::vector<double> values = axis.values.to_vector();
  if (ascends(values, is_longitude) != upwards) {
    turned_.cells = {axis.size() - 1, -1, axis.size()};
    std::reverse(values.begin(), values.end());
    turned_.values = values;
  }
  centres_ = {sign_ * values[0]};
  double least_spacing = std::numeric_limits<double>::infinity();
  for (Index cell = 1; cell < axis.size(); ++cell) {
    const double spacing = sign_ * distance_along(values[cell - 1], values[cell], is_longitude);
    if (!(spacing > 0))
      fail(ErrorCode::invalid_job, "has coordinates along '{}' that do not keep rising or falling; sort them",
           axis.name);
    centres_.push_back(centres_.back() + spacing);
    least_spacing = std::min(least_spacing, spacing);
  }
  if (const auto cell = AxisSpacing{values, is_longitude}.first_hole()) {
    fail(ErrorCode::invalid_job, "has a hole along '{}', between {:.7g} and {:.7g}; cut it to one side", axis.name,
         values[*cell], values[*cell + 1]);
  }
  if (wraps_) centres_.push_back(centres_.front() + kDegreesInCircle);
  // Another grid may have the same longitudes as numbers up to 360.
  const double largest =
      is_longitude ? kDegreesInCircle : std::max(std::abs(centres_.front()), std::abs(centres_.back()));
  rounding_ = std::min(largest * kRelativeRounding / least_spacing, kMostRoundingCells);
}

double AxisLocator::between_centres(double coordinate) const {
  double value = sign_ * coordinate;
  if (kind_ == Kind::longitude)
    value = wrap_longitude(value, (centres_.front() + centres_.back() - kDegreesInCircle) / 2);
  const auto after = std::upper_bound(centres_.begin() + 1, centres_.end() - 1, value);
  const double before = *(after - 1);
  return static_cast<double>(after - 1 - centres_.begin()) + (value - before) / (*after - before);
}

bool AxisLocator::is_in_polar_cap(double coordinate, double position) const {
  const auto last = static_cast<double>(length() - 1);
  if (kind_ != Kind::latitude || !is_global_ || (position >= 0 && position <= last)) return false;
  const double pole = between_centres(std::copysign(kPole, coordinate));
  return pole >= -1 - rounding_ && pole <= last + 1 + rounding_;
}

double AxisLocator::locate(double coordinate) const {
  const double position = between_centres(coordinate);
  if (is_in_polar_cap(coordinate, position)) return position < 0 ? 0 : static_cast<double>(length() - 1);
  const double centre = std::round(position);
  return std::abs(position - centre) <= rounding_ ? centre : position;
}

double AxisLocator::nearest(double position) const {
  const double centre = sign_ > 0 ? std::ceil(position - 0.5 - rounding_) : std::floor(position + 0.5 + rounding_);
  const auto last = static_cast<double>(length() - 1);
  const bool is_within_edges = !wraps_ && position >= -0.5 - rounding_ && position <= last + 0.5 + rounding_;
  return is_within_edges ? std::clamp(centre, 0.0, last) : centre;
}

double AxisLocator::locate_edge(double coordinate) const {
  const double within = kind_ == Kind::latitude ? std::clamp(coordinate, -kPole, kPole) : coordinate;
  const double position = between_centres(within);
  const double edge = position + 0.5;
  return is_in_polar_cap(within, position) ? std::clamp(edge, 0.0, static_cast<double>(length())) : edge;
}

}  // namespace gridstream
