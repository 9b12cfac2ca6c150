#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "readers/geometry/projections/projection.hpp"

// All calls of PROJ.

namespace gridstream {

/// The way from longitude and latitude to a plane, as text from which PROJ makes it without its database. It uses no
/// file of corrections, so each machine gives the same places.
struct OperationText {
  std::string text;
  std::string problem;  ///< Why there is no text.

  double input_per_degree = 1;
  double output_per_unit = 1;                 ///< For the Projection::Unit that was asked for.
  std::optional<double> satellite_longitude;  ///< Of a geostationary view.
  bool is_angular = false;                    ///< Its plane is a globe's longitudes and latitudes, rotated or not.
};

/// The process remembers its latest answers, since the database takes milliseconds.
std::shared_ptr<const OperationText> operation_for(const std::string& definition, Projection::Unit unit);

/// For one thread at a time.
class ProjOperation {
 public:
  enum class Way { to_plane, to_globe };

  explicit ProjOperation(const std::string& text);
  ProjOperation(const ProjOperation&) = delete;
  ProjOperation& operator=(const ProjOperation&) = delete;
  ~ProjOperation();

  /// In place; on the globe x is the longitude. A point that has no image becomes infinite.
  void apply(Way way, std::span<PlanePoint> points);

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

}  // namespace gridstream
