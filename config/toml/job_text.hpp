#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "gridstream/job.hpp"

namespace gridstream {

/// A job file that gives the same samples. It has `memory.host`, but no other key that is about the machine, and
/// no parts of a mixture.
std::string format_job(const Job& job);

/// parse_job() without the validation, for a job that is not whole yet.
Job parse_unchecked_job(std::string_view toml, const std::filesystem::path& file);

}  // namespace gridstream
