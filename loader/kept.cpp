#include "gridstream/kept.hpp"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "core/files/file.hpp"
#include "core/function_ref.hpp"
#include "core/text.hpp"
#include "loader/hold/disk/disk_folder.hpp"

namespace gridstream {
namespace {

namespace fs = std::filesystem;

/// The names that gridstream gives its files in the folder of one kind, as patterns. "#" stands for a digest of 16
/// digits, and "%" for one of 8.
std::vector<std::string> names_made(std::string_view kind) {
  if (kind == "pool") return {"ledger", "#.tiles", "#.partial"};
  if (kind == "index") return {"#.v1"};
  if (kind == "addresses") return {"[0-9a-f][0-9a-f]/#.v1"};
  const std::string result = "@(statistics|climatology)-#";
  return {result + ".@(json|lock)",        result + ".#.f32",   "?(.)" + result + ".#.f32.%.partial",
          "." + result + ".json.*partial", "scratch.%.partial", "parts/#/?(-)+([0-9])?(.stamped).log"};
}

std::string spell_out(std::string_view pattern) {
  std::string full;
  for (const char letter : pattern) {
    if (letter != '#' && letter != '%') {
      full += letter;
      continue;
    }
    for (int digit = 0; digit < (letter == '#' ? 16 : 8); ++digit) full += "[0-9a-f]";
  }
  return full;
}

/// Visits the files that gridstream made in a folder. It follows no link inside.
void for_each_own_file(std::string_view kind, const fs::path& folder,
                       FunctionRef<void(const fs::directory_entry&)> visit) {
  constexpr int kDeepest = 2;
  std::vector<std::string> patterns = names_made(kind);
  for (std::string& pattern : patterns) pattern = spell_out(pattern);
  std::error_code error;
  for (fs::recursive_directory_iterator entry{folder, error}, end; !error && entry != end; entry.increment(error)) {
    if (entry.depth() == kDeepest) entry.disable_recursion_pending();
    const std::string name = entry->path().lexically_relative(folder);
    const auto fits = [&](const std::string& pattern) {
      return ::fnmatch(pattern.c_str(), name.c_str(), FNM_PATHNAME | FNM_EXTMATCH) == 0;
    };
    std::error_code gone;
    if (!is_regular_file(entry->symlink_status(gone)) || std::none_of(patterns.begin(), patterns.end(), fits)) continue;
    if (name != "ledger" || has_own_ledger(folder)) visit(*entry);  // Anybody might choose that name.
  }
  if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory)
    fail(ErrorCode::io, "{}: cannot list it: {}; check its permissions", folder.string(), error.message());
}

/// Each with the kind of its names. The addresses of HDF5's chunks belong to the index, and lie beside it.
std::vector<std::pair<std::string, fs::path>> places_of(const KeptFolder& folder) {
  std::vector<std::pair<std::string, fs::path>> places{{folder.kind, folder.path}};
  if (folder.kind == "index") places.emplace_back("addresses", folder.path.parent_path() / "addresses");
  return places;
}

KeptFolder measure_folder(std::string kind, const fs::path& path) {
  KeptFolder folder{std::move(kind), path};
  for (const auto& [names, place] : places_of(folder)) {
    for_each_own_file(names, place, [&](const fs::directory_entry& file) {
      std::error_code gone;
      const std::uintmax_t size = file.file_size(gone);
      if (gone) return;
      ++folder.files;
      folder.size_bytes += static_cast<Index>(size);
    });
  }
  return folder;
}

/// The folders that held them go too, if nothing else is in them.
void remove_own_files(std::string_view kind, const fs::path& place) {
  std::set<fs::path, std::greater<>> folders;  // Inner ones first.
  for_each_own_file(kind, place, [&](const fs::directory_entry& file) {
    if (std::error_code error; !fs::remove(file.path(), error) && error)
      fail(ErrorCode::io, "{}: cannot remove it: {}; check its folder's permissions", file.path().string(),
           error.message());
    for (fs::path folder = file.path(); folder != place;) folders.insert(folder = folder.parent_path());
  });
  for (const fs::path& folder : folders) ::rmdir(folder.c_str());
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
    for (const auto& [names, place] : places_of(folder)) remove_own_files(names, place);
  }
  return folders;
}

}  // namespace gridstream
