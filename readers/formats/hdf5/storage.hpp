#pragma once

#include "readers/formats/container.hpp"
#include "readers/formats/hdf5/library.hpp"

namespace gridstream::hdf5 {

/// Fills in how `dataset` is stored and which read path it takes. `array` has its name, type and extent already.
void describe_storage(const std::string& path, hid_t dataset, Array& array, const Checker& check);

}  // namespace gridstream::hdf5
