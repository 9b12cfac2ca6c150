#include "readers/cf/roles.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/cf/time_units.hpp"

namespace gridstream {
namespace {

enum class Role { none, time, y, x, other };

/// A role, and how good the evidence for it is.
struct Clue {
  Role role = Role::none;
  int strength = 0;
};

std::string plain_name(std::string_view path) { return lower(base_name(path)); }

std::string plain_units(const Array& array) {
  const std::string units = array.attributes.text("units");
  return join(split(lower(units.empty() ? array.attributes.text("unit") : units), "_ "), "");
}

Role role_of_name(std::string name) {
  if (is_one_of(name,
                {"time", "times", "t", "valid_time", "date", "dates", "day", "datetime", "xtime", "ntime", "ntimes"}) ||
      name.starts_with("time_") || name.ends_with("_time")) {
    return Role::time;
  }
  if (name.ends_with("_stag")) name.resize(name.size() - 5);
  name = name.substr(0, name.find_last_not_of("0123456789_") + 1);
  if (is_one_of(name, {"lat", "lats", "latitude", "y", "rlat", "nlat", "south_north", "nj", "j", "ny", "row", "rows",
                       "yc", "yh", "yq", "ydim", "northing", "lines", "number_of_lines"}) ||
      name.starts_with("eta_") || name.starts_with("lat_") || name.starts_with("y_") || name.starts_with("yt_")) {
    return Role::y;
  }
  if (is_one_of(name, {"lon", "lons", "long", "longitude", "x",      "rlon",           "nlon",    "west_east",
                       "ni",  "i",    "nx",   "col",       "cols",   "column",         "columns", "xc",
                       "xh",  "xq",   "xdim", "easting",   "pixels", "pixels_per_line"}) ||
      name.starts_with("xi_") || name.starts_with("lon_") || name.starts_with("x_") || name.starts_with("xt_")) {
    return Role::x;
  }
  if (is_one_of(name, {"lev",        "level",  "levels", "plev",     "pressure_level", "depth", "height",  "z",
                       "bottom_top", "number", "member", "ensemble", "realization",    "band",  "channel", "step",
                       "bnds",       "bounds", "nv",     "nb",       "nbnds",          "expver"})) {
    return Role::other;
  }
  return Role::none;
}

Role role_of_standard_name(const std::string& name) {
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
  return TimeUnits::is_intended(array.attributes.text("units")) ? Role::time : Role::none;
}

Clue clue_from(const Array* coordinate, const std::string& dimension) {
  if (coordinate != nullptr) {
    const std::string axis = lower(coordinate->attributes.text("axis"));
    if (axis == "t") return {Role::time, 4};
    if (axis == "y") return {Role::y, 4};
    if (axis == "x") return {Role::x, 4};
    if (axis == "z") return {Role::other, 4};
    if (const Role role = role_of_standard_name(lower(coordinate->attributes.text("standard_name")));
        role != Role::none)
      return {role, 3};
    if (const Role role = role_of_units(*coordinate); role != Role::none) return {role, 2};
  }
  const Role named = role_of_name(lower(dimension));
  if (named == Role::none && coordinate != nullptr) return {role_of_name(plain_name(coordinate->name())), 1};
  return {named, 1};
}

/// Whether an array is a latitude or longitude. Its attributes decide; its name only if they say nothing against it.
bool is_geographic(const Array& array, Role role, std::string_view standard_name,
                   std::initializer_list<std::string_view> names) {
  const std::string standard = lower(array.attributes.text("standard_name"));
  if (array.kind != Array::Kind::numbers || standard.starts_with("grid_") || standard.starts_with("projection_"))
    return false;
  if (standard == standard_name || role_of_units(array) == role) return true;
  const std::string units = plain_units(array);
  return (units.empty() || units.starts_with("deg")) && is_one_of(plain_name(array.name()), names);
}

class RoleFinder {
 public:
  RoleFinder(const Container& file, const Array& variable) : file_(file), variable_(variable), rank_(variable.rank()) {
    for (int axis = 0; axis < rank_; ++axis) {
      const std::string& dimension = variable.dimensions[axis];
      roles_.names.push_back(dimension.empty() ? fmt::format("dim_{}", axis) : std::string{base_name(dimension)});
      roles_.coordinates.push_back(coordinate_of(axis));
    }
    adopt_coordinates();
    for (int axis = 0; axis < rank_; ++axis) clues_.push_back(clue_from(roles_.coordinates[axis], roles_.names[axis]));
  }

