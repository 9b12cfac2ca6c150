#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "readers/geometry/place.hpp"

namespace gridstream {

/// What a file says about the plane that its grid lies in. It is only words and numbers: PROJ sees it when a Projector
/// is made, so a job that asks for no position never waits for PROJ.
struct Projection {
  enum class Unit : std::uint8_t {
    own,  ///< Whatever the definition measures in.
    metres,
    degrees,  ///< On a rotated globe, or a satellite's scan angles.
  };

  /// WKT, PROJJSON, PROJ strings or codes such as "EPSG:32610". The first that PROJ knows counts.
  std::vector<std::string> definitions;
  /// Why the file's projection places no cell, if that is plain without PROJ.
  std::string problem;

  /// From the grid's coordinates to the plane, in GDAL's order: the easting is [0] + [1] x + [2] y, and the northing
  /// [3] + [4] x + [5] y. An axis without coordinates counts its cells from 0.
  std::array<double, 6> to_plane{0, 1, 0, 0, 0, 1};
  Unit unit = Unit::own;  ///< Of that easting and northing.

  [[nodiscard]] bool empty() const { return definitions.empty(); }
  friend bool operator==(const Projection&, const Projection&) = default;
};

/// The same transform, from a point that lies `cells` further along both axes: 0.5 goes from a corner to a centre.
inline std::array<double, 6> shifted_by_cells(std::array<double, 6> transform, double cells) {
  transform[0] += cells * (transform[1] + transform[2]);
  transform[3] += cells * (transform[4] + transform[5]);
  return transform;
}

/// Projection::to_plane as GDAL's `GeoTransform`, which counts from the first cell's outer corner.
std::string format_geotransform(const std::array<double, 6>& to_plane);

/// Turns a grid's coordinates into places and back, by PROJ. Thread-safe. Many points in one call are quicker.
class Projector {
 public:
  /// Throws ErrorCode::unsupported, with the bare cause, if PROJ knows none of the definitions. A plane that repeats
  /// itself round the globe, as Mercator's does, gives each place the x that is nearest to the grid's `middle`.
  explicit Projector(const Projection& projection, PlanePoint middle = {});
  Projector(const Projector&) = delete;
  Projector& operator=(const Projector&) = delete;
  ~Projector();

  /// Longitudes are from -180 to 180. A point off the globe has no known place.
  void to_places(std::span<const PlanePoint> points, std::span<Place> places) const;
  [[nodiscard]] Place to_place(PlanePoint point) const;

  /// NaN for a place that the projection does not show, such as one behind the globe.
  void to_points(std::span<const Place> places, std::span<PlanePoint> points) const;
  [[nodiscard]] PlanePoint to_point(Place place) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gridstream
