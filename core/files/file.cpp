#include "core/files/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <random>
#include <system_error>

#include "core/advice.hpp"
#include "core/fail.hpp"
#include "core/threads/launch.hpp"

namespace gridstream {
namespace {

[[noreturn]] void fail_with_errno(const std::string& path, std::string_view action) {
  const int number = errno;
  std::string_view way_out = "check the disk or the mount, and try again";
  if (number == ENOENT || number == ENOTDIR || number == EISDIR || number == ENAMETOOLONG || number == ELOOP)
    way_out = "check the path";
  if (number == EACCES || number == EROFS || number == EPERM) way_out = "check its permissions and its folder's";
  if (number == ENOSPC || number == EDQUOT || number == EFBIG) way_out = "free some space, or write elsewhere";
  if (number == EMFILE) way_out = "raise the limit with ulimit -n";
  fail(number == ENOENT ? ErrorCode::not_found : ErrorCode::io, "{}: cannot {} it: {}; {}", path, action,
       std::generic_category().message(number), way_out);
}

FileStamp to_stamp(const struct stat& status) {
  const auto to_ns = [](const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  return {.size_bytes = status.st_size,
          .modified_ns = to_ns(status.st_mtim),
          .changed_ns = to_ns(status.st_ctim),
          .inode = static_cast<Index>(status.st_ino)};
}

int open_flags(File::Mode mode) {
  switch (mode) {
    case File::Mode::create: return O_RDWR | O_CREAT | O_EXCL;
    case File::Mode::update: return O_RDWR | O_CREAT;
    case File::Mode::append: return O_RDWR | O_CREAT | O_APPEND;
    case File::Mode::unnamed: return O_RDWR | O_TMPFILE;
    default: return O_RDONLY;
  }
}

constexpr std::string_view kPartialEnding = ".partial";

std::string partial_name(const std::filesystem::path& stem) {
  return fmt::format("{}.{:08x}{}", stem.string(), std::random_device{}(), kPartialEnding);
}

std::filesystem::path hidden_path_for(const std::filesystem::path& target) {
  std::error_code ignored;
  const std::filesystem::path folder = target.has_parent_path() ? target.parent_path() : ".";
  if (!is_directory(folder, ignored)) {
    fail(ErrorCode::not_found, "{}: its folder does not exist; create it first", target.string());
  }
  if (exists(target, ignored) && !is_regular_file(target, ignored)) {
    fail(ErrorCode::io, "{}: exists and is not a plain file; name another output", target.string());
  }
  return partial_name(folder / ("." + target.filename().string()));
}

/// Those files for the same target whose writers no longer hold their locks.
void remove_leftovers_beside(const std::filesystem::path& hidden) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator{hidden.parent_path(), ignored}) {
    const std::filesystem::path& path = entry.path();
    if (path.extension() != kPartialEnding || path.stem().stem() != hidden.stem().stem()) continue;
    if (File{path.string(), File::Mode::append}.try_lock()) std::filesystem::remove(path, ignored);
  }
}

}  // namespace

FileStamp stamp_of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) fail_with_errno(path, "open");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::io, "{}: is not a plain file; name a file on disk", path);
  return to_stamp(status);
}

File::File(std::string path, Mode mode, std::string shown, Permissions most)
    : path_(std::move(path)),
      shown_(shown.empty() ? path_ : std::move(shown)),
      descriptor_(::open(path_.c_str(), open_flags(mode) | O_CLOEXEC, static_cast<mode_t>(most))) {
  if (descriptor_ < 0) fail_with_errno(shown_, mode == Mode::read ? "open" : "create");
}

File::~File() { ::close(descriptor_); }

std::optional<FileStamp> File::stamp() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0 || status.st_nlink == 0) return std::nullopt;
  return to_stamp(status);
}

FileStamp File::stamp_when_opened() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) fail_with_errno(shown_, "read");
  return to_stamp(status);
}

