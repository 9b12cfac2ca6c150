#pragma once

#include "readers/formats/source.hpp"
#include "storage/audience.hpp"
#include "storage/source_stamp.hpp"

// What can be told about some cells of a source without decoding them. Each of these looks at every file that holds
// some: the source itself, the chunks of a store, or the files behind HDF5's links and virtual datasets.

namespace gridstream {

void add_stamps(const Source& source, const ArrayCells& cells, StampTaker& taker);

/// A digest of a few stored bytes. Any copy has the same, whatever its dates and wherever it lies.
Index sample_contents(const Source& source, const ArrayCells& cells);

void add_readers(const Source& source, const ArrayCells& cells, Audience& audience);

/// The object of a store in which these cells begin. Empty for a single file, and for cells that were read at opening,
/// such as a series with no grid.
std::optional<Location> first_object_of(const Source& source, const ArrayCells& cells);

}  // namespace gridstream
