#include "storage/storage.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "storage/kinds.hpp"

namespace gridstream {
namespace {

[[noreturn]] void fail_as_absent(const Location& location) {
  fail(ErrorCode::not_found, "{}: cannot open it: No such file or directory; check the path", location.shown);
}

/// "a/b/" and "a/b" -> "a"; "a" -> "."; "/a" -> "/".
std::string parent_of(const std::string& path) {
  if (is_url(path)) return path.substr(0, path.rfind('/', path.find_last_not_of('/')));
  const std::filesystem::path parent = (std::filesystem::path{path} / "..").lexically_normal();
  return parent.has_filename() ? parent : parent.parent_path();
}

}  // namespace

bool is_url(std::string_view written) {
  const std::size_t mark = written.find("://");
  return mark != std::string_view::npos && mark > 0 && written.find('/') > mark;
}

std::string join_path(std::string_view folder, std::string_view name) {
  std::string joined{folder};
  if (!folder.empty() && !name.empty() && !folder.ends_with('/')) joined += '/';
  return joined.append(name);
}

std::string Object::read_some(Index offset, Index most_bytes) const {
  std::string bytes(std::clamp<Index>(size_bytes() - offset, 0, most_bytes), '\0');
  if (!bytes.empty()) read(offset, std::as_writable_bytes(std::span{bytes}));
  return bytes;
}

Location Location::of(const std::string& written) {
  if (written.starts_with('/') || is_url(written)) return {written, written};
  return {std::filesystem::current_path() / written, written};
}

Location Location::child(std::string_view key) const { return {join_path(path, key), join_path(shown, key)}; }
Location Location::parent() const { return {parent_of(path), parent_of(shown)}; }

Status Location::status() const { return storage_for(*this).status(*this); }

FileStamp Location::object_stamp() const {
  const Status found = status();
  if (found.kind == Status::Kind::absent) fail_as_absent(*this);
  if (found.kind != Status::Kind::object) {
    fail(ErrorCode::io, "{}: is not a plain file, nor a link to one; name a file on disk", shown);
  }
  return found.stamp;
}

std::unique_ptr<Object> Location::open() const {
  auto object = open_if_present();
  if (!object) fail_as_absent(*this);
  return object;
}

std::unique_ptr<Object> Location::open_if_present() const { return storage_for(*this).open(*this); }

std::vector<FolderEntry> Location::list() const {
  std::vector<FolderEntry> entries = storage_for(*this).list(*this);
  std::sort(entries.begin(), entries.end(), [](const FolderEntry& a, const FolderEntry& b) { return a.name < b.name; });
  return entries;
}

}  // namespace gridstream
