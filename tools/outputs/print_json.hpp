#pragma once

#include "core/json.hpp"
#include "tools/command.hpp"

namespace gridstream::cli {

/// For what a command adds to the library's reports, which have their own to_json().
inline void print_json(const Json& json) { print(to_text(json) + "\n"); }

}  // namespace gridstream::cli
