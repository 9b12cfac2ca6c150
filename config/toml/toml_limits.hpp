#pragma once

#include <string>
#include <string_view>

namespace gridstream {

/// Throws if TOML text nests far deeper than any job does, by dotted keys or by brackets. The parser recurses once for
/// each level, and would overflow the stack.
void check_toml_depth(std::string_view text, const std::string& file);

}  // namespace gridstream
