#include "readers/catalogue/index/record_pack.hpp"

#include <unistd.h>

#include "core/values/hash.hpp"
#include "gridstream/error.hpp"

namespace gridstream {
namespace {

Index checksum_of(Index key, std::string_view payload) { return Digest{}.add(key).add(payload).value(); }

}  // namespace

std::filesystem::path path_of_pack(std::string_view subject) {
  const auto cache = user_cache_folder();
  // Several users may name one cache folder.
  return cache.empty() ? cache : cache / "index" / (Digest{}.add(subject).add(::geteuid()).hex() + ".v1");
}

RecordPack::RecordPack(const std::filesystem::path& path) {
  if (path.empty()) return;
  std::error_code ignored;
  create_directories(path.parent_path(), ignored);
  for (const File::Mode mode : {File::Mode::append, File::Mode::read}) {
    try {
      file_.emplace(path, mode, "", kForOwner);
      if (scan() || mode == File::Mode::read) return;
      places_.clear();
      remove(path, ignored);
      file_.emplace(path, mode, "", kForOwner);
      return;
    } catch (const Error&) {
      file_.reset();
      places_.clear();
    }
  }
}

bool RecordPack::scan() {
  constexpr auto kHeaderBytes = static_cast<Index>(sizeof(Header));
  const Index size = file_->size_bytes();
  Index outdated = 0;
  for (Index offset = 0; offset < size;) {
    Header header{};
    if (size - offset < kHeaderBytes) return false;
    file_->read(offset, std::as_writable_bytes(std::span{&header, 1}));
    offset += kHeaderBytes;
    if (header.size_bytes <= 0 || header.size_bytes > size - offset) return false;
    Place& place = places_[header.key];
    outdated += place.header.size_bytes;
    place = {offset, header};
    offset += header.size_bytes;
  }
  return outdated < std::max(size / 4 * 3, 4 * kMiB);
}

std::optional<std::string> RecordPack::get(Index key) const {
  const auto found = places_.find(key);
  if (found == places_.end()) return std::nullopt;
  try {
    std::string payload = file_->read_some(found->second.offset, found->second.header.size_bytes);
    if (checksum_of(key, payload) == found->second.header.checksum) return payload;
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

void RecordPack::put(Index key, std::string_view payload) {
  if (!file_) return;
  const Header header{key, std::ssize(payload), checksum_of(key, payload)};
  try {
    // One write, so that the records of several processes do not interleave.
    file_->write(0, std::string{reinterpret_cast<const char*>(&header), sizeof header}.append(payload));
  } catch (const Error&) {
    return;
  }
}

}  // namespace gridstream
