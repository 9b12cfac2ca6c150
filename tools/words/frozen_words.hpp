#pragma once

#include "gridstream/frozen_record.hpp"

namespace gridstream::cli {

/// Prints what inspect_frozen() reports: the job, and what each of its fields expects of new files.
void print_frozen(const FrozenReport& report);

}  // namespace gridstream::cli
