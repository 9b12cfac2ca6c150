#pragma once

#include "gridstream/job.hpp"
#include "readers/formats/container.hpp"

namespace gridstream {

/// What each dimension of a variable is for.
struct Roles {
  int time = -1;
  int y = -1;
  int x = -1;
  int merge = -1;
  bool by_position = false;
  std::vector<std::string> names;         ///< Of the dimensions, without their groups; "dim_0" for a nameless one.
  std::vector<const Array*> coordinates;  ///< For each dimension, its 1-D coordinate or null.
  const Array* latitude = nullptr;        ///< 2-D coordinates, if any.
  const Array* longitude = nullptr;
};

/// Throws ErrorCode::unsupported, with the bare cause and the way out, if the variable has no y and x.
Roles find_roles(const Container& file, const Array& variable, const DimensionNames& wanted);

/// Whether an array holds true latitudes or longitudes.
bool is_latitude(const Array& array);
bool is_longitude(const Array& array);

/// Whether `array` holds dates, as numbers with units or as text.
bool holds_dates(const Array& array);

/// Whether it says that it is the valid time, rather than the start of a forecast or of an accumulation.
bool is_valid_time(const Array& array);

/// The arrays that the variable's `coordinates` attribute lists.
std::vector<const Array*> listed_coordinates(const Container& file, const Array& variable);

/// The arrays, in the variable's group or above, that hold one value for each position of the named dimension.
std::vector<const Array*> arrays_along(const Container& file, const Array& variable, int axis);

/// Whether `array` is in the variable's group or one above it.
bool is_visible(const Array& array, const Array& variable);

}  // namespace gridstream
