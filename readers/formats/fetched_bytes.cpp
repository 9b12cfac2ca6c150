#include "readers/formats/fetched_bytes.hpp"

#include <algorithm>
#include <cstring>
#include <functional>

#include "readers/codecs/raw_parts.hpp"
#include "storage/background.hpp"

namespace gridstream {

void FetchedBytes::want(const Object& object, Range bytes) {
  if (bytes.size() > 0 && !object.holds(bytes)) wanted_.push_back({&object, bytes});
}

bool FetchedBytes::start(const std::stop_token& stop, const WhenDone& done) {
  if (wanted_.empty()) return false;
  std::sort(wanted_.begin(), wanted_.end(), [](const Run& a, const Run& b) {
    return a.object != b.object ? std::less{}(a.object, b.object) : a.bytes.begin < b.bytes.begin;
  });
  const Index first = std::ssize(runs_);
  for (const Run& next : std::exchange(wanted_, {})) {
    const bool joins = std::ssize(runs_) > first && runs_.back().object == next.object &&
                       next.bytes.begin - runs_.back().bytes.end <= kWidestGapBytes;
    if (!joins) runs_.push_back({next.object, next.bytes});
    runs_.back().bytes.end = std::max(runs_.back().bytes.end, next.bytes.end);
  }
  const auto start_run = [&](Index number, const WhenDone& fetched) {
    Run& run = runs_[first + number];
    run.memory = Buffer{run.bytes.size()};
    run.object->start_read(run.bytes.begin, run.memory.span(), stop, fetched);
  };
  start_each(std::ssize(runs_) - first, start_run, done);
  return true;
}

bool FetchedBytes::copy(const Object& object, Index offset, std::span<std::byte> out) const {
  const auto run = std::find_if(runs_.begin(), runs_.end(), [&](const Run& one) {
    return one.object == &object && one.bytes.begin <= offset && offset + std::ssize(out) <= one.bytes.end;
  });
  if (run == runs_.end()) return false;
  std::memcpy(out.data(), run->memory.data() + (offset - run->bytes.begin), out.size());
  return true;
}

}  // namespace gridstream
