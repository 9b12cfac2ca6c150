#include "storage/local.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <system_error>

#include "core/fail.hpp"

namespace gridstream {
namespace {

namespace fs = std::filesystem;

class LocalFile final : public Object {
 public:
  explicit LocalFile(const Location& location)
      : file_(location.path, File::Mode::read, location.shown), stamp_(file_.stamp_when_opened()) {}

  [[nodiscard]] FileStamp stamp() const override { return stamp_; }
  [[nodiscard]] std::optional<FileStamp> current_stamp() const override { return file_.stamp(); }
  void read(Index offset, std::span<std::byte> out) const override { file_.read(offset, out); }

 private:
  File file_;
  FileStamp stamp_;
};

/// For a path that was not found: the link on its way that leads nowhere, if that is the reason.
std::optional<fs::path> dangling_link(fs::path path) {
  std::error_code ignored;
  for (; path.has_relative_path(); path = path.parent_path()) {
    const fs::file_status own = symlink_status(path, ignored);
    if (is_symlink(own) && !exists(path, ignored)) return path;
    if (exists(own)) break;
  }
  return std::nullopt;
}

class LocalStorage final : public Storage {
 public:
  [[nodiscard]] Status status(const Location& location) const override {
    constexpr Index kSecondNs = 1'000'000'000;
    struct stat found {};
    if (::stat(location.path.c_str(), &found) == 0) {
      if (S_ISDIR(found.st_mode)) return {Status::Kind::folder};
      if (!S_ISREG(found.st_mode)) return {Status::Kind::other};
      return {Status::Kind::object, {found.st_size, found.st_mtim.tv_sec * kSecondNs + found.st_mtim.tv_nsec}};
    }
    const int cause = errno;
    if (::lstat(location.path.c_str(), &found) == 0) return {Status::Kind::other};
    if (cause == ENOENT || cause == ENOTDIR || cause == ENAMETOOLONG) return {};
    fail(ErrorCode::io, "{}: cannot open it: {}; check the mount, and the permissions of its folders", location.shown,
         std::generic_category().message(cause));
  }

  [[nodiscard]] std::unique_ptr<Object> open(const Location& location) const override {
    try {
      return std::make_unique<LocalFile>(location);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::not_found) throw;
    }
    if (const auto link = dangling_link(location.path)) {
      std::error_code ignored;
      fail(ErrorCode::bad_data, "{}: is behind a link to {}, which is missing; fetch or restore that", location.shown,
           read_symlink(*link, ignored).string());
    }
    return nullptr;
  }

  [[nodiscard]] std::vector<FolderEntry> list(const Location& folder) const override {
    std::vector<FolderEntry> entries;
    std::error_code error;
    for (fs::directory_iterator entry{folder.path, error}, end; !error && entry != end; entry.increment(error)) {
      std::error_code ignored;
      entries.push_back({.name = entry->path().filename(),
                         .is_folder = entry->is_directory(ignored),
                         .is_link = entry->is_symlink(ignored)});
    }
    if (error) fail(ErrorCode::io, "{}: cannot list it: {}; check its permissions", folder.shown, error.message());
    return entries;
  }
};

}  // namespace

const Storage& local_storage() {
  static const auto* const storage = new LocalStorage;  // Never destroyed: a static dataset may read late.
  return *storage;
}

}  // namespace gridstream
