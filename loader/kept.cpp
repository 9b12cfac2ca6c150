#include "gridstream/kept.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/file.hpp"
#include "core/text.hpp"
#include "loader/engine/disk/disk_folder.hpp"

namespace gridstream {
namespace {

namespace fs = std::filesystem;

KeptFolder measure_folder(std::string kind, const fs::path& path) {
  KeptFolder folder{std::move(kind), path};
  std::error_code error;
  for (fs::recursive_directory_iterator entry{path, error}, end; !error && entry != end; entry.increment(error)) {
    std::error_code not_a_file;
    const std::uintmax_t size = entry->file_size(not_a_file);
    if (not_a_file) continue;
    ++folder.files;
    folder.size_bytes += static_cast<Index>(size);
  }
  if (error && error != std::errc::no_such_file_or_directory)
    fail(ErrorCode::io, "{}: cannot list it: {}; check its permissions", path.string(), error.message());
  return folder;
}

}  // namespace

std::vector<KeptFolder> kept_on_disk(const Job& job) {
  std::vector<KeptFolder> folders;
  if (const fs::path pool = disk_pool_folder(job); !pool.empty()) folders.push_back(measure_folder("pool", pool));
  if (const fs::path cache = user_cache_folder(); !cache.empty()) {
    for (const char* kind : {"index", "statistics"}) folders.push_back(measure_folder(kind, absolute(cache / kind)));
  }
  return folders;
}

std::vector<KeptFolder> clear_kept(std::string_view kind, const Job& job) {
  const std::vector<std::string> kinds{"pool", "index", "statistics", "all"};
  if (std::find(kinds.begin(), kinds.end(), kind) == kinds.end())
    fail(ErrorCode::invalid_job, "gridstream keeps nothing called '{}'; {}", kind, suggest(kind, kinds));
  std::vector<KeptFolder> folders = kept_on_disk(job);
  std::erase_if(folders, [&](const KeptFolder& folder) { return kind != "all" && folder.kind != kind; });
  for (const KeptFolder& folder : folders) {
    std::error_code error;
    remove_all(folder.path, error);
    // A running job may have removed or added a file meanwhile.
    if (error && error != std::errc::directory_not_empty && error != std::errc::no_such_file_or_directory)
      fail(ErrorCode::io, "{}: cannot clear it: {}; check its permissions", folder.path.string(), error.message());
  }
  return folders;
}

}  // namespace gridstream
