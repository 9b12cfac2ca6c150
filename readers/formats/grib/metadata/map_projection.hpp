#pragma once

#include <string>
#include <vector>

namespace gridstream::grib {

/// In degrees.
struct Place {
  double latitude = 0;
  double longitude = 0;
};

/// In metres; on a rotated grid, in its own degrees.
struct PlanePoint {
  double y = 0;
  double x = 0;
};

struct Earth {
  double major_metres = 0;
  double minor_metres = 0;
};

/// The projections that GRIB's grids use, on a sphere or an ellipsoid. ecCodes gives no plane coordinates, and places
/// only whole grids, as if they were all scanned one way.
class MapProjection {
 public:
  using Numbers = std::vector<std::pair<std::string, std::vector<double>>>;

  MapProjection() = default;
  static MapProjection rotated(Place south_pole);
  static MapProjection lambert(Earth earth, Place origin, double first_parallel, double second_parallel);
  /// Its `pole` has the meridian that runs along y.
  static MapProjection polar(Earth earth, Place pole, double true_latitude);
  static MapProjection mercator(Earth earth, double true_latitude);

  [[nodiscard]] PlanePoint project(Place place) const;
  /// The longitude is from -180 to 180.
  [[nodiscard]] Place locate(PlanePoint point) const;

  /// Its grid mapping, in the words of CF. The name is empty for no projection.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Numbers& numbers() const { return numbers_; }
  [[nodiscard]] bool is_rotated() const { return shape_ == Shape::rotated; }

 private:
  enum class Shape { none, rotated, cone, cylinder };

  MapProjection(Shape shape, std::string name, Earth earth, Numbers numbers);

  /// The radius of a parallel, in equatorial radii.
  [[nodiscard]] double parallel_radius(double latitude) const;
  /// The tangent of half the conformal distance from the north pole, and its inverse.
  [[nodiscard]] double half_tangent(double latitude) const;
  [[nodiscard]] double latitude_of(double half_tangent) const;

  Shape shape_ = Shape::none;
  std::string name_;
  Numbers numbers_;
  double eccentricity_ = 0;
  Place origin_;     ///< For a rotated one, its south pole.
  double cone_ = 0;  ///< The angle in the plane for each of longitude. A polar plane is a cone of 1 or -1.
  double scale_metres_ = 0;
  double origin_radius_ = 0;  ///< From the apex of the cone.
};

}  // namespace gridstream::grib
