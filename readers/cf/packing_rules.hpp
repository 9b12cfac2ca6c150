#pragma once

#include <optional>

#include "core/packing.hpp"
#include "readers/formats/container.hpp"

namespace gridstream {

/// What a convention says about stored values, before it is fitted to their type.
struct Encoding {
  DType type = DType::float32;
  double scale = 1;
  double offset = 0;
  std::vector<Number> missing;
  std::optional<Number> low, high;  ///< In stored units.
  std::optional<Number> zero_code;
};

/// The CF rules for scale_factor, add_offset, _FillValue, missing_value, the valid range and _Unsigned.
/// Throws ErrorCode::unsupported, with the bare cause, for attributes that make no sense.
Encoding cf_encoding(const Array& array, bool netcdf);

Packing to_packing(const Encoding& encoding);

/// Moves an integer encoding to its Wider type, where the lowest value means missing.
void widen(Encoding& encoding);

/// The physical values of a coordinate; NaN where they are missing.
std::vector<Number> read_coordinate(const Container& file, const Array& array, const Position& start, Index count);

inline std::vector<Number> read_coordinate(const Container& file, const Array& array) {
  return read_coordinate(file, array, {}, array.cells());
}

}  // namespace gridstream
