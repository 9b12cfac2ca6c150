#pragma once

#include "core/numbers.hpp"

namespace gridstream {

/// How code that waits for storage lets the owner of its thread give the core to another.
class Waiter {
 public:
  /// Of the calling thread; null unless it is a worker.
  static inline thread_local Waiter* current = nullptr;

  virtual ~Waiter() = default;
  virtual void observe_read(Index nanoseconds, Index size_bytes) = 0;
  /// True if end_wait() must follow.
  virtual bool begin_wait() = 0;
  virtual void end_wait() = 0;
};

/// A stretch in which the thread waits for storage, or for a thread that does.
class StorageWait {
 public:
  StorageWait() : waiter_(Waiter::current != nullptr && Waiter::current->begin_wait() ? Waiter::current : nullptr) {}
  StorageWait(const StorageWait&) = delete;
  StorageWait& operator=(const StorageWait&) = delete;

  ~StorageWait() {
    if (waiter_ != nullptr) waiter_->end_wait();
  }

 private:
  Waiter* waiter_;
};

}  // namespace gridstream
