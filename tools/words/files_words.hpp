#pragma once

#include "gridstream/files_report.hpp"

namespace gridstream::cli {

/// Prints what inspect() reports of one field.
void print_files(const FieldFilesReport& field);

}  // namespace gridstream::cli
