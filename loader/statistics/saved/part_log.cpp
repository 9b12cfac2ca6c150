#include "loader/statistics/saved/part_log.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/files/checked_array.hpp"

namespace gridstream {
namespace {

/// "gspart02" and "gspart03" on a little-endian machine.
constexpr std::int64_t kUnstampedMark = 0x3230747261707367;
constexpr std::int64_t kStampedMark = 0x3330747261707367;

constexpr Index kChecksumBytes = sizeof(std::int64_t);

}  // namespace

std::span<const std::byte> PartLog::Head::bytes() const {
  return std::as_bytes(std::span{this, 1}).first(sizeof *this - (mark == kStampedMark ? 0 : sizeof stamp));
}

Index PartLog::Head::record_bytes() const {
  const bool is_marked = mark == kStampedMark || mark == kUnstampedMark;
  return is_marked && size_bytes >= std::ssize(bytes()) + kChecksumBytes ? size_bytes : 0;
}

PartLog::Head PartLog::head_for(const PartKey& key, const std::optional<SourceStamp>& stamp,
                                std::span<const Moments> moments, const ScoreBytes& scores) {
  Head head{.mark = stamp ? kStampedMark : kUnstampedMark, .key = key, .stamp = stamp.value_or(SourceStamp{})};
  head.size_bytes = std::ssize(head.bytes()) + std::ssize(as_bytes(moments)) + scores.bytes.size() + kChecksumBytes;
  return head;
}

std::unique_ptr<PartLog> PartLog::open(const std::filesystem::path& path) {
  auto log = std::make_unique<PartLog>();
  std::error_code ignored;
  if (!is_regular_file(path, ignored) || ::access(path.c_str(), R_OK) != 0) return log;
  log->log_.emplace(path, File::Mode::read);
  log->list_records();
  return log;
}

std::unique_ptr<PartLog> PartLog::claim(const std::filesystem::path& path, Permissions most) {
  make_folder(path.parent_path());
  auto log = std::make_unique<PartLog>();
  if (!log->log_.emplace(path, File::Mode::append, most).file().try_lock()) return nullptr;
  restrict_permissions(path, most);  // It may have begun with the parts of other sources.
  log->list_records();
  return log;
}

void PartLog::list_records() {
  log_->scan([&](const RecordLog<Head>::Record& found) {
    const Head& head = found.head;
    records_.push_back({head.key, head.mark == kStampedMark ? std::optional{head.stamp} : std::nullopt, found.bytes});
  });
}

std::optional<PartLog::Record> PartLog::find(Test is_wanted) const {
  const auto found = std::find_if(records_.rbegin(), records_.rend(), is_wanted);
  return found != records_.rend() ? std::optional{*found} : std::nullopt;
}

bool PartLog::read(const Record& record, std::span<Moments> moments, const ScoreBytes& scores) const {
  const File& file = log_->file();
  const Range bytes = record.bytes;
  const Head head = head_for(record.key, record.stamp, moments, scores);
  if (bytes.size() != head.size_bytes || bytes.end > file.stamp_when_opened().size_bytes) return false;
  const Range saved_scores{bytes.end - kChecksumBytes - scores.bytes.size(), bytes.end - kChecksumBytes};
  file.read(bytes.begin + std::ssize(head.bytes()), as_writable_bytes(moments));
  std::int64_t checksum = 0;
  file.read(saved_scores.end, std::as_writable_bytes(std::span{&checksum, 1}));

  Digest digest = Digest{}.add(head.bytes()).add(as_bytes(moments));
  read_in_pieces(file, saved_scores, [&](Index /*offset*/, std::span<const std::byte> piece) { digest.add(piece); });
  if (digest.value() != checksum) return false;
  read_in_pieces(file, saved_scores, [&](Index offset, std::span<const std::byte> piece) {
    scores.file->write(scores.bytes.begin + offset - saved_scores.begin, piece);
  });
  return true;
}

void PartLog::trim(Test is_superseded) {
  while (!records_.empty() && is_superseded(records_.back())) records_.pop_back();
  log_->cut_at(records_.empty() ? 0 : records_.back().bytes.end);
}

void PartLog::add(const PartKey& key, const SourceStamp& stamp, std::span<const Moments> moments,
                  const ScoreBytes& scores) {
  const Head head = head_for(key, stamp, moments, scores);
  Digest digest;
  const auto append = [&](Index /*offset*/, std::span<const std::byte> bytes) {
    digest.add(bytes);
    log_->append(bytes);
  };
  append(0, head.bytes());
  append(0, as_bytes(moments));
  if (scores.file != nullptr) read_in_pieces(*scores.file, scores.bytes, append);
  const std::int64_t checksum = digest.value();
  log_->append(std::as_bytes(std::span{&checksum, 1}));
}

}  // namespace gridstream
