#include "readers/geometry/projections/grid_mapping.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

/// CF's name for a projection, PROJ's, and the parameters that it cannot do without.
struct MappingMethod {
  std::string_view name, proj, needs;
};

constexpr std::array kMappingMethods{
    MappingMethod{"albers_conical_equal_area", "aea", "lon_0 lat_0 lat_1"},
    MappingMethod{"azimuthal_equidistant", "aeqd", "lon_0 lat_0"},
    MappingMethod{"geostationary", "geos", "lon_0 h"},
    MappingMethod{"lambert_azimuthal_equal_area", "laea", "lon_0 lat_0"},
    MappingMethod{"lambert_conformal_conic", "lcc", "lon_0 lat_0 lat_1"},
    MappingMethod{"lambert_cylindrical_equal_area", "cea", "lon_0"},
    MappingMethod{"latitude_longitude", "longlat", ""},
    MappingMethod{"mercator", "merc", "lon_0"},
    MappingMethod{"oblique_mercator", "omerc", "lon_0 lat_0 alpha"},
    MappingMethod{"orthographic", "ortho", "lon_0 lat_0"},
    MappingMethod{"polar_stereographic", "stere", "lon_0"},
    MappingMethod{"rotated_latitude_longitude", "ob_tran", "lon_0 o_lat_p"},
    MappingMethod{"sinusoidal", "sinu", ""},
    MappingMethod{"stereographic", "stere", "lon_0 lat_0"},
    MappingMethod{"transverse_mercator", "tmerc", "lon_0 k_0"},
    MappingMethod{"universal_transverse_mercator", "utm", "zone"},
    MappingMethod{"vertical_perspective", "nsper", "lon_0 lat_0 h"},
};

/// PROJ's name for a parameter, and CF's names for it.
struct MappingParameter {
  std::string_view proj, names;
};

constexpr std::array kMappingParameters{
    MappingParameter{"lon_0",
                     "straight_vertical_longitude_from_pole longitude_of_central_meridian "
                     "longitude_of_projection_origin grid_north_pole_longitude"},
    MappingParameter{"lat_0", "latitude_of_projection_origin"},
    MappingParameter{"lat_1", "standard_parallel standard_parallel_1"},
    MappingParameter{"lat_2", "standard_parallel_2"},
    MappingParameter{"k_0", "scale_factor_at_central_meridian scale_factor_at_projection_origin"},
    MappingParameter{"x_0", "false_easting"},
    MappingParameter{"y_0", "false_northing"},
    MappingParameter{"h", "perspective_point_height"},
    MappingParameter{"alpha", "azimuth_of_central_line"},
    MappingParameter{"o_lat_p", "grid_north_pole_latitude"},
    MappingParameter{"o_lon_p", "north_pole_grid_longitude"},
    MappingParameter{"zone", "utm_zone_number"},
    MappingParameter{"pm", "longitude_of_prime_meridian"},
};

using ProjNumbers = std::map<std::string, double, std::less<>>;

std::optional<double> number_in(const GridMapping& mapping, std::string_view name, std::size_t place = 0) {
  const auto found = mapping.numbers.find(name);
  if (found == mapping.numbers.end() || place >= found->second.size()) return std::nullopt;
  return found->second[place];
}

ProjNumbers parameters_of(const GridMapping& mapping, const MappingMethod& method) {
  ProjNumbers numbers;
  const std::vector<std::string> needs = split(method.needs, " ");
  for (const MappingParameter& parameter : kMappingParameters) {
    const std::vector<std::string> names = split(parameter.names, " ");
    for (const std::string& name : names) {
      if (const auto number = number_in(mapping, name)) numbers.emplace(parameter.proj, *number);
    }
    if (!numbers.contains(parameter.proj) && std::find(needs.begin(), needs.end(), parameter.proj) != needs.end())
      fail(ErrorCode::unsupported, "its grid mapping '{}' lacks {}", mapping.name, join(names, " or "));
  }
  return numbers;
}

std::string earth_of(const GridMapping& mapping) {
  // Some files give kilometres.
  const auto metres = [](double length) { return length < 1e4 ? length * 1e3 : length; };
  const auto major = number_in(mapping, "semi_major_axis");
  if (!major) {
    const auto radius = number_in(mapping, "earth_radius");
    return radius ? fmt::format("+R={}", metres(*radius)) : "+ellps=WGS84";
  }
  if (const auto minor = number_in(mapping, "semi_minor_axis"))
    return fmt::format("+a={} +b={}", metres(*major), metres(*minor));
  const double flattening = number_in(mapping, "inverse_flattening").value_or(0);
  return flattening > 1 ? fmt::format("+a={} +rf={}", metres(*major), flattening)
                        : fmt::format("+R={}", metres(*major));
}

void rename(ProjNumbers& numbers, const std::string& from, const std::string& to) {
  if (const auto node = numbers.extract(from)) numbers[to] = node.mapped();
}

}  // namespace

std::string GridMapping::definition(double axis_metres) const {
  const auto* method = std::find_if(kMappingMethods.begin(), kMappingMethods.end(),
                                    [&](const MappingMethod& known) { return known.name == name; });
  if (method == kMappingMethods.end()) fail(ErrorCode::unsupported, "CF has no grid mapping '{}'", name);
  ProjNumbers terms = parameters_of(*this, *method);
  std::string text = fmt::format("+proj={} {}", method->proj, earth_of(*this));
  if (is_one_of(method->proj, {"aea", "lcc"})) {
    terms.emplace("lat_2", number_in(*this, "standard_parallel", 1).value_or(terms["lat_1"]));
  } else if (terms.contains("lat_1")) {
    rename(terms, "lat_1", "lat_ts");
    terms.erase("k_0");
  }
  if (name == "polar_stereographic" && !terms.contains("lat_0")) {  // pyproj leaves the pole to the parallel's sign.
    if (!terms.contains("lat_ts"))
      fail(ErrorCode::unsupported, "its grid mapping '{}' lacks latitude_of_projection_origin", name);
    terms["lat_0"] = terms["lat_ts"] < 0 ? -90 : 90;
  }
  if (is_rotated()) {
    text += " +o_proj=longlat";
    terms["lon_0"] += 180;
  }
  if (method->proj == "omerc") rename(terms, "lon_0", "lonc");
  if (method->proj == "utm" && terms["zone"] < 0) {
    text += " +south";
    terms["zone"] *= -1;
  }
  if (method->proj == "geos") {
    if (!is_one_of(sweep_axis, {"x", "y"}))
      fail(ErrorCode::unsupported, "its grid mapping '{}' lacks sweep_angle_axis", name);
    text += " +sweep=" + sweep_axis;
  }
  for (const auto& [key, value] : terms)
    text += fmt::format(" +{}={}", key, is_one_of(key, {"x_0", "y_0"}) ? value * axis_metres : value);
  if (const auto shift = numbers.find("towgs84"); shift != numbers.end() && !is_rotated()) {
    for (std::size_t i = 0; i < shift->second.size(); ++i)
      text += fmt::format("{}{}", i == 0 ? " +towgs84=" : ",", shift->second[i]);
  }
  return text;
}

}  // namespace gridstream
