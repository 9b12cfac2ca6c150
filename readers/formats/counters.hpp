#pragma once

#include "core/stopwatch.hpp"
#include "core/waiting.hpp"

namespace gridstream {

/// What reading has cost one thread.
struct ReadCounters {
  Index read_ns = 0;
  Index decode_ns = 0;
  Index stalled_ns = 0;  ///< Waiting for another thread's chunk, or for room.
  Index read_bytes = 0;
  Index decoded_bytes = 0;
  Index disk_read_bytes = 0;  ///< Of the disk pool, which read_bytes leaves out.
  Index disk_written_bytes = 0;
};

/// Lives as long as one read from storage.
class TimedRead {
 public:
  TimedRead(ReadCounters& counters, Index size_bytes) : counters_(counters), size_bytes_(size_bytes) {}
  TimedRead(const TimedRead&) = delete;
  TimedRead& operator=(const TimedRead&) = delete;

  ~TimedRead() {
    const Index nanoseconds = clock_.nanoseconds();
    counters_.read_ns += nanoseconds;
    counters_.read_bytes += size_bytes_;
    if (Waiter::current != nullptr) Waiter::current->observe_read(nanoseconds, size_bytes_);
  }

 private:
  ReadCounters& counters_;
  Index size_bytes_;
  StorageWait waiting_;
  Stopwatch clock_;
};

}  // namespace gridstream
