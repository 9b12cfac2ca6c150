#pragma once

#include <optional>

#include "readers/formats/hdf5/library.hpp"

namespace gridstream::hdf5 {

/// A space in which those cells of a dataset are selected that it has storage for. Empty if that is all of them, or if
/// they lie in other files. The caller holds the Lock.
std::optional<Handle> written_cells(hid_t dataset, const Checker& check);

}  // namespace gridstream::hdf5
