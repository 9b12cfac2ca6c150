#include "readers/formats/chunks/fetched_bytes.hpp"

#include <algorithm>
#include <functional>

#include "storage/background.hpp"
#include "storage/ranges.hpp"

namespace gridstream {

void FetchedBytes::want(const Object& object, Range bytes) {
  if (bytes.size() > 0 && !object.holds(bytes)) wanted_.push_back({&object, bytes});
}

void FetchedBytes::join(Index widest_gap_bytes) {
  std::sort(wanted_.begin(), wanted_.end(), [](const Run& a, const Run& b) {
    return a.object != b.object ? std::less{}(a.object, b.object) : a.bytes.begin < b.bytes.begin;
  });
  for (auto first = wanted_.begin(); first != wanted_.end();) {
    const auto end = std::find_if(first, wanted_.end(), [&](const Run& run) { return run.object != first->object; });
    join_ranges(
        end - first, [&](Index i) { return first[i].bytes; }, {.widest_gap_bytes = widest_gap_bytes},
        [&](Range bytes, Range /*numbers*/) {
          runs_.push_back({first->object, bytes});
        });
    first = end;
  }
  wanted_.clear();
}

bool FetchedBytes::start(bool is_remote, Allocate allocate, const std::stop_token& stop, const WhenDone& done) {
  if (wanted_.empty()) return false;
  const Index first = std::ssize(runs_);
  join(Joining{}.widest_gap_bytes);
  Index size_bytes = 0;
  for (const Run& run : std::span{runs_}.subspan(first)) size_bytes += run.bytes.size();
  std::byte* next = allocate(size_bytes);
  for (Run& run : std::span{runs_}.subspan(first)) run.data = std::exchange(next, next + run.bytes.size());

  // Only the read itself is timed, so that the pace shows when the disk has become quick again.
  const auto read = [this](const Run& run) {
    for (Index at = 0; at < run.bytes.size(); at += 4 * kKiB) run.data[at] = {};  // Page faults are not the disk's.
    pace_.time(run.bytes.size(), [&] { run.object->read(run.bytes.begin, {run.data, run.data + run.bytes.size()}); });
  };
  // A read from a disk blocks some thread, and to wake another for each costs more than a few short reads in a row.
  constexpr Index kMostInARow = 4;
  constexpr Index kMostBytesInARow = 192 * kKiB;
  if (!is_remote && std::ssize(runs_) - first <= (size_bytes <= kMostBytesInARow ? kMostInARow : 1)) {
    std::for_each(runs_.begin() + first, runs_.end(), read);
    return false;
  }
  const auto start_run = [&](Index number, const WhenDone& fetched) {
    const Run run = runs_[first + number];
    if (!is_remote) return start_on_io_thread([read, run] { read(run); }, stop, fetched);
    run.object->start_read(run.bytes.begin, {run.data, run.data + run.bytes.size()}, stop, fetched);
  };
  start_each(std::ssize(runs_) - first, start_run, done);
  return true;
}

Index FetchedBytes::read_into(std::span<std::byte> room) {
  runs_.clear();
  join(0);
  Index nanoseconds = 0;
  for (Run& run : runs_) {
    nanoseconds +=
        pace_.time(run.bytes.size(), [&] { run.object->read(run.bytes.begin, room.first(run.bytes.size())); });
    run.data = room.data();
    room = room.subspan(run.bytes.size());
  }
  return nanoseconds;
}

const std::byte* FetchedBytes::find(const Object& object, Range bytes) const {
  const auto run = std::find_if(runs_.begin(), runs_.end(), [&](const Run& one) {
    return one.object == &object && one.bytes.begin <= bytes.begin && bytes.end <= one.bytes.end;
  });
  return run != runs_.end() ? run->data + (bytes.begin - run->bytes.begin) : nullptr;
}

}  // namespace gridstream
