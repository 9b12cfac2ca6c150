#include "readers/cf/clues.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "readers/cf/time/time_units.hpp"
#include "readers/cf/values/units.hpp"

namespace gridstream {
namespace {

using Words = std::initializer_list<std::string_view>;

std::string plain_name(const Array& array) { return lower(base_name(array.name())); }
std::string standard_name_of(const Array& array) { return lower(array.attributes.text("standard_name")); }

std::string plain_units(const Array& array) {
  const std::string units = array.attributes.text("units");
  return join(split(lower(units.empty() ? array.attributes.text("unit") : units), "_ "), "");
}

/// "lat_2" -> "lat".
std::string_view without_number(std::string_view name) {
  return name.substr(0, name.find_last_not_of("0123456789_") + 1);
}

bool starts_with_any(std::string_view text, Words starts) {
  return std::any_of(starts.begin(), starts.end(), [&](std::string_view start) { return text.starts_with(start); });
}

bool contains_any(std::string_view text, Words parts) {
  return std::any_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

bool is_time_name(std::string_view name) {
  const std::string_view stem = without_number(name);
  return is_one_of(name, {"t", "nt", "day"}) || name.starts_with("time_") || name.starts_with("initial_time") ||
         stem.ends_with("_time") ||
         is_one_of(stem,
                   {"time", "times", "date", "dates", "datetime", "datetimes", "xtime", "ntime", "ntimes", "timestep",
                    "timesteps", "tstep", "tsteps", "ntstep", "timestamp", "timestamps", "valtime", "validtime"});
}

bool is_y_name(std::string_view stem) {
  return starts_with_any(stem, {"eta_", "lat_", "y_", "yt_"}) ||
         is_one_of(stem, {"lat", "lats", "latitude", "y", "rlat", "nlat", "south_north", "nj", "j", "ny", "row", "rows",
                          "yc", "yh", "yq", "ydim", "northing", "lines", "number_of_lines"});
}

bool is_x_name(std::string_view stem) {
  return starts_with_any(stem, {"xi_", "lon_", "x_", "xt_"}) ||
         is_one_of(stem, {"lon", "lons", "long", "longitude", "x",      "rlon",           "nlon",    "west_east",
                          "ni",  "i",    "nx",   "col",       "cols",   "column",         "columns", "xc",
                          "xh",  "xq",   "xdim", "easting",   "pixels", "pixels_per_line"});
}

bool is_vertical_name(std::string_view stem) {
  return is_one_of(stem, {"lev", "level", "levels", "plev", "pressure_level", "depth", "height", "z", "bottom_top"});
}

bool is_bounds_name(std::string_view stem) { return is_one_of(stem, {"bnds", "bounds", "nv", "nb", "nbnds"}); }

Role role_of_name(std::string_view name) {
  if (is_time_name(name)) return Role::time;
  constexpr std::string_view kStaggered = "_stag";
  if (name.ends_with(kStaggered)) name.remove_suffix(kStaggered.size());
  const std::string_view stem = without_number(name);
  if (is_y_name(stem)) return Role::y;
  if (is_x_name(stem)) return Role::x;
  if (is_vertical_name(stem) || is_bounds_name(stem) ||
      is_one_of(stem,
                {"number", "member", "member_id", "ensemble", "realization", "band", "channel", "step", "expver"})) {
    return Role::other;
  }
  return Role::none;
}

Role role_of_axis_attribute(const Array& array) {
  const std::string axis = lower(array.attributes.text("axis"));
  if (axis == "t") return Role::time;
  if (axis == "y") return Role::y;
  if (axis == "x") return Role::x;
  return axis == "z" ? Role::other : Role::none;
}

Role role_of_standard_name(const Array& array) {
  const std::string name = standard_name_of(array);
  if (name == "time") return Role::time;
  if (is_one_of(name, {"latitude", "grid_latitude", "projection_y_coordinate", "projection_y_angular_coordinate"}))
    return Role::y;
  if (is_one_of(name, {"longitude", "grid_longitude", "projection_x_coordinate", "projection_x_angular_coordinate"}))
    return Role::x;
  return Role::none;
}

Role role_of_units(const Array& array) {
  const std::string units = plain_units(array);
  if (is_one_of(units, {"degreesnorth", "degreenorth", "degreesn", "degreen", "degn"})) return Role::y;
  if (is_one_of(units, {"degreeseast", "degreeeast", "degreese", "degreee", "dege"})) return Role::x;
  return TimeUnits::is_intended(time_units_of(array)) ? Role::time : Role::none;
}

/// Whether an array is a latitude or longitude. Its attributes decide; its name only if they say nothing against it.
bool is_geographic(const Array& array, Role role, std::string_view standard_name, Words names) {
  const std::string standard = standard_name_of(array);
  if (array.kind != Array::Kind::numbers || starts_with_any(standard, {"grid_", "projection_"})) return false;
  if (standard == standard_name || role_of_units(array) == role) return true;
  const std::string units = plain_units(array);
  return (units.empty() || units.starts_with("deg")) && is_one_of(plain_name(array), names);
}

std::optional<Number> duration_unit(const Array& array) { return unit_of_duration(array.attributes.text("units")); }

}  // namespace

std::optional<Number> unit_of_duration(std::string_view written) {
  const std::string units = lower(written);
  if (is_one_of(units, {"ns", "nanoseconds"})) return 1e-3L;
  if (const auto unit = parse_time_unit(units)) return static_cast<Number>(*unit);
  return std::nullopt;
}

Clue clue_from(const Array* coordinate, std::string_view dimension) {
  using Evidence = Clue::Evidence;
  const Role named = role_of_name(lower(dimension));
  if (coordinate == nullptr) return {named, Evidence::name};
  if (const Role role = role_of_axis_attribute(*coordinate); role != Role::none)
    return {role, Evidence::axis_attribute};
  if (const Role role = role_of_standard_name(*coordinate); role != Role::none) return {role, Evidence::standard_name};
  if (const Role role = role_of_units(*coordinate); role != Role::none) return {role, Evidence::units};
  return {named != Role::none ? named : role_of_name(plain_name(*coordinate)), Evidence::name};
}

bool is_latitude(const Array& array) {
  return is_geographic(array, Role::y, "latitude", {"lat", "lats", "latitude", "nav_lat", "xlat", "clat", "latcell"});
}

bool is_longitude(const Array& array) {
  return is_geographic(array, Role::x, "longitude",
                       {"lon", "lons", "long", "longitude", "nav_lon", "xlong", "clon", "loncell"});
}

bool is_cell_latitude(const Array& array) {
  return is_latitude(array) || is_geographic(array, Role::y, "latitude", {"latitudes"}) ||
         (is_in_radians(array) &&
          is_one_of(plain_name(array), {"lat", "latitude", "clat", "vlat", "elat", "latcell", "latedge", "latvertex"}));
}

bool is_cell_longitude(const Array& array) {
  return is_longitude(array) || is_geographic(array, Role::x, "longitude", {"longitudes"}) ||
         (is_in_radians(array) && is_one_of(plain_name(array), {"lon", "longitude", "clon", "vlon", "elon", "loncell",
                                                                "lonedge", "lonvertex"}));
}

bool is_in_radians(const Array& array) {
  const std::string units = plain_units(array);
  // Older files of MPAS give no units.
  const bool is_mpas =
      is_one_of(plain_name(array), {"latcell", "loncell", "latedge", "lonedge", "latvertex", "lonvertex"});
  return array.kind == Array::Kind::numbers && (units.starts_with("rad") || (units.empty() && is_mpas));
}

bool is_cell_area(const Array& array) {
  return array.kind == Array::Kind::numbers &&
         (standard_name_of(array) == "cell_area" || is_one_of(plain_name(array), {"cell_area", "areacell", "area"}));
}

bool identifies_sites(const Array& array) { return lower(array.attributes.text("cf_role")) == "timeseries_id"; }

bool identifies_other_features(const Array& array) {
  return is_one_of(lower(array.attributes.text("cf_role")), {"profile_id", "trajectory_id"});
}

bool holds_text(const Array& array) {
  return array.kind == Array::Kind::characters || array.kind == Array::Kind::strings;
}

bool is_single(const Array& array) {
  if (array.kind == Array::Kind::characters)
    return array.rank() == 1 || (array.rank() == 2 && array.layout.shape[0] == 1);
  return array.kind != Array::Kind::other && array.rank() <= 1 && array.cells() == 1;
}

std::string time_units_of(const Array& array) {
  return array.attributes.text(array.attributes.find("units") != nullptr ? "units" : "unit");
}

bool holds_dates(const Array& array) {
  if (array.kind == Array::Kind::numbers) return TimeUnits::is_intended(time_units_of(array));
  return holds_text(array) && is_time_name(plain_name(array));
}

DateMeaning meaning_of_dates(const Array& array) {
  const std::string standard = standard_name_of(array);
  if (standard == "forecast_reference_time") return DateMeaning::run_start;
  const std::string name = join(split(plain_name(array), "_"), "");
  const std::string long_name = join(split(lower(array.attributes.text("long_name")), "_ "), " ");
  if (is_one_of(name, {"validtime", "valtime", "verificationtime", "timevalid"}) ||
      starts_with_any(long_name, {"valid time", "validity time", "verification time"})) {
    return DateMeaning::valid_time;
  }
  if (standard == "time") return DateMeaning::time;
  if (starts_with_any(name, {"reftime", "referencetime", "forecastreferencetime", "inittime", "initialtime", "runtime",
                             "analysistime", "basetime", "dstart"}) ||
      contains_any(long_name, {"forecast reference time", "initial time", "initialization", "initialisation"})) {
    return DateMeaning::run_start;
  }
  return standard.empty() && is_one_of(name, {"time", "times"}) ? DateMeaning::time : DateMeaning::unknown;
}

std::optional<Number> lead_time_unit(const Array& array) {
  const std::string name = join(split(without_number(plain_name(array)), "_"), "");
  const bool is_lead = standard_name_of(array) == "forecast_period" ||
                       is_one_of(name, {"step", "lead", "leadtime", "forecastperiod", "forecasttime", "forecasthour",
                                        "fhour", "predictiontimedelta"});
  return is_lead && array.kind == Array::Kind::numbers ? duration_unit(array) : std::nullopt;
}

bool tells_time(const Array& array) {
  const std::string name = plain_name(array);
  return holds_dates(array) || is_time_name(name) || duration_unit(array) ||
         is_one_of(name, {"step", "year", "season", "month", "week", "dayofyear", "doy", "hour", "minute", "second"});
}

bool is_vertical(const Array* coordinate, std::string_view name) {
  if (is_vertical_name(without_number(lower(name)))) return true;
  if (coordinate == nullptr) return false;
  const Attributes& attributes = coordinate->attributes;
  const std::string units = attributes.text("units");
  return lower(attributes.text("axis")) == "z" || attributes.find("positive") != nullptr ||
         (!units.empty() && conversion_factor(units, "Pa"));
}

bool looks_auxiliary(const Array& array) {
  const std::string name = plain_name(array);
  if (name == "tflag" || name.ends_with("_bnds") || name.ends_with("_bounds")) return true;
  return array.rank() == 2 && is_bounds_name(without_number(lower(base_name(array.dimensions[1]))));
}

}  // namespace gridstream
