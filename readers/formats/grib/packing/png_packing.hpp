#pragma once

#include <string_view>

#include "core/function_ref.hpp"
#include "core/numbers.hpp"

namespace gridstream::grib {

/// Some values in simple packing.
struct PngRow {
  std::string_view bytes;
  int bits = 0;  ///< Of a pixel, whose channels together make one integer.
  Range cells;
};

/// Passes on the rows of an image that must have so many pixels, and holds only one. Throws DamagedBytes.
void read_png_rows(std::string_view image, Index pixels, FunctionRef<void(const PngRow&)> visit);

}  // namespace gridstream::grib
