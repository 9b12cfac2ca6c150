#pragma once

#include <map>
#include <string>
#include <vector>

namespace gridstream {

/// A projection in the words of CF's appendix F, of which PROJ knows nothing.
struct GridMapping {
  std::string name;  ///< "lambert_conformal_conic". Empty for no projection.
  std::map<std::string, std::vector<double>, std::less<>> numbers;
  std::string sweep_axis;  ///< Of a geostationary satellite: "x" or "y".

  [[nodiscard]] bool is_rotated() const { return name == "rotated_latitude_longitude"; }

  /// As a PROJ string. The false easting and northing count in units of `axis_metres`. An Earth that is not given is
  /// WGS 84. Throws ErrorCode::unsupported, with the bare cause, for an unknown name or a missing number.
  [[nodiscard]] std::string definition(double axis_metres = 1) const;

  friend bool operator==(const GridMapping&, const GridMapping&) = default;
};

}  // namespace gridstream
