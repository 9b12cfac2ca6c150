#include "readers/catalogue/index/record_pack.hpp"

#include <unistd.h>

#include <utility>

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
      log_.emplace(path, mode, kForOwner);
      if (scan() || mode == File::Mode::read) return;
      records_.clear();
      remove(path, ignored);
      log_.emplace(path, mode, kForOwner);
      return;
    } catch (const Error&) {
      log_.reset();
      records_.clear();
    }
  }
}

bool RecordPack::scan() {
  Index outdated_bytes = 0;
  const bool is_whole = log_->scan([&](const Log::Record& record) {
    outdated_bytes += std::exchange(records_[record.head.key], record).bytes.size();
  });
  return is_whole && outdated_bytes < std::max(log_->file().size_bytes() / 4 * 3, 4 * kMiB);
}

std::optional<std::string> RecordPack::get(Index key) const {
  const auto found = records_.find(key);
  if (found == records_.end()) return std::nullopt;
  const auto& [head, bytes] = found->second;
  try {
    std::string payload = log_->file().read_some(bytes.end - head.size_bytes, head.size_bytes);
    if (checksum_of(key, payload) == head.checksum) return payload;
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

void RecordPack::put(Index key, std::string_view payload) {
  if (!log_) return;
  const Header header{key, std::ssize(payload), checksum_of(key, payload)};
  const std::string record = std::string{reinterpret_cast<const char*>(&header), sizeof header}.append(payload);
  try {
    log_->append(std::as_bytes(std::span{record}));
  } catch (const Error&) {
    return;
  }
}

}  // namespace gridstream
