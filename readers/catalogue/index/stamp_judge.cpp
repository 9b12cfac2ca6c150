#include "readers/catalogue/index/stamp_judge.hpp"

#include <algorithm>
#include <utility>

#include "core/files/file.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

constexpr Index kAdoptionTimesKey = 0;

Index key_of_copy(Index made, const SourceStamp& copy) {
  return Digest{}.add(made).add(copy.contents).add(copy.files).value();
}

}  // namespace

SourceStamp take_stamp(StampJudge::Sources sources) {
  StampTaker taker;
  sources(taker);
  return taker.stamp();
}

bool StampJudge::vouches_for(const SourceStamp& saved, const SourceStamp& now, Sources sources) {
  if (saved.contents != now.contents) return false;
  if (saved.files == now.files) return saved.changes == now.changes;
  const Index made = Digest{}.add(saved.text()).value();
  if (const std::optional<bool> known = is_as_first_seen(made, now)) return *known;
  StampTaker taker{saved.newest_ns, adoption_times()};  // Perhaps only some of the files are copies.
  sources(taker);
  return adopt(made, taker);
}

bool StampJudge::vouches_by_date(Index written_ns, Sources sources) {
  StampTaker taker{written_ns, adoption_times()};
  sources(taker);
  if (const std::optional<bool> known = is_as_first_seen(written_ns, taker.stamp())) return *known;
  return !taker.found_change() && adopt(written_ns, taker);
}

Index StampJudge::key_of_comparison(Index made, const SourceStamp& now) {
  return Digest{}.add("compared").add(made).add(now.text()).value();
}

std::optional<bool> StampJudge::is_as_first_seen(Index made, const SourceStamp& copy) {
  const std::optional<std::string> first = notes().get(key_of_copy(made, copy));
  if (!first) return std::nullopt;
  if (*first == std::to_string(copy.changes)) return true;
  has_met_edited_copy_ = true;
  return false;
}

bool StampJudge::adopt(Index made, const StampTaker& copy) {
  // Without birth times, nothing tells which other copies share a file with the edited one.
  if (copy.found_edit() || (has_met_edited_copy_ && !copy.knows_births())) return false;
  notes().put_once(key_of_copy(made, copy.stamp()), std::to_string(copy.stamp().changes));
  if (std::exchange(has_adopted_, true)) return true;
  constexpr std::size_t kMostTimes = 64;
  std::vector<Index> times = adoption_times();
  times.resize(std::min(times.size(), kMostTimes - 1));
  const Index now_ns = file_clock_ns();
  wait_for_file_clock(now_ns);
  std::string text = std::to_string(std::max(now_ns, copy.stamp().newest_ns));
  for (const Index time : times) text.append(" ").append(std::to_string(time));
  notes().put(kAdoptionTimesKey, text);
  return true;
}

std::vector<Index> StampJudge::adoption_times() {
  std::vector<Index> times;
  for (const std::string& word : split(notes().get(kAdoptionTimesKey).value_or(""), " ")) {
    times.push_back(parse_integer(word).value_or(0));
  }
  return times;
}

RecordPack& StampJudge::notes() {
  if (notes_) return *notes_;
  // Not in the index, which may be cleared: nothing can tell again how a copy was when it was first seen.
  const std::filesystem::path in_index = path_of_pack("stamps of " + place_.string());
  notes_.emplace(in_index.empty() ? in_index : user_cache_folder() / "copies" / in_index.filename());
  return *notes_;
}

}  // namespace gridstream
