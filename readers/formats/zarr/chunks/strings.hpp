#pragma once

#include "readers/formats/container.hpp"

namespace gridstream::zarr {

/// The cells of an array of strings with at most one dimension, such as the labels of channels.
std::vector<std::string> read_strings(const SourceFile& store, const Array& array);

}  // namespace gridstream::zarr
