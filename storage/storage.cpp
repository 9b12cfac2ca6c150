#include "storage/storage.hpp"

#include <algorithm>

#include "core/advice.hpp"
#include "core/fail.hpp"
#include "storage/background.hpp"
#include "storage/http/secrets.hpp"
#include "storage/kinds.hpp"

namespace gridstream {
namespace {

[[noreturn]] void fail_as_absent(const Location& location) {
  if (location.is_remote()) fail(ErrorCode::not_found, "{}: there is no such object; check the URL", location.shown);
  fail(ErrorCode::not_found, "{}: cannot open it: No such file or directory; check the path", location.shown);
}

/// "a/b/" and "a/b" -> "a"; "a" -> "."; "/a" -> "/".
std::string parent_of(const std::string& path) {
  if (is_url(path)) return path.substr(0, path.rfind('/', path.find_last_not_of('/')));
  const std::filesystem::path parent = (std::filesystem::path{path} / "..").lexically_normal();
  return parent.has_filename() ? parent : parent.parent_path();
}

}  // namespace

void require_within_object(const Location& location, const FileStamp& stamp, Index offset, Index size_bytes) {
  if (offset >= 0 && size_bytes <= stamp.size_bytes - offset) return;
  fail_as_damaged(location.shown, fmt::format("is truncated: it has {} bytes, and byte {} is needed", stamp.size_bytes,
                                              offset + size_bytes));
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

void Object::start_read(Index offset, std::span<std::byte> out, const std::stop_token& stop, WhenDone done) const {
  start_on_io_thread([this, offset, out] { read(offset, out); }, stop, std::move(done));
}

std::unique_ptr<Object> Storage::open_for(const Location& location, const FirstRead& /*first*/) const {
  return open(location);
}

std::unique_ptr<Object> Storage::reopen(const Location& location, const FileStamp& /*stamp*/) const {
  return open(location);
}

void Storage::start_open(const Location& location, const FirstRead& /*first*/, const std::stop_token& stop,
                         WhenOpen done) const {
  const auto object = std::make_shared<std::unique_ptr<Object>>();
  start_on_io_thread(
      [this, location, object] { *object = open(location); }, stop,
      [object, done = std::move(done)](std::exception_ptr error) { done(std::move(*object), std::move(error)); });
}

std::vector<FolderEntry> Storage::list_some(const Location& folder, std::string_view /*prefix*/) const {
  return list(folder);
}

Location Location::of(const std::string& written) {
  if (is_url(written)) {
    const std::string url = http::without_secrets(written);
    return {url, url};
  }
  if (written.starts_with('/')) return {written, written};
  return {std::filesystem::current_path() / written, written};
}

Location Location::child(std::string_view key) const {
  // A web server's paths are percent-encoded, while those of buckets and disks are plain.
  const bool is_on_web = http::is_web_scheme(split_url(path).scheme);
  const std::string name = is_on_web ? http::encode_key(key) : std::string{key};
  return {join_path(path, name), join_path(shown, name)};
}

Location Location::parent() const { return {parent_of(path), parent_of(shown)}; }

std::optional<Location> Location::beside(std::string_view own_ending, std::string_view ending) const {
  const std::string tag = http::tag_at_end(path);
  const std::string old_end = std::string{own_ending} + tag;
  if (!path.ends_with(old_end) || !shown.ends_with(old_end)) return std::nullopt;
  const auto renamed = [&](const std::string& name) {
    return name.substr(0, name.size() - old_end.size()).append(ending).append(tag);
  };
  Location other{renamed(path), renamed(shown)};
  http::share_secrets(path, other.path);
  return other;
}

Status Location::status() const { return storage_for(*this).status(*this); }

bool Location::exists() const {
  const Status::Kind kind = status().kind;
  return kind != Status::Kind::absent && kind != Status::Kind::refused;
}

bool Location::is_remote() const { return storage_for(*this).is_remote(); }

FileStamp Location::object_stamp() const {
  const Status found = status();
  if (found.kind == Status::Kind::refused) return open()->stamp();  // Which throws the refusal, with its reason.
  if (found.kind == Status::Kind::absent) fail_as_absent(*this);
  if (found.kind != Status::Kind::object) {
    fail(ErrorCode::io, "{}: is not a plain file, nor a link to one; name a file on disk", shown);
  }
  return found.stamp;
}

std::unique_ptr<Object> Location::reopen(const FileStamp& stamp) const {
  auto object = storage_for(*this).reopen(*this, stamp);
  if (!object) fail_as_changed(shown, Change::deleted, ErrorCode::not_found);
  return object;
}

std::unique_ptr<Object> Location::open(const FirstRead& first) const {
  auto object = open_if_present(first);
  if (!object) fail_as_absent(*this);
  return object;
}

std::unique_ptr<Object> Location::open_if_present(const FirstRead& first) const {
  return storage_for(*this).open_for(*this, first);
}

Index Location::most_bytes_held(const FirstRead& first) const { return storage_for(*this).most_bytes_held(first); }

void Location::start_open(const FirstRead& first, const std::stop_token& stop, WhenOpen done) const {
  storage_for(*this).start_open(*this, first, stop, std::move(done));
}

std::vector<FolderEntry> Location::list(std::string_view prefix) const {
  std::vector<FolderEntry> entries = storage_for(*this).list_some(*this, prefix);
  std::erase_if(entries, [&](const FolderEntry& entry) { return !entry.name.starts_with(prefix); });
  std::sort(entries.begin(), entries.end(), [](const FolderEntry& a, const FolderEntry& b) { return a.name < b.name; });
  return entries;
}

}  // namespace gridstream
