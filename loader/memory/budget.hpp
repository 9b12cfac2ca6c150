#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "core/numbers.hpp"
#include "core/threads/mutex.hpp"

namespace gridstream {

/// The bytes of a memory budget that nobody has reserved, and the means to wait for them.
struct Room {
  explicit Room(Index size_bytes) : free_bytes(size_bytes) {}

  /// It rises only under the mutex, with a notice to `changed`, so whoever waits for room cannot miss it.
  std::atomic<Index> free_bytes;
  /// The size of the piece that the pool last had to evict. Whatever may give it other room sets this to 0.
  std::atomic<Index> short_of_bytes = 0;
  Mutex mutex;
  Condition changed;
};

/// Shared, since a batch may outlive its dataset.
using Budget = std::shared_ptr<Room>;

/// Bytes taken from a budget until this is destroyed, which must not happen under the budget's mutex.
class Reservation {
 public:
  Reservation(Budget budget, Index size_bytes) : budget_(std::move(budget)), size_(size_bytes) {
    budget_->free_bytes -= size_;
  }
  Reservation(Reservation&&) noexcept = default;
  Reservation& operator=(Reservation&&) = delete;

  ~Reservation() {
    if (!budget_) return;
    const MutexLock lock{budget_->mutex};
    budget_->free_bytes += size_;
    budget_->short_of_bytes = 0;
    budget_->changed.notify_all();
  }

 private:
  Budget budget_;
  Index size_;
};

}  // namespace gridstream
