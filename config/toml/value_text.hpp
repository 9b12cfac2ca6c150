#pragma once

#include <string>
#include <string_view>

#include "core/json.hpp"

// Values as TOML text. Json serves as a tree of values that keeps the order of its keys, which is that of a job's
// fields. Its numbers may be infinite or NaN, and it holds no null.

namespace gridstream {

/// In quotes, with escapes for whatever TOML does not allow between them.
std::string toml_string(std::string_view text);

/// On one line.
std::string toml_value(const Json& value);

/// A whole document, with a line for each key of the table.
std::string toml_document(const Json& table);

}  // namespace gridstream
