#pragma once

#include "readers/formats/container.hpp"
#include "readers/formats/hdf5/chunks/chunks.hpp"

namespace gridstream::hdf5 {

/// Fills in how `dataset` is stored and which read path it takes. `array` has its name, type and extent already.
/// Returns how the library opens it, which is also the layout's scheme unless the cells lie in one piece.
std::shared_ptr<const Scheme> describe_storage(const Location& file, hid_t dataset, Array& array, const Checker& check);

}  // namespace gridstream::hdf5
