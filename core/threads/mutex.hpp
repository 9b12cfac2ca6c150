#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

// The standard mutex and condition variable, with the marks that clang's -Wthread-safety checks. They add no state and
// no work. The analysis skips constructors and destructors, and takes a lambda for a function that holds no lock. So
// guarded members are best used in named functions.

#ifdef __clang__
#define GRIDSTREAM_LOCKING(mark) __attribute__((mark))
#else
#define GRIDSTREAM_LOCKING(mark)
#endif

#define CAPABILITY GRIDSTREAM_LOCKING(capability("mutex"))
#define SCOPED_CAPABILITY GRIDSTREAM_LOCKING(scoped_lockable)
#define GUARDED_BY(mutex) GRIDSTREAM_LOCKING(guarded_by(mutex))
#define REQUIRES(...) GRIDSTREAM_LOCKING(requires_capability(__VA_ARGS__))
#define EXCLUDES(...) GRIDSTREAM_LOCKING(locks_excluded(__VA_ARGS__))
#define ACQUIRE(...) GRIDSTREAM_LOCKING(acquire_capability(__VA_ARGS__))
#define RELEASE(...) GRIDSTREAM_LOCKING(release_capability(__VA_ARGS__))
#define UNCHECKED_LOCKING GRIDSTREAM_LOCKING(no_thread_safety_analysis)

namespace gridstream {

class CAPABILITY Mutex {
 private:
  friend class MutexLock;
  friend class MutexUnlock;
  friend class Condition;

  std::mutex native_;
};

/// Holds a mutex while it lives.
class SCOPED_CAPABILITY MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ACQUIRE(mutex) : mutex_(mutex) { mutex_.native_.lock(); }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() RELEASE() { mutex_.native_.unlock(); }

 private:
  Mutex& mutex_;
};

/// Lets go of a held mutex while it lives.
class SCOPED_CAPABILITY MutexUnlock {
 public:
  explicit MutexUnlock(Mutex& mutex) RELEASE(mutex) : mutex_(mutex) { mutex_.native_.unlock(); }
  MutexUnlock(const MutexUnlock&) = delete;
  MutexUnlock& operator=(const MutexUnlock&) = delete;
  ~MutexUnlock() RELEASE() { mutex_.native_.lock(); }

 private:
  Mutex& mutex_;
};

class Condition {
 public:
  /// It may end for no reason, so the caller loops.
  void wait(Mutex& mutex) REQUIRES(mutex) {
    std::unique_lock held{mutex.native_, std::adopt_lock};
    native_.wait(held);
    held.release();
  }

  /// The same, but it ends after `longest` at the latest.
  void wait_for(Mutex& mutex, std::chrono::milliseconds longest) REQUIRES(mutex) {
    std::unique_lock held{mutex.native_, std::adopt_lock};
    native_.wait_for(held, longest);
    held.release();
  }

  /// Until `is_over`, a lambda that may be marked REQUIRES(mutex). False if the time ran out first.
  template <class Predicate>
  bool wait_for(Mutex& mutex, std::chrono::milliseconds longest, Predicate is_over) REQUIRES(mutex) {
    std::unique_lock held{mutex.native_, std::adopt_lock};
    const bool result = native_.wait_for(held, longest, std::move(is_over));
    held.release();
    return result;
  }

  void notify_one() noexcept { native_.notify_one(); }
  void notify_all() noexcept { native_.notify_all(); }

 private:
  std::condition_variable native_;
};

}  // namespace gridstream
