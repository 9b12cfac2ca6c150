#pragma once

#include <vector>

#include "readers/formats/source.hpp"

namespace gridstream::zarr {

/// Adds the stamp of each chunk or shard of an array, in order; an empty one for each that is absent. False, having
/// added none, if `stamps` would then hold more than `most`.
bool add_chunk_stamps(const SourceFile& store, const Layout& layout, Index most, std::vector<FileStamp>& stamps);

}  // namespace gridstream::zarr
