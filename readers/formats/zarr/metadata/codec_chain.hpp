#pragma once

#include "readers/formats/zarr/chunks/chunks.hpp"
#include "readers/formats/zarr/metadata/documents.hpp"

namespace gridstream::zarr {

// An array's type and codecs, as a Layout and its Scheme. These throw as array_from_v3() does.

/// Notes in Array::problem, unless that is taken, that the array uses `what`.
void refuse(Array& array, std::string_view what);

/// A list of whole numbers, none below `least`.
std::vector<Index> to_lengths(const Json& list, Index least);

/// From NumPy's spelling, such as "<f4" or "float32". Empty for what is no plain number.
std::optional<NumberType> parse_number_type(std::string_view text);

/// Makes it an array of such numbers. A float16 one becomes float32 under a cast.
void set_number_type(Array& array, const NumberType& type);

/// These add to the chain, in the order of writing: a codec of numcodecs, an order of axes, and a list of version 3.
void add_filter(Array& array, std::string name, const Json& settings);
void add_transpose(Array& array, std::vector<Index> order);
void add_codecs(Array& array, Scheme& scheme, const Json& codecs);

}  // namespace gridstream::zarr
