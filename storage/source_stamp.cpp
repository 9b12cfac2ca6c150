#include "storage/source_stamp.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <thread>

#include "core/text.hpp"

namespace gridstream {
namespace {

Index read_clock_ns(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

std::string SourceStamp::text() const {
  const auto bits = [](Index number) { return static_cast<std::uint64_t>(number); };
  return fmt::format("{:x}-{:x}-{:x}-{:x}", bits(contents), bits(files), bits(changes), bits(newest_ns));
}

SourceStamp SourceStamp::parse(std::string_view text) {
  const auto words = split(text, "-");
  if (words.size() != 4) return {};
  return {parse_hex(words[0]), parse_hex(words[1]), parse_hex(words[2]), parse_hex(words[3])};
}

void StampTaker::add(const FileStamp& file) {
  contents_.add(file.size_bytes).add(file.modified_ns);
  const bool is_later = file.changed_ns > since_ns_;
  if (file.inode == 0) {  // A remote object. Its ETag tells its contents, whenever it was uploaded.
    found_change_ = found_change_ || is_later;
    return;
  }
  files_.add(file.inode).add(file.born_ns);  // Linux soon gives a deleted file's number to a new one.
  changes_.add(file.changed_ns);
  knows_births_ = knows_births_ && file.born_ns != 0;
  newest_ns_ = std::max(newest_ns_, file.changed_ns);
  const auto was_edited_after = [&](Index time_ns) {
    return file.born_ns != 0 && file.born_ns <= time_ns && time_ns < file.changed_ns;
  };
  found_edit_ = found_edit_ || std::any_of(times_ns_.begin(), times_ns_.end(), was_edited_after);
  const bool may_have_been_there = file.born_ns <= since_ns_;
  found_change_ = found_change_ || (is_later && (may_have_been_there || file.modified_ns > since_ns_));
}

void StampTaker::add_absent(Index deleted_ns) {
  contents_.add("absent");
  found_change_ = found_change_ || deleted_ns > since_ns_;
}

SourceStamp source_stamp_of(const FileStamp& file) {
  StampTaker taker;
  taker.add(file);
  return taker.stamp();
}

Index file_clock_ns() { return read_clock_ns(CLOCK_REALTIME); }

void wait_for_file_clock(Index time_ns) {
  constexpr int kMostPauses = 40;  // The clock may have been set back meanwhile.
  for (int pause = 0; pause < kMostPauses && read_clock_ns(CLOCK_REALTIME_COARSE) <= time_ns; ++pause)
    std::this_thread::sleep_for(std::chrono::microseconds{500});
}

}  // namespace gridstream
