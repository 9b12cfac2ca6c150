#include "readers/catalogue/paths.hpp"

#include <glob.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/file.hpp"
#include "core/text.hpp"
#include "readers/formats/zarr/store.hpp"

namespace gridstream {
namespace {

namespace fs = std::filesystem;

std::string escape_glob(const std::string& literal) {
  std::string escaped;
  for (const char letter : literal) {
    if (std::string_view{"*?[]{}\\"}.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

bool is_store(const fs::path& path) { return !zarr::root_key(path).empty(); }

/// Visits all under `folder` but the insides of stores, and hidden entries such as the "._" files that macOS leaves.
template <class Visit>
void walk(const fs::path& folder, Visit visit) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry{folder, error}, end; !error && entry != end; entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else {
      if (std::error_code ignored; entry->is_directory(ignored) && is_store(entry->path()))
        entry.disable_recursion_pending();
      visit(*entry);
    }
  }
  if (error)
    fail(ErrorCode::io, "{}: cannot list all of it: {}; check its permissions, or use a glob", folder.string(),
         error.message());
}

bool looks_like_data(const fs::path& path) {
  return is_one_of(lower(path.extension().string()),
                   {".nc", ".nc3", ".nc4", ".netcdf", ".cdf", ".h5", ".hdf5", ".he5", ".hdf"}) ||
         path.filename().string().starts_with("wrfout_");
}

/// glob(3), plus "**/" for any depth of folders.
std::vector<std::string> expand(const std::string& pattern) {
  std::vector<std::string> matches;
  if (const auto deep = pattern.find("**/"); deep != std::string::npos) {
    const auto look_in = [&](const fs::path& folder) {
      for (std::string& match : expand(escape_glob(folder / "") + pattern.substr(deep + 3)))
        matches.push_back(std::move(match));
    };
    for (const std::string& root : deep == 0 ? std::vector<std::string>{"."} : expand(pattern.substr(0, deep))) {
      look_in(root);
      walk(root, [&](const fs::directory_entry& entry) {
        if (std::error_code ignored; entry.is_directory(ignored)) look_in(entry.path());
      });
    }
    return matches;
  }
  glob_t found{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): unsafe only with GLOB_TILDE
  if (::glob(pattern.c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr, &found) == 0)
    matches.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return matches;
}

void add_files(const std::string& path, std::vector<std::string>& files) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored) || is_store(path)) return files.push_back(path);
  const std::size_t before = files.size();
  std::vector<std::string> stores;
  walk(path, [&](const fs::directory_entry& entry) {
    if (looks_like_data(entry.path()) && !entry.is_directory(ignored)) files.push_back(entry.path());
    if (entry.is_directory(ignored) && is_store(entry.path())) stores.push_back(entry.path());
  });
  // A store among files is most likely their cache, and would repeat their times.
  if (files.size() == before) files.insert(files.end(), stores.begin(), stores.end());
}

[[noreturn]] void fail_to_find(const fs::path& path, bool is_pattern) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    fail(ErrorCode::not_found,
         "{}: is not a Zarr store, and holds no .nc or .h5 files; name the files with a glob such as '{}'",
         path.string(), (path / "*").string());
  }
  if (is_pattern) {
    fail(ErrorCode::not_found, "{}: no files match this pattern; check it and the folder, which is {}", path.string(),
         fs::absolute(path, ignored).parent_path().string());
  }
  fail(ErrorCode::not_found, "{}: no such file or folder; check the path", path.string());
}

}  // namespace

std::vector<std::string> find_files(const std::vector<std::string>& entries, const fs::path& base) {
  std::vector<std::string> files;
  for (const std::string& written : entries) {
    const fs::path entry = expand_home(written);
    const std::size_t before = files.size();
    const bool is_pattern = written.find_first_of("*?[{") != std::string::npos;
    if (written.find("://") != std::string::npos) {
      fail(ErrorCode::unsupported, "{}: is a URL, and gridstream reads only files; download it first", written);
    }
    std::error_code ignored;
    if (!written.empty() && exists(symlink_status(base / entry, ignored))) {
      add_files(base / entry, files);
    } else if (is_pattern) {
      for (const std::string& match : expand(fs::path{escape_glob(base)} / entry)) add_files(match, files);
    }
    if (files.size() == before) fail_to_find(base / entry, is_pattern);
  }
  for (std::string& file : files) {
    while (file.starts_with("./") && !file.starts_with(".//")) file.erase(0, 2);
  }
  std::sort(files.begin(), files.end());
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return files;
}

}  // namespace gridstream
