#include "storage/side_by_side.hpp"

#include <algorithm>
#include <atomic>
#include <iterator>

#include "core/threads/interruption.hpp"
#include "core/threads/mutex.hpp"
#include "storage/background.hpp"

namespace gridstream {
namespace {

/// A lane's share of its caller's lanes. Otherwise lanes that wait for lanes would take all the threads that there are.
thread_local Index own_share = kHuge;

class Lanes {
 public:
  Lanes(Index count, FunctionRef<void(Index)> work) : work_(work), end_(count) {}

  /// On each lane's thread.
  void run(const std::stop_token& stop, Index share) {
    const Interruptible by_caller{[&stop] {
      if (stop.stop_requested()) std::rethrow_exception(interruption());
    }};
    own_share = share;
    for (Index item = next_++; item < end_; item = next_++) attempt(item);
    own_share = kHuge;
  }

  void throw_first_error() {
    const MutexLock lock{mutex_};
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  void attempt(Index item) {
    try {
      Interruptible::poll();
      work_(item);
    } catch (...) {
      const MutexLock lock{mutex_};
      if (item >= end_) return;
      end_ = item;
      error_ = std::current_exception();
    }
  }

  FunctionRef<void(Index)> work_;
  std::atomic<Index> next_ = 0;
  /// `end_` is the first item that has failed, if one has, and `error_` is its error. No item runs under it.
  Mutex mutex_;
  std::atomic<Index> end_;
  std::exception_ptr error_ GUARDED_BY(mutex_);
};

}  // namespace

void side_by_side(Index count, Index most_lanes, FunctionRef<void(Index)> work) {
  const Index allowed = std::min(most_lanes, own_share);
  const Index threads = std::min(count, allowed);
  if (threads < 2) {
    Interruptible::poll();
    for (Index item = 0; item < count; ++item) work(item);
    return;
  }
  Lanes lanes{count, work};
  start_and_wait([&](const std::stop_token& stop, WhenDone done) {
    const auto start_lane = [&](Index /*number*/, const WhenDone& ended) {
      start_on_io_thread([&, stop] { lanes.run(stop, allowed / threads); }, stop, ended);
    };
    start_each(threads, start_lane, std::move(done));
  });
  lanes.throw_first_error();
}

void add_side_by_side(Index count, Index most_lanes, std::vector<std::string>& names,
                      FunctionRef<void(Index, std::vector<std::string>&)> add) {
  if (most_lanes == 1) return side_by_side(count, 1, [&](Index item) { add(item, names); });
  std::vector<std::vector<std::string>> parts(count);
  side_by_side(count, most_lanes, [&](Index item) { add(item, parts[item]); });
  for (std::vector<std::string>& part : parts) std::move(part.begin(), part.end(), std::back_inserter(names));
}

std::vector<std::string> read_side_by_side(const Object& object, std::span<const Range> ranges) {
  std::vector<std::string> pieces;
  pieces.reserve(ranges.size());
  for (const Range range : ranges) pieces.emplace_back(range.size(), '\0');
  start_and_wait([&](const std::stop_token& stop, WhenDone done) {
    const auto start_piece = [&](Index i, const WhenDone& fetched) {
      object.start_read(ranges[i].begin, std::as_writable_bytes(std::span{pieces[i]}), stop, fetched);
    };
    start_each(std::ssize(ranges), start_piece, std::move(done));
  });
  return pieces;
}

}  // namespace gridstream
