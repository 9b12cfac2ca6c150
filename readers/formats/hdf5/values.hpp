#pragma once

#include "readers/formats/container.hpp"
#include "readers/formats/hdf5/library.hpp"

// Attributes, text and references, read into plain values. The caller holds the Lock.

namespace gridstream::hdf5 {

/// The type that holds the values of a numeric HDF5 type, if it is one.
std::optional<DType> numeric_type(hid_t type);

/// Numeric and text attributes; the others are left out.
Attributes read_attributes(hid_t object, const Checker& check);

/// Every string of a string dataset.
std::vector<std::string> read_strings(hid_t dataset, const Checker& check);

/// The dimension scale attached to each axis, or 0. Empty if the dataset names none.
std::vector<hobj_ref_t> read_scale_references(hid_t dataset, int rank, const Checker& check);

}  // namespace gridstream::hdf5
