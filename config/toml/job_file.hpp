#pragma once

#include <string>

namespace gridstream {

/// Tells a job file from data: by its name; or, whatever it is called, by defining a field.
bool is_job_file(const std::string& path);

/// The text of a job file.
std::string read_job_file(const std::string& path);

}  // namespace gridstream
