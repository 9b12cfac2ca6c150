#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gridstream {

/// The files that a list of files, folders and globs names, sorted, each once. Relative entries start at `base`.
/// Throws if an entry names none.
std::vector<std::string> find_files(const std::vector<std::string>& entries, const std::filesystem::path& base);

}  // namespace gridstream
