#pragma once

#include <optional>

#include "core/values/packing.hpp"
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
  std::vector<std::string> other_spellings;  ///< What had a say, besides the attributes of CF.
};

/// What a file says about all of its arrays.
struct EncodingContext {
  bool netcdf = false;               ///< NetCDF's default fill values apply.
  const Attributes* file = nullptr;  ///< Its own attributes.
  bool cf_only = false;              ///< Other spellings do not count.
};

/// The CF rules for scale_factor, add_offset, _FillValue, missing_value, the valid range and _Unsigned; their other
/// spellings; and over all of them, what the job states. Throws ErrorCode::unsupported, with the bare cause, for
/// attributes that make no sense or disagree.
Encoding read_encoding(const Array& array, const EncodingContext& context, const StatedPacking& stated);

Encoding with_stated_packing(Encoding encoding, const StatedPacking& stated);

/// Returns whether the value is a stored one that was not missing yet.
bool add_missing_value(Number value, Encoding& encoding);

Packing to_packing(const Encoding& encoding);

/// Moves an integer encoding to its Wider type, where the lowest value means missing.
void widen(Encoding& encoding);

/// The physical values of a coordinate; NaN where they are missing.
std::vector<Number> read_coordinate(const Container& file, const Array& array, const Position& start, Index count);

inline std::vector<Number> read_coordinate(const Container& file, const Array& array) {
  return read_coordinate(file, array, {}, array.cells());
}

/// Those of a 1-D coordinate. Empty if some are missing, or if there are several and all are equal.
std::vector<double> read_axis_values(const Container& file, const Array& array);

}  // namespace gridstream