  Roles find(const DimensionNames& wanted) {
    if (wanted.y.empty()) {
      refuse_mesh();
      roles_.y = best(Role::y);
      roles_.x = best(Role::x);
    } else {
      roles_.y = named(wanted.y);
      roles_.x = named(wanted.x);
    }
    if (!wanted.time.empty() && wanted.time != "none") roles_.time = named(wanted.time);
    if (wanted.time.empty()) roles_.time = best(Role::time);
    find_2d_coordinates();
    if (roles_.y < 0 || roles_.x < 0) go_by_position();
    if (wanted.time.empty() && roles_.time < 0) find_unmarked_time();
    if (roles_.time == roles_.y || roles_.time == roles_.x) refuse("one dimension cannot be time and space");
    for (int axis = 0; axis < rank_; ++axis) {
      if (is_free(axis) && lower(roles_.names[axis]) == "expver") roles_.merge = axis;
    }
    return roles_;
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    fail(ErrorCode::unsupported,
         "{} (its dimensions are {}); name them with --dims y=NAME,x=NAME, or dims in the job file", cause,
         join(roles_.names, ", "));
  }

  [[nodiscard]] bool is_free(int axis) const { return axis != roles_.time && axis != roles_.y && axis != roles_.x; }

  /// The array of the dimension's own name; else the only one along it that is clearly a y or an x.
  [[nodiscard]] const Array* coordinate_of(int axis) const {
    const Array* own = file_.find(variable_.dimensions[axis]);
    if (own != nullptr && own->rank() == 1 && own->cells() == variable_.layout.shape[axis]) return own;
    std::vector<const Array*> spatial = arrays_along(file_, variable_, axis);
    std::erase_if(spatial, [](const Array* array) {
      const Role role = clue_from(array, "").role;
      return array->kind != Array::Kind::numbers || (role != Role::y && role != Role::x);
    });
    return spatial.size() == 1 ? spatial[0] : nullptr;
  }

  /// Plain HDF5 often keeps "lat", "lon" and "time" beside the data without attaching them. Lengths match them up.
  void adopt_coordinates() {
    for (const Role role : {Role::x, Role::y, Role::time}) {
      for (const Array& array : file_.arrays()) {
        if (array.rank() != 1 || !array.dimensions[0].empty() || !is_visible(array, variable_) ||
            clue_from(&array, "").role != role)
          continue;
        if (adopt(array, role == Role::time)) break;
      }
    }
  }

  bool adopt(const Array& array, bool from_front) {
    for (int i = 0; i < rank_; ++i) {
      const int axis = from_front ? i : rank_ - 1 - i;
      if (variable_.dimensions[axis].empty() && roles_.coordinates[axis] == nullptr &&
          variable_.layout.shape[axis] == array.cells()) {
        roles_.coordinates[axis] = &array;
        roles_.names[axis] = base_name(array.name());
        return true;
      }
    }
    return false;
  }

  void refuse_mesh() const {
    if (best(Role::y) >= 0 && best(Role::x) >= 0) return;
    for (int axis = 0; axis < rank_; ++axis) {
      const auto along = arrays_along(file_, variable_, axis);
      const auto has = [&](auto test) {
        return std::any_of(along.begin(), along.end(), [&](const Array* a) { return test(*a); });
      };
      const bool mesh_name =
          is_one_of(lower(roles_.names[axis]), {"ncells", "cell", "cells", "ncol", "node", "nodes", "nod2", "nele",
                                                "values", "rgrid", "station", "stations"});
      if ((has(is_latitude) && has(is_longitude) && clues_[axis].role != Role::time) || mesh_name ||
          !variable_.attributes.text("mesh").empty()) {
        fail(ErrorCode::unsupported,
             "it lies on an unstructured mesh or a list of points (its dimensions are {}), not on rows and columns; "
             "regrid it first, for example with cdo remapcon",
             join(roles_.names, ", "));
      }
    }
  }

  [[nodiscard]] int best(Role role) const {
    int found = -1;
    for (int axis = 0; axis < rank_; ++axis) {
      if (is_free(axis) && clues_[axis].role == role && (found < 0 || clues_[axis].strength > clues_[found].strength))
        found = axis;
    }
    return found;
  }

  [[nodiscard]] int named(const std::string& name) const {
    if (const auto own = std::find(roles_.names.begin(), roles_.names.end(), name); own != roles_.names.end())
      return static_cast<int>(own - roles_.names.begin());
    for (int axis = 0; axis < rank_; ++axis) {
      if (name == fmt::format("dim_{}", axis)) return axis;
    }
    fail(ErrorCode::unsupported, "it has no dimension '{}'; {}", name, suggest(name, roles_.names));
  }

