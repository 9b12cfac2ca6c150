#pragma once

#include <filesystem>
#include <string_view>

namespace gridstream {

/// A file or folder that a wheel carries in its package, such as "proj.db". Empty in any other build.
std::filesystem::path bundled_path(std::string_view name);

}  // namespace gridstream
