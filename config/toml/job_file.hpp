#pragma once

#include <string>
#include <vector>

#include "gridstream/job.hpp"

namespace gridstream {

/// Tells a job file from data: by its name; or, whatever it is called, by defining a field or a part of a mixture.
bool is_job_file(const std::string& path);

/// The text of a job file.
std::string read_job_file(const std::string& path);

/// The keys that may stand at the top of a job file, and in the table of a split.
std::vector<std::string> job_keys();
std::vector<std::string> split_keys();

/// A TOML value that is written as a field's `times`. Errors name `key`.
std::vector<TimeOffset> parse_times(const std::string& key, const std::string& value);

}  // namespace gridstream
