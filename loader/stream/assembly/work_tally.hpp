#pragma once

#include "core/function_ref.hpp"
#include "core/threads/mutex.hpp"
#include "readers/formats/chunks/counters.hpp"

namespace gridstream {

struct WorkCounters : ReadCounters {
  Index busy_ns = 0;  ///< Reading included.
  Index gathered_bytes = 0;
};

/// What the workers have done for one stream. Thread-safe.
class WorkTally {
 public:
  /// Does a piece of work, and adds its time and what it counted.
  void count(FunctionRef<void(WorkCounters&)> work) {
    const Stopwatch busy;
    WorkCounters counters;
    work(counters);
    counters.busy_ns = busy.nanoseconds();
    const MutexLock lock{mutex_};
    totals_.busy_ns += counters.busy_ns;
    totals_.gathered_bytes += counters.gathered_bytes;
    totals_.add(counters);
  }

  [[nodiscard]] WorkCounters totals() const {
    const MutexLock lock{mutex_};
    return totals_;
  }

 private:
  /// The totals hold all of a piece of work, or none of it.
  mutable Mutex mutex_;
  WorkCounters totals_ GUARDED_BY(mutex_);
};

}  // namespace gridstream
