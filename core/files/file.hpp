#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "core/numbers.hpp"

namespace gridstream {

/// What tells one version of a file from the next without reading it.
struct FileStamp {
  Index size_bytes = 0;
  Index modified_ns = 0;  ///< Of a remote object: a digest of its ETag.

  // A copy keeps none of the rest. Each is 0 where it is not known.
  Index changed_ns = 0;  ///< The last write, rename or chmod, which no program can put back; or an object's upload.
  Index born_ns = 0;
  Index inode = 0;

  /// By size and date alone, so that a chmod or a new hard link does not end a run that is reading the file.
  friend bool operator==(const FileStamp& a, const FileStamp& b) {
    return a.size_bytes == b.size_bytes && a.modified_ns == b.modified_ns;
  }
};

/// The most that a new file allows. The umask may take away more.
using Permissions = std::filesystem::perms;
inline constexpr Permissions kForAnyone{0666};
inline constexpr Permissions kForGroup{0660};
inline constexpr Permissions kForOwner{0600};

/// Throws if `path` is not a regular file.
FileStamp stamp_of(const std::string& path);

/// An open file. It keeps no position, so threads and forked processes may share it.
class File {
 public:
  /// `unnamed` takes a folder as its path, and makes a file there that vanishes with the process unless it is linked.
  /// `update` reads and writes anywhere in a file, which it makes if there is none.
  enum class Mode { read, create, append, unnamed, update };
  enum class Hold { exclusive, shared };

  /// Errors name `shown`, where there is one.
  explicit File(std::string path, Mode mode = Mode::read, std::string shown = {}, Permissions most = kForAnyone);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  [[nodiscard]] const std::string& path() const { return path_; }

  /// Empty once the file has been deleted or replaced.
  [[nodiscard]] std::optional<FileStamp> stamp() const;
  /// Even if it has been replaced since.
  [[nodiscard]] FileStamp stamp_when_opened() const;
  [[nodiscard]] Index size_bytes() const { return stamp().value_or(FileStamp{}).size_bytes; }

  /// Fills `out`, or throws that the file is truncated.
  void read(Index offset, std::span<std::byte> out) const;

  /// Up to `size_bytes` bytes; fewer at the end of the file.
  [[nodiscard]] std::string read_some(Index offset, Index size_bytes) const;

  /// In append mode the offset is ignored.
  void write(Index offset, std::span<const std::byte> bytes) const;
  void write(Index offset, std::string_view text) const { write(offset, std::as_bytes(std::span{text})); }

  /// Cuts it short, or extends it with zeros.
  void resize(Index size_bytes) const;

  /// Has the file system find blocks for its first bytes now, where it can. Writing them is then quicker.
  void preallocate(Index size_bytes) const;

  /// Sets its modification time to now, where that is allowed.
  void touch() const;

  void sync() const;

  /// Gives an unnamed file a name, which must be free and on the same file system.
  void link(const std::string& name) const;

  /// Takes a lock until the file closes. False if another holder is in the way; true where locks do not work.
  [[nodiscard]] bool try_lock(Hold hold = Hold::exclusive) const;

 private:
  [[nodiscard]] Index read_up_to(Index offset, std::span<std::byte> out) const;

  std::string path_;
  std::string shown_;
  int descriptor_;
};

/// How a PendingFile lies until it is published. That is always on its target's file system.
struct PendingOptions {
  std::filesystem::path folder;  ///< For its hidden name, ".TARGET.RANDOM.partial". If empty, its target's.
  std::filesystem::path draft;   ///< In place of that, a path by which other processes look for it.
  Permissions most = kForAnyone;
  /// It has no name at all, so that a kill leaves nothing behind. NFS and Lustre have no unnamed files. There it has
  /// the hidden name, and whoever makes the same target next removes what a kill has left.
  bool is_unnamed = false;
  bool is_synced = true;  ///< If not, a power cut may leave it torn, so its readers must check what they read.
};

/// An output that appears whole or not at all. It is removed unless it is published.
class PendingFile {
 public:
  explicit PendingFile(std::filesystem::path target, PendingOptions options = {});
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  [[nodiscard]] const File& file() const { return *file_; }

  /// Does nothing if somebody has removed its `draft`, since that path may be another's by now.
  void publish();

 private:
  [[nodiscard]] bool has_lost_draft() const { return !options_.draft.empty() && !file_->stamp(); }

  std::filesystem::path target_;
  PendingOptions options_;
  std::filesystem::path name_;  ///< To be renamed or removed. Empty while it has none, and once it is published.
  std::optional<File> file_;
};

/// Zeros to work in, on the disk of `folder`. Not even a kill leaves them behind.
class ScratchFile {
 public:
  ScratchFile(const std::filesystem::path& folder, Index size_bytes);

  [[nodiscard]] const File& file() const { return file_; }

 private:
  File file_;
};

/// Creates `folder` and its parents, or throws.
void make_folder(const std::filesystem::path& folder);

/// Takes away what a file or a folder allows beyond `most`. A folder may be entered by those who may read it.
void restrict_permissions(const std::filesystem::path& path, Permissions most);

/// Makes the names in `folder`, and in all folders under it, last through a power cut.
void sync_folders(const std::filesystem::path& folder);

/// $GRIDSTREAM_CACHE, else gridstream in $XDG_CACHE_HOME or ~/.cache. Empty if none is set; it may not exist.
std::filesystem::path user_cache_folder();

/// Replaces a leading "~" by the home folder.
std::string expand_home(const std::string& path);

}  // namespace gridstream
