#pragma once

#include <nanobind/nanobind.h>

#include "gridstream/batch.hpp"

namespace gridstream::python {

/// A DLPack capsule for a field's data or mask. Whoever consumes it keeps the batch's slot, and may let go on any
/// thread, without the GIL. nanobind's own arrays would need it for that.
nanobind::object to_capsule(const Batch& batch, const Tensor& tensor, bool mask, bool versioned);

}  // namespace gridstream::python
