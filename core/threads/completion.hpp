#pragma once

#include <exception>
#include <utility>

#include "core/function_ref.hpp"
#include "core/threads/mutex.hpp"
#include "core/threads/reporter.hpp"

namespace gridstream {

/// The end of some work on other threads, for the one thread that waits for it.
class Completion {
 public:
  /// Once, with the work's error if it had one. After that this object may be gone.
  void finish(std::exception_ptr error) {
    const MutexLock lock{mutex_};
    error_ = std::move(error);
    is_finished_ = true;
    finished_.notify_one();
  }

  /// Throws the work's error. Meanwhile it calls `poll` now and then. If that throws, it calls `stop`, still waits for
  /// the work to end, and throws what `poll` threw.
  void wait(FunctionRef<void()> poll, FunctionRef<void()> stop) {
    std::exception_ptr interrupted;
    const MutexLock lock{mutex_};
    while (!finished_.wait_for(mutex_, kPollInterval, [this]() REQUIRES(mutex_) { return is_finished_; })) {
      if (interrupted) continue;
      // The program's hook may wait for a thread that waits for the one that calls finish().
      const MutexUnlock unlocked{mutex_};
      try {
        poll();
      } catch (...) {
        interrupted = std::current_exception();
        stop();
      }
    }
    if (interrupted) std::rethrow_exception(interrupted);
    if (error_) std::rethrow_exception(error_);
  }

 private:
  Mutex mutex_;  ///< Nothing else is called or locked under it.
  Condition finished_;
  bool is_finished_ GUARDED_BY(mutex_) = false;
  std::exception_ptr error_ GUARDED_BY(mutex_);
};

}  // namespace gridstream