Index File::read_up_to(Index offset, std::span<std::byte> out) const {
  Index done = 0;
  while (done < std::ssize(out)) {
    const Index count = ::pread(descriptor_, out.data() + done, out.size() - done, offset + done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_with_errno(shown_, "read");
    done += std::max<Index>(count, 0);
  }
  return done;
}

void File::read(Index offset, std::span<std::byte> out) const {
  if (read_up_to(offset, out) < std::ssize(out)) {
    fail_as_damaged(shown_, fmt::format("is truncated: it ends before byte {}", offset + std::ssize(out)));
  }
}

std::string File::read_some(Index offset, Index size_bytes) const {
  std::string text(size_bytes, '\0');
  text.resize(read_up_to(offset, std::as_writable_bytes(std::span{text})));
  return text;
}

void File::write(Index offset, std::span<const std::byte> bytes) const {
  for (Index done = 0; done < std::ssize(bytes);) {
    const Index count = ::pwrite(descriptor_, bytes.data() + done, bytes.size() - done, offset + done);
    if (count < 0 && errno != EINTR) fail_with_errno(shown_, "write");
    done += std::max<Index>(count, 0);
  }
}

void File::resize(Index size_bytes) const {
  if (::ftruncate(descriptor_, size_bytes) != 0) fail_with_errno(shown_, "write");
}

void File::preallocate(Index size_bytes) const { ::fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, 0, size_bytes); }

void File::link(const std::string& name) const {
  const std::string self = fmt::format("/proc/self/fd/{}", descriptor_);
  if (::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) fail_with_errno(name, "create");
}

void File::touch() const { ::futimens(descriptor_, nullptr); }

void File::sync() const {
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail_with_errno(shown_, "write");
}

bool File::try_lock(Hold hold) const {
  return ::flock(descriptor_, (hold == Hold::shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

PendingFile::PendingFile(std::filesystem::path target, PendingOptions options)
    : target_(std::move(target)), options_(std::move(options)), name_(options_.draft) {
  if (name_.empty()) name_ = hidden_path_for(options_.folder.empty() ? target_ : options_.folder / target_.filename());
  if (options_.is_unnamed) {
    try {
      file_.emplace(name_.parent_path(), File::Mode::unnamed, target_, options_.most);
      name_.clear();
      return;
    } catch (const Error&) {
      remove_leftovers_beside(name_);
    }
  }
  file_.emplace(name_, File::Mode::create, target_, options_.most);
  // The lock tells others that it is no leftover. Other files stay free, since HDF5 takes that lock to write one.
  if (options_.is_unnamed || !options_.draft.empty()) static_cast<void>(file_->try_lock());
}

PendingFile::~PendingFile() {
  if (!name_.empty() && !has_lost_draft()) ::unlink(name_.c_str());
}

void PendingFile::publish() {
  if (has_lost_draft()) return;
  if (options_.is_synced) file_->sync();
  if (name_.empty()) {
    name_ = hidden_path_for(target_);  // Only a rename replaces an earlier file in one step.
    file_->link(name_);
  }
  if (::rename(name_.c_str(), target_.c_str()) != 0) fail_with_errno(target_, "write");
  name_.clear();
}

ScratchFile::ScratchFile(const std::filesystem::path& folder, Index size_bytes)
    : file_(partial_name(folder / "scratch"), File::Mode::create, folder, kForOwner) {
  ::unlink(file_.path().c_str());
  file_.resize(size_bytes);
}

void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  create_directories(folder, error);
  if (error) {
    fail(ErrorCode::io, "{}: cannot create this folder: {}; name another", folder.string(), error.message());
  }
}

void restrict_permissions(const std::filesystem::path& path, Permissions most) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) fail_with_errno(path, "open");
  auto allowed = static_cast<mode_t>(most);
  if (S_ISDIR(status.st_mode)) allowed |= (allowed & 0444U) >> 2U;
  const mode_t excess = status.st_mode & ACCESSPERMS & ~allowed;
  if (excess != 0 && ::chmod(path.c_str(), status.st_mode & ALLPERMS & ~excess) != 0) fail_with_errno(path, "protect");
}

void sync_folders(const std::filesystem::path& folder) {
  File{folder}.sync();
  for (const auto& entry : std::filesystem::recursive_directory_iterator{folder}) {
    if (entry.is_directory()) File{entry.path()}.sync();
  }
}

std::filesystem::path user_cache_folder() {
  if (auto own = environment("GRIDSTREAM_CACHE"); !own.empty()) return own;
  if (auto caches = environment("XDG_CACHE_HOME"); !caches.empty()) return caches + "/gridstream";
  if (auto home = environment("HOME"); !home.empty()) return home + "/.cache/gridstream";
  return {};
}

std::string expand_home(const std::string& path) {
  const std::string home = environment("HOME");
  return !home.empty() && (path == "~" || path.starts_with("~/")) ? home + path.substr(1) : path;
}

}  // namespace gridstream