  /// The variable's axes for the last two dimensions of `array`, if it has both.
  [[nodiscard]] std::optional<std::pair<int, int>> axes_of(const Array& array) const {
    if (array.rank() < 2 || array.rank() > 3 || array.cells() == 0) return std::nullopt;
    std::array<int, 2> axes{};
    for (int i = 0; i < 2; ++i) {
      const std::string& dimension = array.dimensions[array.rank() - 2 + i];
      const auto found = std::find(variable_.dimensions.begin(), variable_.dimensions.end(), dimension);
      axes[i] = dimension.empty() ? rank_ - 2 + i : static_cast<int>(found - variable_.dimensions.begin());
      if (axes[i] >= rank_ || variable_.layout.shape[axes[i]] != array.layout.shape[array.rank() - 2 + i])
        return std::nullopt;
    }
    return std::pair{axes[0], axes[1]};
  }

  void find_2d_coordinates() {
    auto candidates = listed_coordinates(file_, variable_);
    for (const Array& array : file_.arrays()) {
      if (is_visible(array, variable_)) candidates.push_back(&array);
    }
    for (const Array* array : candidates) {
      const auto axes = axes_of(*array);
      if (!axes || axes->first == axes->second || !(is_latitude(*array) || is_longitude(*array))) continue;
      if ((roles_.y < 0 || roles_.x < 0) && axes->first != roles_.time && axes->second != roles_.time)
        std::tie(roles_.y, roles_.x) = *axes;
      if (std::minmax(axes->first, axes->second) != std::minmax(roles_.y, roles_.x)) continue;
      const Array*& slot = is_latitude(*array) ? roles_.latitude : roles_.longitude;
      if (slot == nullptr) slot = array;
    }
  }

  /// The last two dimensions, if nothing speaks against them.
  void go_by_position() {
    const int y = rank_ - 2;
    const int x = rank_ - 1;
    const auto fits = [&](int axis, Role role) {
      return axis != roles_.time && (clues_[axis].role == role || clues_[axis].role == Role::none);
    };
    if (!fits(y, Role::y) || !fits(x, Role::x) || (roles_.y >= 0 && roles_.y != y) ||
        (roles_.x >= 0 && roles_.x != x)) {
      refuse("no two of its dimensions are clearly y and x");
    }
    roles_.y = y;
    roles_.x = x;
    roles_.by_position = true;
  }

  /// A dimension that carries valid times as an auxiliary coordinate; else a leading one that has no name at all.
  void find_unmarked_time() {
    for (int axis = 0; axis < rank_ && roles_.time < 0; ++axis) {
      for (const Array* array : arrays_along(file_, variable_, axis)) {
        if (is_free(axis) && holds_dates(*array) && is_valid_time(*array)) roles_.time = axis;
      }
    }
    if (roles_.time < 0 && is_free(0) && variable_.dimensions[0].empty()) roles_.time = 0;
  }

  const Container& file_;
  const Array& variable_;
  int rank_;
  Roles roles_;
  std::vector<Clue> clues_;
};

}  // namespace

Roles find_roles(const Container& file, const Array& variable, const DimensionNames& wanted) {
  return RoleFinder{file, variable}.find(wanted);
}

bool is_latitude(const Array& array) {
  return is_geographic(array, Role::y, "latitude", {"lat", "lats", "latitude", "nav_lat", "xlat", "clat", "latcell"});
}

bool is_longitude(const Array& array) {
  return is_geographic(array, Role::x, "longitude",
                       {"lon", "lons", "long", "longitude", "nav_lon", "xlong", "clon", "loncell"});
}

bool holds_dates(const Array& array) {
  if (array.kind == Array::Kind::numbers) return TimeUnits::is_intended(array.attributes.text("units"));
  return array.kind != Array::Kind::other && role_of_name(plain_name(array.name())) == Role::time;
}

bool is_valid_time(const Array& array) {
  const std::string standard = lower(array.attributes.text("standard_name"));
  return standard == "time" ||
         (standard.empty() && is_one_of(plain_name(array.name()), {"time", "times", "valid_time"}));
}

std::vector<const Array*> listed_coordinates(const Container& file, const Array& variable) {
  std::vector<const Array*> arrays;
  for (const std::string& name : split(variable.attributes.text("coordinates"), " ,")) {
    if (const Array* array = file.resolve(name, variable)) arrays.push_back(array);
  }
  return arrays;
}

std::vector<const Array*> arrays_along(const Container& file, const Array& variable, int axis) {
  std::vector<const Array*> arrays;
  const std::string& dimension = variable.dimensions[axis];
  for (const Array& array : file.arrays()) {
    const int rank = array.kind == Array::Kind::characters ? 2 : 1;
    if (!dimension.empty() && array.rank() == rank && array.dimensions[0] == dimension &&
        array.layout.shape[0] == variable.layout.shape[axis] && is_visible(array, variable)) {
      arrays.push_back(&array);
    }
  }
  return arrays;
}

bool is_visible(const Array& array, const Array& variable) {
  return variable.name().starts_with(group_of(array.name()));
}

}  // namespace gridstream
