#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "core/files/record_log.hpp"
#include "core/function_ref.hpp"
#include "core/values/moments.hpp"
#include "storage/source_stamp.hpp"

namespace gridstream {

/// Names the result of one part of a pass.
struct PartKey {
  std::int64_t place = 0;    ///< A digest of which files, steps and cells it covers.
  std::int64_t edition = 0;  ///< As PassRequest::data_digest.

  friend bool operator==(const PartKey&, const PartKey&) = default;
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
  struct Record {
    PartKey key;
    std::optional<SourceStamp> stamp;  ///< Earlier releases saved none.
    Range bytes;                       ///< In the file.
  };

  using Test = FunctionRef<bool(const Record&)>;

  /// To read what is there now. A file that is absent, or another user's alone, has no records.
  static std::unique_ptr<PartLog> open(const std::filesystem::path& path);

  /// To add to it as well. Null if another process has claimed it. Throws if it cannot be written.
  static std::unique_ptr<PartLog> claim(const std::filesystem::path& path, Permissions most);

  // For a log that has records.
  [[nodiscard]] const std::string& path() const { return log_->file().path(); }
  [[nodiscard]] Index written_ns() const { return log_->file().stamp_when_opened().modified_ns; }

  /// The last record that passes.
  [[nodiscard]] std::optional<Record> find(Test is_wanted) const;

  /// Fills `moments` and `scores` from one of its records. False, with no score written, if that is damaged.
  [[nodiscard]] bool read(const Record& record, std::span<Moments> moments, const ScoreBytes& scores) const;

  /// Drops what a kill has torn, and the last records as far as each is superseded.
  void trim(Test is_superseded);

  void add(const PartKey& key, const SourceStamp& stamp, std::span<const Moments> moments, const ScoreBytes& scores);

 private:
  /// A record is this, then Moments, then Scores, then a checksum of the three.
  struct Head {
    std::int64_t mark = 0;
    PartKey key;
    std::int64_t size_bytes = 0;  ///< Of the whole record.
    SourceStamp stamp;            ///< Stored only under the mark that says so.

    [[nodiscard]] std::span<const std::byte> bytes() const;
    [[nodiscard]] Index record_bytes() const;
  };

  static Head head_for(const PartKey& key, const std::optional<SourceStamp>& stamp, std::span<const Moments> moments,
                       const ScoreBytes& scores);
  void list_records();

  std::optional<RecordLog<Head>> log_;
  std::vector<Record> records_;  ///< In the file's order.
};

}  // namespace gridstream
