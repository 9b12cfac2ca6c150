#pragma once

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "core/threads/mutex.hpp"
#include "loader/read/arena.hpp"

namespace gridstream {

/// The threads of a dataset. A free thread always takes the next item of the loop whose turn is earliest.
///
/// oneTBB's own queue is only roughly first in, first out, and that is not enough: a batch that fell behind one of the
/// next group of blocks would find its chunks gone from the pool, and have them all decoded again.
class Workers {
 public:
  using Turn = Index;
  using Body = std::function<void(Index item)>;
  using EndsBefore = std::function<bool(Index item)>;
  using Done = std::function<void(std::exception_ptr)>;

  /// Names a loop: its turn, and a number that orders the loops of one turn.
  using Place = std::pair<Turn, Index>;

  /// What the bodies mostly do. Those that compute run on oneTBB, and those that wait on threads of their own.
  enum class Task { computing, waiting };

  Workers(Index threads, Task task);
  ~Workers();

  /// Later than all before it. The stages of one batch share one.
  Turn next_turn() { return turns_++; }

  Place place_in(Turn turn) { return {turn, places_++}; }

  /// A call of `body` for each item, in order, on up to `width` threads. After an exception no more items start. Last,
  /// `done` gets the exception of the earliest item that threw, if any.
  struct Loop {
    Place place;
    Range items{0, 1};
    Index width = kHuge;
    Body body;
    Done done;
    /// No more items start, and `done` gets an interruption if some were left. That needs no free thread of these.
    /// The running items throw at their next Interruptible::poll().
    std::stop_token stop;
    Index ready = kHuge;     ///< Only the items before it may start.
    EndsBefore ends_before;  ///< If there is one, it is asked before each item, under the mutex.
  };

  /// It returns at once.
  void start(Loop loop);

  /// These items may start too, once all before them may. It does nothing to a loop that has ended.
  void allow(Place place, Range items);

 private:
  /// Its `items` are those that have not started.
  struct OpenLoop : Loop {
    std::map<Index, Index> allowed;  ///< The ranges of items beyond `ready`, each from its begin to its end.
    Index running = 0;
    Index failed_item = kHuge;
    std::exception_ptr error;
    std::unique_ptr<std::stop_callback<std::function<void()>>> on_stop;

    [[nodiscard]] Index startable() const {
      return std::min(std::min(ready, items.end) - items.begin, width - running);
    }
  };

  using Loops = std::map<Place, OpenLoop>;

  Loops::iterator first_open_loop() REQUIRES(mutex_);
  /// Counts the tasks that a loop can use now. The caller enqueues them.
  Index add_tasks(const OpenLoop& loop) REQUIRES(mutex_);
  void enqueue(Index tasks);
  void work() noexcept;
  void run_item(OpenLoop& loop) REQUIRES(mutex_);
  void cancel(Place place) noexcept;
  void end_if_over(Loops::iterator loop) REQUIRES(mutex_);

  Index threads_;
  std::atomic<Turn> turns_ = 0;
  std::atomic<Index> places_ = 0;
  /// While a loop has an item that may start, some task will take it. Bodies and `done` run outside the mutex.
  Mutex mutex_;
  Condition idle_;
  Loops loops_ GUARDED_BY(mutex_);
  Index tasks_ GUARDED_BY(mutex_) = 0;  ///< Calls of work(), queued or running.
  std::atomic<Index> cancels_ = 0;      ///< Calls of cancel(), queued or running. It falls only under the mutex.
  std::optional<Arena> arena_;
};

/// Throws in a process that was forked from one with workers: their threads and locks are not here.
void require_unforked();

/// For an object that owns locks or waits for workers: a forked child leaks it, where destroying it could hang.
template <class T>
std::shared_ptr<T> share_in_this_process(std::unique_ptr<T> object) {
  return {object.release(), [owner = ::getpid()](T* pointer) {
            if (owner == ::getpid()) delete pointer;
          }};
}

}  // namespace gridstream
