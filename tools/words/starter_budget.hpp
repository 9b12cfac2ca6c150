#pragma once

#include <string>

namespace gridstream::cli {

/// Plans the text of a job. If its budget is too small for the data's chunks, gives a TOML comment that names a better
/// one; otherwise nothing.
std::string budget_comment(const std::string& job_text);

}  // namespace gridstream::cli
