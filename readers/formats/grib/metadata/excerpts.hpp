#pragma once

#include <string>

#include "readers/formats/grib/packing/unpack.hpp"

// ecCodes takes only whole messages. These have the sections that a question is about, and plain ones for the rest.
// So no values are read to learn a name, an answer serves every message that has those sections, and a template that
// ecCodes lacks spoils only its own question.

namespace gridstream::grib {

/// Section 4 of edition 2 is its last but three, which together with the end mark take so many bytes.
inline constexpr Index kBytesAfterProduct = 36;

std::string product_excerpt(const Sections& sections);
std::string grid_excerpt(int edition, std::string_view grid);
std::string representation_excerpt(std::string_view representation);

/// For a map of edition 2, which may share its message with others.
std::string values_excerpt(std::string_view grid, const PackedMap& packed);

}  // namespace gridstream::grib
