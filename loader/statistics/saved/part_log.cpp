#include "loader/statistics/saved/part_log.hpp"

#include <algorithm>
#include <cstring>

#include "loader/statistics/saved/checked_array.hpp"

namespace gridstream {
namespace {

/// "gspart02" on a little-endian machine.
constexpr std::int64_t kRecordMark = 0x3230747261707367;

/// A record is this, then Moments, then Scores, then a checksum of the three.
struct RecordHead {
  std::int64_t mark = kRecordMark;
  PartKey key;
  std::int64_t size_bytes = 0;  ///< Of the whole record.
};

constexpr Index kHeadBytes = sizeof(RecordHead);
constexpr Index kChecksumBytes = sizeof(std::int64_t);

template <class T>
std::span<const std::byte> bytes_of_one(const T& value) {
  return std::as_bytes(std::span{&value, 1});
}

RecordHead head_for(const PartKey& key, std::span<const Moments> moments, const ScoreBytes& scores) {
  return {.key = key, .size_bytes = kHeadBytes + std::ssize(as_bytes(moments)) + scores.bytes.size() + kChecksumBytes};
}

}  // namespace

std::unique_ptr<PartLog> PartLog::open(const std::filesystem::path& path) {
  auto log = std::make_unique<PartLog>();
  std::error_code ignored;
  if (!is_regular_file(path, ignored)) return log;
  log->file_.emplace(path.string());
  log->list_records();
  return log;
}

std::unique_ptr<PartLog> PartLog::claim(const std::filesystem::path& path) {
  make_folder(path.parent_path());
  auto log = std::make_unique<PartLog>();
  if (!log->file_.emplace(path.string(), File::Mode::append).try_lock()) return nullptr;
  log->list_records();
  return log;
}

void PartLog::list_records() {
  const Index size_bytes = file_->size_bytes();
  for (Index offset = 0;;) {
    const std::string bytes = file_->read_some(offset, kHeadBytes);
    if (std::ssize(bytes) < kHeadBytes) return;
    RecordHead head;
    std::memcpy(static_cast<void*>(&head), bytes.data(), kHeadBytes);
    const bool fits = head.size_bytes >= kHeadBytes + kChecksumBytes && head.size_bytes <= size_bytes - offset;
    if (head.mark != kRecordMark || !fits) return;
    records_[head.key] = {offset, offset + head.size_bytes};
    offset += head.size_bytes;
  }
}

bool PartLog::read(const PartKey& key, std::span<Moments> moments, const ScoreBytes& scores) const {
  const Range record = records_.at(key);
  const RecordHead head = head_for(key, moments, scores);
  if (record.size() != head.size_bytes || record.end > file_->stamp_when_opened().size_bytes) return false;
  const Range saved_scores{record.end - kChecksumBytes - scores.bytes.size(), record.end - kChecksumBytes};
  file_->read(record.begin + kHeadBytes, as_writable_bytes(moments));
  std::int64_t checksum = 0;
  file_->read(saved_scores.end, std::as_writable_bytes(std::span{&checksum, 1}));

  Digest digest = Digest{}.add(bytes_of_one(head)).add(as_bytes(moments));
  read_in_pieces(*file_, saved_scores, [&](Index /*offset*/, std::span<const std::byte> piece) { digest.add(piece); });
  if (digest.value() != checksum) return false;
  read_in_pieces(*file_, saved_scores, [&](Index offset, std::span<const std::byte> piece) {
    scores.file->write(scores.bytes.begin + offset - saved_scores.begin, piece);
  });
  return true;
}

void PartLog::trim(std::span<const PartKey> wanted) {
  Index end = 0;
  for (const auto& record : records_) {
    const auto supersedes = [&](const PartKey& key) { return key.place == record.first.place && key != record.first; };
    if (std::none_of(wanted.begin(), wanted.end(), supersedes)) end = std::max(end, record.second.end);
  }
  std::erase_if(records_, [&](const auto& record) { return record.second.end > end; });
  if (end < file_->size_bytes()) file_->resize(end);
}

void PartLog::add(const PartKey& key, std::span<const Moments> moments, const ScoreBytes& scores) {
  const RecordHead head = head_for(key, moments, scores);
  Digest digest;
  const auto append = [&](Index /*offset*/, std::span<const std::byte> bytes) {
    digest.add(bytes);
    file_->write(0, bytes);
  };
  append(0, bytes_of_one(head));
  append(0, as_bytes(moments));
  if (scores.file != nullptr) read_in_pieces(*scores.file, scores.bytes, append);
  const std::int64_t checksum = digest.value();
  file_->write(0, bytes_of_one(checksum));
}

}  // namespace gridstream
