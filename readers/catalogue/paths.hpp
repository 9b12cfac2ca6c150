#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "gridstream/job.hpp"
#include "readers/catalogue/variables/members.hpp"

namespace gridstream {

/// The files that a list of files, folders and globs names, sorted, each once. Relative entries start at `base`.
/// Throws if an entry names none.
std::vector<std::string> find_files(const std::vector<std::string>& entries, const std::filesystem::path& base);

struct FoundFiles {
  std::vector<std::string> paths;
  std::map<std::string, Labels> labels;  ///< By path, for those that an entry with "{name}" has found.
  std::vector<std::string> variables;    ///< Their order, where the files are the parts of a cache.
};

/// The same for a field, whose entries may hold labels of its `samples`.
FoundFiles find_files_of(const Field& field, const std::filesystem::path& base);

}  // namespace gridstream
