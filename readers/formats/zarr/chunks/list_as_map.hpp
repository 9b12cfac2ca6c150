#pragma once

#include "readers/formats/chunks/array_reader.hpp"
#include "readers/formats/container.hpp"

namespace gridstream::zarr {

/// A 1-D array of numbers as rows of `columns`, wherever its chunks end. It is slow, and meant for coordinates.
Array list_as_map(Array list, Index columns);

/// For the layout of such a map.
/// The list that such a map is stored as.
Layout stored_list(Layout map);

std::unique_ptr<ArrayReader> open_list_as_map(const ReadContext& context);

}  // namespace gridstream::zarr
