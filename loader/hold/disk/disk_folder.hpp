#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/files/file.hpp"
#include "core/threads/mutex.hpp"
#include "gridstream/job.hpp"

namespace gridstream {

/// Where a job's disk pool lies: a folder of our own, inside the one that the job names. Empty if there is no home.
std::filesystem::path disk_pool_folder(const Job& job);

/// Whether the file called "ledger" in a folder is one that a DiskFolder wrote.
bool has_own_ledger(const std::filesystem::path& folder);

/// Files by key in one folder, within a size. Those used longest ago make room. Threads and processes may share it.
///
///   ledger        the bytes in use. Whoever holds its lock may add and remove files.
///   KEY.partial   a file being written, at its full size from the start, and locked by its writer
///   KEY.tiles     a whole one; its modification time is that of its last use
///
/// Only its owner may read a KEY file, since its source may be private.
///
/// The ledger is raised before a file grows, and lowered after one goes, so a kill leaves it too high and never too
/// low. It is counted again whenever it is damaged, or the folder is listed for files to remove. Nothing is synced, so
/// readers must check what they read.
class DiskFolder {
 public:
  /// It touches nothing until it is used.
  DiskFolder(std::filesystem::path folder, Index size_bytes) : folder_(std::move(folder)), size_bytes_(size_bytes) {}

  /// What a file of this size counts as.
  static Index disk_bytes(Index size_bytes);

  /// Null if there is none.
  [[nodiscard]] std::unique_ptr<File> open(Index key) const;
  void discard(Index key) const;

  /// Null if the file exists, somebody is writing it, or no room can be made. Throws if the folder cannot be written.
  std::unique_ptr<PendingFile> admit(Index key, Index size_bytes);

 private:
  /// Files by the time of their last use, in nanoseconds.
  using Listing = std::multimap<Index, std::filesystem::path>;

  [[nodiscard]] std::filesystem::path path_of(Index key, std::string_view ending) const;
  /// Returns the bytes in use, and notes the files to remove next.
  Index list() REQUIRES(mutex_);
  /// Returns the bytes in use then. The files stay open in `removed`, since freeing their blocks is slow.
  Index make_room(Index used_bytes, Index wanted_bytes, std::vector<std::unique_ptr<File>>& removed) REQUIRES(mutex_);

  const std::filesystem::path folder_;
  const Index size_bytes_;
  /// Taken before the ledger's lock, so that one thread of this process at a time adds and removes files.
  Mutex mutex_;
  Listing oldest_ GUARDED_BY(mutex_);
};

}  // namespace gridstream
