#pragma once

#include <string_view>

#include "readers/cf/file_info.hpp"
#include "readers/formats/container.hpp"

// What a variable's values stand for: a plain quantity, classes, or one part of a vector.

namespace gridstream {

/// Whether its values name classes, such as types of soil, so that no value between two of them means anything.
bool holds_classes(const Array& variable);

/// `global` are the attributes of its file. On rows of latitude, a part along x is the eastward part.
VectorPart find_vector_part(const Array& variable, const Attributes& global, const Grid& grid);

/// "class", "eastward", "northward", "along_x" or "along_y". Empty for a plain quantity.
std::string_view kind_of_values(const Description& description);

}  // namespace gridstream
