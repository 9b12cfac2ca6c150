#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "core/files/record_log.hpp"

namespace gridstream {

/// A file of checksummed records that only grows; the last record of a key counts. It is a cache, so it never
/// throws: whatever is damaged or cannot be written is simply absent. The processes of one user may share it,
/// and nobody else may read it.
class RecordPack {
 public:
  explicit RecordPack(const std::filesystem::path& path);

  [[nodiscard]] std::optional<std::string> get(Index key) const;
  void put(Index key, std::string_view payload);

  /// For a key that stands for its payload: writes it unless a sound copy is there.
  void put_once(Index key, std::string_view payload) {
    if (ensured_.insert(key).second && !get(key)) put(key, payload);
  }

 private:
  struct Header {
    Index key, size_bytes, checksum;  ///< The last two are of the payload that follows.

    [[nodiscard]] Index record_bytes() const {
      return size_bytes > 0 && size_bytes < kHuge ? size_bytes + static_cast<Index>(sizeof *this) : 0;
    }
  };
  using Log = RecordLog<Header>;

  /// False if the file is damaged, or mostly outdated.
  bool scan();

  std::optional<Log> log_;
  std::unordered_map<Index, Log::Record> records_;
  std::unordered_set<Index> ensured_;
};

/// Where the user's cache keeps the pack about some subject. Empty if there is no cache.
std::filesystem::path path_of_pack(std::string_view subject);

}  // namespace gridstream
