#pragma once

#include "gridstream/files_report.hpp"
#include "gridstream/job.hpp"

namespace gridstream::cli {

/// A job file that reads `field`, whose entry in the report of inspect() is `found`. Paths stay as they were given,
/// so it belongs in the current folder.
std::string starter_job(const Field& field, const FieldFilesReport& found);

/// Whether the starter job says what that flag said. It has those that decide how the files are read.
bool is_in_starter_job(std::string_view flag);

}  // namespace gridstream::cli
