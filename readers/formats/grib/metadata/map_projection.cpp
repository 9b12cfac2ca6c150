// The formulas are those of Snyder, "Map Projections: A Working Manual", chapters 7, 15 and 21.

#include "readers/formats/grib/metadata/map_projection.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gridstream::grib {
namespace {

constexpr double kRadian = std::numbers::pi / 180;

double around_zero(double longitude) { return std::remainder(longitude, 360.0); }

/// On a globe that is turned so that latitude 0, longitude 0 moves north by `degrees`.
Place tilted(Place place, double degrees) {
  const double tilt = degrees * kRadian;
  const double x = std::cos(place.latitude * kRadian) * std::cos(place.longitude * kRadian);
  const double y = std::cos(place.latitude * kRadian) * std::sin(place.longitude * kRadian);
  const double z = std::sin(place.latitude * kRadian);
  return {std::asin(std::clamp(std::sin(tilt) * x + std::cos(tilt) * z, -1.0, 1.0)) / kRadian,
          std::atan2(y, std::cos(tilt) * x - std::sin(tilt) * z) / kRadian};
}

}  // namespace

MapProjection::MapProjection(Shape shape, std::string name, Earth earth, Numbers numbers)
    : shape_(shape), name_(std::move(name)), numbers_(std::move(numbers)) {
  if (shape == Shape::rotated) return;
  eccentricity_ = std::sqrt(1 - std::pow(earth.minor_metres / earth.major_metres, 2));
  if (eccentricity_ == 0) {
    numbers_.push_back({"earth_radius", {earth.major_metres}});
  } else {
    numbers_.push_back({"semi_major_axis", {earth.major_metres}});
    numbers_.push_back({"semi_minor_axis", {earth.minor_metres}});
  }
}

MapProjection MapProjection::rotated(Place south_pole) {
  MapProjection made{Shape::rotated,
                     "rotated_latitude_longitude",
                     {},
                     {{"grid_north_pole_latitude", {-south_pole.latitude}},
                      {"grid_north_pole_longitude", {around_zero(south_pole.longitude - 180)}}}};
  made.origin_ = south_pole;
  return made;
}

MapProjection MapProjection::lambert(Earth earth, Place origin, double first_parallel, double second_parallel) {
  MapProjection made{Shape::cone,
                     "lambert_conformal_conic",
                     earth,
                     {{"standard_parallel", {first_parallel, second_parallel}},
                      {"longitude_of_central_meridian", {around_zero(origin.longitude)}},
                      {"latitude_of_projection_origin", {origin.latitude}}}};
  made.origin_ = origin;
  const double radius = made.parallel_radius(first_parallel);
  const double tangent = made.half_tangent(first_parallel);
  made.cone_ = std::abs(first_parallel - second_parallel) < 1e-9
                   ? std::sin(first_parallel * kRadian)
                   : std::log(radius / made.parallel_radius(second_parallel)) /
                         std::log(tangent / made.half_tangent(second_parallel));
  made.scale_metres_ = earth.major_metres * radius / (made.cone_ * std::pow(tangent, made.cone_));
  made.origin_radius_ = made.scale_metres_ * std::pow(made.half_tangent(origin.latitude), made.cone_);
  return made;
}

MapProjection MapProjection::polar(Earth earth, Place pole, double true_latitude) {
  const double latitude = std::abs(true_latitude);
  MapProjection made{Shape::cone,
                     "polar_stereographic",
                     earth,
                     {{"standard_parallel", {std::copysign(latitude, pole.latitude)}},
                      {"straight_vertical_longitude_from_pole", {around_zero(pole.longitude)}},
                      {"latitude_of_projection_origin", {pole.latitude}}}};
  made.origin_ = pole;
  made.cone_ = std::copysign(1.0, pole.latitude);
  const double e = made.eccentricity_;
  const double scale = latitude > 90 - 1e-6 ? 2 / std::sqrt(std::pow(1 + e, 1 + e) * std::pow(1 - e, 1 - e))
                                            : made.parallel_radius(latitude) / made.half_tangent(latitude);
  made.scale_metres_ = made.cone_ * earth.major_metres * scale;
  return made;
}

MapProjection MapProjection::mercator(Earth earth, double true_latitude) {
  MapProjection made{Shape::cylinder,
                     "mercator",
                     earth,
                     {{"standard_parallel", {true_latitude}}, {"longitude_of_projection_origin", {0}}}};
  made.scale_metres_ = earth.major_metres * made.parallel_radius(true_latitude);
  return made;
}

double MapProjection::parallel_radius(double latitude) const {
  return std::cos(latitude * kRadian) / std::sqrt(1 - std::pow(eccentricity_ * std::sin(latitude * kRadian), 2));
}

double MapProjection::half_tangent(double latitude) const {
  const double bulge = eccentricity_ * std::sin(latitude * kRadian);
  return std::tan((90 - latitude) * kRadian / 2) * std::pow((1 + bulge) / (1 - bulge), eccentricity_ / 2);
}

double MapProjection::latitude_of(double half_tangent) const {
  constexpr int kRounds = 5;  // Each gains two digits, from an error of 0.2 degrees.
  double latitude = std::numbers::pi / 2 - 2 * std::atan(half_tangent);
  for (int round = 0; round < kRounds && eccentricity_ > 0; ++round) {
    const double bulge = eccentricity_ * std::sin(latitude);
    latitude =
        std::numbers::pi / 2 - 2 * std::atan(half_tangent * std::pow((1 - bulge) / (1 + bulge), eccentricity_ / 2));
  }
  return latitude / kRadian;
}

PlanePoint MapProjection::project(Place place) const {
  const double angle = around_zero(place.longitude - origin_.longitude) * kRadian;
  if (shape_ == Shape::rotated) {
    const Place turned = tilted({place.latitude, angle / kRadian}, -90 - origin_.latitude);
    return {turned.latitude, turned.longitude};
  }
  if (shape_ == Shape::cylinder)
    return {-scale_metres_ * std::log(half_tangent(place.latitude)), scale_metres_ * angle};
  const double radius = scale_metres_ * std::pow(half_tangent(place.latitude), cone_);
  return {origin_radius_ - radius * std::cos(cone_ * angle), radius * std::sin(cone_ * angle)};
}

Place MapProjection::locate(PlanePoint point) const {
  if (shape_ == Shape::cylinder)
    return {latitude_of(std::exp(-point.y / scale_metres_)), around_zero(point.x / scale_metres_ / kRadian)};
  if (shape_ == Shape::cone) {
    const double sign = std::copysign(1.0, cone_);
    const double towards_apex = origin_radius_ - point.y;
    const double angle = std::atan2(sign * point.x, sign * towards_apex) / cone_;
    return {latitude_of(std::pow(std::hypot(point.x, towards_apex) / std::abs(scale_metres_), 1 / cone_)),
            around_zero(origin_.longitude + angle / kRadian)};
  }
  const Place turned = tilted({point.y, point.x}, 90 + origin_.latitude);
  return {turned.latitude, around_zero(origin_.longitude + turned.longitude)};
}

}  // namespace gridstream::grib
