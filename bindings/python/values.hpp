#pragma once

#include <nanobind/nanobind.h>

namespace gridstream::python {

/// The calls that take a model's values: invert, transform and the writer.
void bind_values(nanobind::module_& module);

}  // namespace gridstream::python
