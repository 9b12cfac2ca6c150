#pragma once

#include <filesystem>
#include <map>

#include "core/file.hpp"
#include "core/moments.hpp"

namespace gridstream {

/// Names the result of one part of a pass.
struct PartKey {
  std::int64_t place = 0;    ///< A digest of which files, steps and cells it covers.
  std::int64_t edition = 0;  ///< A digest of what those files held.

  friend auto operator<=>(const PartKey&, const PartKey&) = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

/// Where a part's scores lie in a pass's array. Without scores the file is null.
struct ScoreBytes {
  const File* file = nullptr;
  Range bytes;
};

/// The file that keeps the finished parts of one stretch of time: records with checksums, each added as its part ends.
/// So a kill loses only what was under way. Its lock is the claim on that stretch.
class PartLog {
 public:
  /// To read what is there now. A file that is absent has no records.
  static std::unique_ptr<PartLog> open(const std::filesystem::path& path);

  /// To add to it as well. Null if another process has claimed it. Throws if it cannot be written.
  static std::unique_ptr<PartLog> claim(const std::filesystem::path& path);

  [[nodiscard]] bool has(const PartKey& key) const { return records_.contains(key); }

  /// Fills `moments` and `scores` from a record that it has. False, with no score written, if that is damaged.
  [[nodiscard]] bool read(const PartKey& key, std::span<Moments> moments, const ScoreBytes& scores) const;

  /// Drops what a kill has torn, and the last records as far as one of `wanted` supersedes each.
  void trim(std::span<const PartKey> wanted);

  void add(const PartKey& key, std::span<const Moments> moments, const ScoreBytes& scores);

 private:
  void list_records();

  std::optional<File> file_;
  std::map<PartKey, Range> records_;  ///< Their bytes in the file.
};

}  // namespace gridstream
