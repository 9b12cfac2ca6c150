#pragma once

#include <mutex>
#include <vector>

#include "readers/formats/chunks/counters.hpp"

namespace gridstream {

/// So many of some working memory, each for one thread at a time. There may be more threads. Thread-safe.
///
/// Each desk has its own mutex, and threads share no other. A thread comes back to the desk that it had last, since the
/// processor's cache may still hold that one.
template <class Desk>
class Desks {
  struct alignas(64) Place {
    std::mutex mutex;
    Desk desk;
  };

 public:
  /// A desk, while it lives. It waits for one if all are taken.
  class Seat {
   public:
    Seat(Desks& desks, ReadCounters& counters) {
      thread_local std::size_t last = 0;
      const std::size_t count = desks.places_.size();
      for (std::size_t tried = 0; tried < count; ++tried, ++last) {
        Place& place = desks.places_[last % count];
        desk_ = &place.desk;
        lock_ = std::unique_lock{place.mutex, std::try_to_lock};
        if (lock_.owns_lock()) return;
      }
      --last;  // It waits for the last one that it tried.
      const Stopwatch stalled;
      lock_.lock();
      counters.stalled_ns += stalled.nanoseconds();
    }

    Desk& operator*() const { return *desk_; }

   private:
    Desk* desk_ = nullptr;
    std::unique_lock<std::mutex> lock_;
  };

  explicit Desks(Index count) : places_(count) {}

 private:
  std::vector<Place> places_;
};

}  // namespace gridstream
