#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <atomic>

#include "core/threads/stopwatch.hpp"

namespace gridstream {

/// What reading has cost one thread.
struct ReadCounters {
  Index read_ns = 0;
  Index fetch_ns = 0;  ///< For which bytes were on their way, while no thread waited for them.
  Index decode_ns = 0;
  Index stalled_ns = 0;  ///< Waiting for another thread's chunk, or for room.
  Index read_bytes = 0;
  Index decoded_bytes = 0;
  Index disk_read_bytes = 0;  ///< Of the disk pool, which read_bytes leaves out.
  Index disk_written_bytes = 0;

  void add(const ReadCounters& more) {
    read_ns += more.read_ns;
    fetch_ns += more.fetch_ns;
    decode_ns += more.decode_ns;
    stalled_ns += more.stalled_ns;
    read_bytes += more.read_bytes;
    decoded_bytes += more.decoded_bytes;
    disk_read_bytes += more.disk_read_bytes;
    disk_written_bytes += more.disk_written_bytes;
  }
};

/// Whether a dataset's reads have lately been waiting for a disk or a network. Thread-safe.
class ReadPace {
 public:
  /// Calls `read`, which reads `size_bytes`, and returns the nanoseconds that it took.
  template <class Read>
  Index time(Index size_bytes, const Read& read) {
    // On busy cores, a read from the page cache may take long too, but its thread does not go to sleep. Asking that
    // costs a system call, so it is asked only after a first long read.
    const bool is_suspected = slowness_.load(std::memory_order_relaxed) > 0;
    const Index sleeps_before = is_suspected ? sleeps_of_this_thread() : 0;
    const Stopwatch clock;
    read();
    const Index nanoseconds = clock.nanoseconds();
    // The page cache gives over a byte a nanosecond, with no delay.
    const bool took_long = nanoseconds > kDelayNs + size_bytes;
    const bool waited = took_long && (!is_suspected || sleeps_of_this_thread() > sleeps_before);
    const int before = slowness_.load(std::memory_order_relaxed);
    const int after = std::clamp(before + (waited ? 4 : -1), 0, kSlowest);
    if (after != before) slowness_.store(after, std::memory_order_relaxed);
    return nanoseconds;
  }

  [[nodiscard]] bool is_slow() const { return slowness_.load(std::memory_order_relaxed) >= kSlowFrom; }

 private:
  static constexpr Index kDelayNs = 100'000;
  static constexpr int kSlowFrom = 12;
  static constexpr int kSlowest = 64;

  static Index sleeps_of_this_thread() {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
  }

  std::atomic<int> slowness_ = 0;  ///< Rises with each slow read, and falls with each quick one.
};

}  // namespace gridstream
