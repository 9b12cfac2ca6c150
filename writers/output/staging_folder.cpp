#include "writers/output/staging_folder.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <thread>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/formats/zarr/metadata/documents.hpp"

namespace gridstream {
namespace {

namespace fs = std::filesystem;

constexpr const char* kClaimed = ".claimed";
constexpr const char* kSwap = "swap";

void move_folder(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  if (error)
    fail(ErrorCode::io, "{}: cannot put {} there: {}; check it and its folder, then run the same command again",
         to.string(), from.string(), error.message());
}

[[noreturn]] void fail_busy(const fs::path& target) {
  fail(ErrorCode::io, "{}: another process is writing it; wait for that one, or name another output", target.string());
}

/// Each group of ours lists its arrays, and a cache's groups have its marks.
bool is_own_array_or_group(const fs::path& folder) {
  const auto has = [](const fs::path& node, const Json::json_pointer& key) {
    return zarr::read_document(Location::of(node / "zarr.json")).value_or(Json::object()).contains(key);
  };
  return has(folder.parent_path(),
             Json::json_pointer{"/consolidated_metadata/metadata"} / folder.filename().string()) ||
         has(folder, Json::json_pointer{"/attributes/gridstream"});
}

/// Whether a Zarr store of ours has it, or the system or a file browser leaves it in any folder.
bool belongs_in_store(const fs::directory_entry& entry) {
  std::error_code ignored;
  if (entry.is_directory(ignored) && exists(entry.path() / "zarr.json", ignored))
    return !entry.is_symlink(ignored) && is_own_array_or_group(entry.path());
  const std::string name = entry.path().filename().string();
  const bool is_number = std::all_of(name.begin(), name.end(), is_digit);
  return is_number || name == "c" || name == "zarr.json" || name == ".DS_Store" || name.starts_with(".nfs");
}

}  // namespace

void require_only_arrays(const fs::path& store) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{store}) {
    if (belongs_in_store(entry)) continue;
    fail(ErrorCode::io, "{}: holds {}, which gridstream did not put there; move that away, or name another output",
         store.string(), entry.path().lexically_relative(store).string());
  }
}

StagingFolder::StagingFolder(fs::path target, Index part, Index parts, const Reporter& reporter)
    : target_(std::move(target)),
      folder_(target_.parent_path() / ("." + target_.filename().string() + ".partial")),
      part_(part),
      parts_(parts) {
  take_lock(reporter);
  if (alone_) complete_swap();
}

StagingFolder::~StagingFolder() {
  std::error_code ignored;
  if (finished_) {
    fs::remove_all(folder_, ignored);
  } else if (own_.empty() && alone_ && std::distance(fs::directory_iterator{folder_, ignored}, {}) == 1) {
    fs::remove(folder_ / "lock", ignored);
    fs::remove(folder_, ignored);
  }
}

void StagingFolder::take_lock(const Reporter& reporter) {
  // A part holds it exclusively too, but only until it has its plan and has tidied up.
  constexpr double kPatienceSeconds = 600;
  for (const Stopwatch waited;; std::this_thread::sleep_for(kPollInterval)) {
    make_folder(folder_);
    lock_.emplace(folder_ / "lock", File::Mode::append);
    alone_ = lock_->try_lock();
    const bool held = alone_ || (parts_ > 1 && lock_->try_lock(File::Hold::shared));
    if (held && lock_->stamp()) return;  // Else its last holder has just removed it.
    if ((!held && parts_ == 1) || waited.seconds() > kPatienceSeconds) fail_busy(target_);
    reporter.poll();
  }
}

/// Where folders cannot be exchanged, a kill may have come between the two renames.
void StagingFolder::complete_swap() const {
  std::error_code ignored;
  if (exists(folder_ / kSwap / "old", ignored) && !exists(target_, ignored))
    move_folder(folder_ / kSwap / "store", target_);
}

void StagingFolder::enter(Index run) {
  own_ = folder_ / fmt::format("{:016x}", static_cast<std::uint64_t>(run));
  std::error_code ignored;
  // Locks may reach only one machine, so a part removes nothing that another part of this run could be using.
  if (alone_) fs::rename(own_.string() + kClaimed, own_, ignored);
  for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator{folder_}, {})) {
    if (entry.filename() == "lock" || entry.string().starts_with(own_.string())) continue;
    if (!alone_) fail_busy(target_);
    fs::remove_all(entry, ignored);
  }
  if (alone_) fs::remove_all(own_.string() + kClaimed, ignored);
  fs::remove_all(parts_ == 1 ? own_ / "scratch" : scratch(), ignored);
  make_folder(store());
  make_folder(scratch());
  if (parts_ > 1 && !lock_->try_lock(File::Hold::shared)) fail_busy(target_);
}

bool StagingFolder::check_in() {
  const auto mark = [&](Index part) { return own_ / fmt::format("{}-of-{}", part, parts_); };
  std::error_code error;
  if (parts_ > 1) {
    File{mark(part_), File::Mode::append}.sync();
    // By listing the folder: a network file system may remember that a name was absent.
    const std::set<fs::path> present(fs::directory_iterator{own_, error}, {});
    if (!exists(own_, error)) return false;  // Another part has found them all, and is publishing.
    for (Index part = 0; part < parts_; ++part) {
      if (!present.contains(mark(part))) missing_parts_.push_back(part);
    }
    if (!missing_parts_.empty()) return false;
  }
  const fs::path claimed = own_.string() + kClaimed;
  fs::rename(own_, claimed, error);
  if (error && parts_ > 1 && !exists(own_)) return false;
  if (error) move_folder(own_, claimed);
  own_ = claimed;
  return true;
}

void StagingFolder::reopen() {
  std::error_code ignored;
  for (Index part = 0; part < parts_; ++part) fs::remove(own_ / fmt::format("{}-of-{}", part, parts_), ignored);
  fs::rename(own_, fs::path{own_}.replace_extension(), ignored);
}

void StagingFolder::publish(bool may_replace) {
  if (!may_replace) {
    move_folder(store(), target_);  // The system refuses unless the place is free, or an empty folder.
  } else {
    require_only_arrays(target_);
    // After an exchange the store is the old cache, which no rerun may take for finished work.
    move_folder(std::exchange(own_, folder_ / kSwap), folder_ / kSwap);
    if (::renameat2(AT_FDCWD, store().c_str(), AT_FDCWD, target_.c_str(), RENAME_EXCHANGE) != 0) {
      move_folder(target_, own_ / "old");
      move_folder(store(), target_);
    }
  }
  File{target_.parent_path()}.sync();
  finish();
}

}  // namespace gridstream
