#pragma once

#include <nanobind/nanobind.h>

#include "gridstream/batch.hpp"

namespace gridstream::python {

/// Of a field.
enum class Part { data, mask };

/// A DLPack capsule for a field's data or mask. Whoever consumes it keeps the batch's slot, and may let go on any
/// thread, without the GIL. nanobind's own arrays would need it for that.
/// A consumer that knows no version says 0.
nanobind::object to_capsule(const Batch& batch, const Tensor& tensor, Part part, int newest_major_version);

}  // namespace gridstream::python
