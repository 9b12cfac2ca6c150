#pragma once

#include <unistd.h>

#include <atomic>
#include <exception>
#include <functional>
#include <map>
#include <memory>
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

  explicit Workers(Index threads);
  ~Workers();

  /// Later than all before it. The stages of one batch share one.
  Turn next_turn() { return turns_++; }

  Place place_in(Turn turn) { return {turn, places_++}; }

  /// Runs body(0) to body(count - 1) on up to `width` threads, and returns at once. After an exception no more items
  /// start. Last, `done` gets the exception of the earliest item that threw, if any.
  void start(Turn turn, Index count, Index width, Body body, Done done) {
    start(place_in(turn), {0, count}, count, width, std::move(body), std::move(done));
  }

  /// The same, but only the items before `ready` may start. If there is an `ends_before`, it is asked before each item,
  /// under the mutex, whether the loop should end there.
  void start(Place place, Range items, Index ready, Index width, Body body, Done done, EndsBefore ends_before = {});

  /// Now those before `ready` may. It does nothing to a loop that has ended.
  void allow(Place place, Index ready);

 private:
  struct Loop {
    Index next, count, ready, width;
    Body body;
    Done done;
    EndsBefore ends_before;
    Index running = 0;
    Index failed_item = kHuge;
    std::exception_ptr error;
  };

  using Loops = std::map<Place, Loop>;

  Loops::iterator first_open_loop() REQUIRES(mutex_);
  /// Counts the tasks that a loop can use now. The caller enqueues them.
  Index add_tasks(const Loop& loop) REQUIRES(mutex_);
  void enqueue(Index tasks);
  void work() noexcept;
  void run_item(Loop& loop) REQUIRES(mutex_);

  Index threads_;
  std::atomic<Turn> turns_ = 0;
  std::atomic<Index> places_ = 0;
  /// While a loop has an item that may start, some task will take it. Bodies and `done` run outside the mutex, and no
  /// other lock is taken under it.
  Mutex mutex_;
  Condition idle_;
  Loops loops_ GUARDED_BY(mutex_);
  Index tasks_ GUARDED_BY(mutex_) = 0;  ///< Calls of work(), queued or running.
  Arena arena_;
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
