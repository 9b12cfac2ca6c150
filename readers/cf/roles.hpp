#pragma once

#include "gridstream/job.hpp"
#include "readers/cf/grids/coordinate_index.hpp"

namespace gridstream {

/// What each dimension of a variable is for.
struct Roles {
  int time = -1;
  int y = -1;  ///< A list of cells has none, unless it is in a cache.
  int x = -1;
  int merge = -1;
  bool is_flat = false;      ///< x is a list of cells.
  bool is_gridless = false;  ///< A series such as co2(time), which has neither y nor x.
  bool by_position = false;
  std::vector<std::string> names;   ///< Of the dimensions, without their groups; "dim_0" for a nameless one.
  Arrays coordinates;               ///< For each dimension, its 1-D coordinate or null.
  const Array* latitude = nullptr;  ///< 2-D coordinates, if any.
  const Array* longitude = nullptr;
};

/// Throws ErrorCode::unsupported, with the bare cause and the way out, if the variable has neither y and x nor a list
/// of cells, and is no plain series either.
Roles find_roles(const CoordinateIndex& index, const Array& variable, const DimensionNames& wanted);

}  // namespace gridstream
