#pragma once

#include <string>
#include <string_view>

#include "tools/flags/arguments.hpp"

namespace gridstream::cli {

/// A message of the library, and after it the flags that set the keys which it names:
///
///   "...; raise memory.host" -> "...; raise memory.host (on the command line: --memory SIZE)"
///
/// The message itself is never changed, since it may quote a file's name or a user's text. `usable` are the flags that
/// the running command would take.
std::string with_flag_hints(std::string_view message, const Flags& usable);

}  // namespace gridstream::cli
