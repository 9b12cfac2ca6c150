#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "gridstream/job.hpp"

namespace gridstream::python {

/// Offsets from an anchor, which were written as a field's `times`. Python only hands them on.
struct Times {
  std::vector<TimeOffset> offsets;
};

/// Jobs: from files, and from Python's own values.
void bind_job(nanobind::module_& module);

}  // namespace gridstream::python
