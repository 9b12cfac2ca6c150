#include "storage/background.hpp"

#include <pthread.h>

#include <csignal>
#include <deque>
#include <list>
#include <thread>

#include "core/threads/completion.hpp"
#include "core/threads/mutex.hpp"

namespace gridstream {
namespace {

class IoThreads {
 public:
  explicit IoThreads(Index most_threads) : most_threads_(most_threads) {}

  void start(std::function<void()> task) {
    {
      const MutexLock lock{mutex_};
      if (std::ssize(tasks_) >= idle_ && threads_ < most_threads_) add_thread();
      tasks_.push_back(std::move(task));
    }
    queued_.notify_one();  // Outside the mutex, since waking a thread takes far longer than the rest.
  }

 private:
  void add_thread() REQUIRES(mutex_) {
    try {
      start_service_thread("gridstream-io", [this] { serve(); });
      ++threads_;
      ++idle_;
    } catch (const std::system_error&) {
      if (threads_ == 0) throw;  // Otherwise, fewer reads in flight are only slower.
    }
  }

  [[noreturn]] void serve() {
    const MutexLock lock{mutex_};
    while (true) {
      while (tasks_.empty()) queued_.wait(mutex_);
      std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      --idle_;
      {
        const MutexUnlock unlocked{mutex_};
        std::exchange(task, nullptr)();
      }
      ++idle_;
    }
  }

  const Index most_threads_;
  /// Each queued task has an idle thread to take it, until there are `most_threads_`. Tasks run outside it.
  Mutex mutex_;
  Condition queued_;
  std::deque<std::function<void()>> tasks_ GUARDED_BY(mutex_);
  Index threads_ GUARDED_BY(mutex_) = 0;
  Index idle_ GUARDED_BY(mutex_) = 0;
};

/// Each `Kind` has threads of its own.
template <class Kind, Index kMostThreads = 128>
struct ThreadsFor : IoThreads {
  ThreadsFor() : IoThreads(kMostThreads) {}
};

using ReadingThreads = ThreadsFor<struct ForReading>;
using LookupThreads = ThreadsFor<struct ForLookups>;
using ListingThreads = ThreadsFor<struct ForListing>;
using ReplyThreads = ThreadsFor<struct ForReplies>;
using EndingThread = ThreadsFor<struct ForEnding, 1>;

/// Those that nobody is using. The one that was used last is used next.
struct AllocatingThreads {
  Mutex mutex;
  std::list<ThreadsFor<struct ForAllocating, 1>> idle GUARDED_BY(mutex);
};

/// Runs `work` unless it has been stopped, and then calls `done`.
std::function<void()> task_of(std::function<void()> work, const std::stop_token& stop, WhenDone done) {
  return [work = std::move(work), stop, done = std::move(done)] {
    if (stop.stop_requested()) return done(interruption());
    std::exception_ptr error;
    try {
      work();
    } catch (...) {
      error = std::current_exception();
    }
    done(std::move(error));
  };
}

/// To be called `count` times. Then `done` gets the first error.
WhenDone when_all(Index count, WhenDone done) {
  struct Tally {
    Tally(Index calls, WhenDone last) : left(calls), done(std::move(last)) {}

    Mutex mutex;  ///< Whoever brings `left` to zero owns `done`, and calls it outside the mutex.
    Index left GUARDED_BY(mutex);
    std::exception_ptr error GUARDED_BY(mutex);
    WhenDone done;
  };
  const auto tally = std::make_shared<Tally>(count, std::move(done));
  return [tally](std::exception_ptr error) {
    {
      const MutexLock lock{tally->mutex};
      if (!tally->error) tally->error = std::move(error);
      if (--tally->left > 0) return;
      error = std::move(tally->error);
    }
    std::exchange(tally->done, nullptr)(std::move(error));
  };
}

}  // namespace

std::exception_ptr interruption() { return std::make_exception_ptr(Error{ErrorCode::interrupted, "interrupted"}); }

Interruptible interruptible_by(const std::stop_token& stop) {
  return Interruptible{[stop] {
    if (stop.stop_requested()) std::rethrow_exception(interruption());
  }};
}

void start_service_thread(const char* name, std::function<void()> body) {
  std::thread{[name, body = std::move(body)] {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    ::pthread_setname_np(::pthread_self(), name);
    body();
  }}.detach();
}

void start_on_io_thread(std::function<void()> work, const std::stop_token& stop, WhenDone done) {
  of_this_process<ReadingThreads>().start(task_of(std::move(work), stop, std::move(done)));
}

void start_on_lookup_thread(std::function<void()> work) { of_this_process<LookupThreads>().start(std::move(work)); }

void start_on_listing_thread(std::function<void()> work) { of_this_process<ListingThreads>().start(std::move(work)); }

void start_on_reply_thread(std::function<void()> work) { of_this_process<ReplyThreads>().start(std::move(work)); }

void start_on_ending_thread(std::function<void()> work) { of_this_process<EndingThread>().start(std::move(work)); }

void run_on_allocating_thread(FunctionRef<void()> work) {
  auto& threads = of_this_process<AllocatingThreads>();
  decltype(threads.idle) own;
  {
    const MutexLock lock{threads.mutex};
    if (threads.idle.empty()) threads.idle.emplace_front();
    own.splice(own.begin(), threads.idle, threads.idle.begin());
  }
  const auto put_back = [&threads](auto* taken) {
    const MutexLock lock{threads.mutex};
    threads.idle.splice(threads.idle.begin(), *taken);
  };
  const std::unique_ptr<decltype(own), decltype(put_back)> loan{&own, put_back};
  start_and_wait([&](const std::stop_token& stop, WhenDone done) {
    const auto stoppable_work = [work, stop] {
      const Interruptible stoppable = interruptible_by(stop);
      work();
    };
    own.front().start(task_of(stoppable_work, stop, std::move(done)));
  });
}

void start_each(Index count, FunctionRef<void(Index number, const WhenDone&)> start, WhenDone done) {
  const WhenDone each_done = when_all(count + 1, std::move(done));
  for (Index number = 0; number < count; ++number) {
    std::exception_ptr error;
    try {
      start(number, each_done);
    } catch (...) {
      error = std::current_exception();
    }
    if (error) each_done(std::move(error));
  }
  each_done(nullptr);
}

std::vector<std::unique_ptr<Object>> open_all(std::span<const Location> locations, const FirstRead& first) {
  std::vector<std::unique_ptr<Object>> objects(locations.size());
  start_and_wait([&](const std::stop_token& stop, WhenDone done) {
    const auto open = [&](Index number, const WhenDone& opened) {
      locations[number].start_open(
          first, stop, [&objects, number, opened](std::unique_ptr<Object> object, std::exception_ptr error) {
            objects[number] = std::move(object);
            opened(std::move(error));
          });
    };
    start_each(std::ssize(locations), open, std::move(done));
  });
  return objects;
}

void start_and_wait(FunctionRef<void(const std::stop_token&, WhenDone)> start) {
  Completion completion;
  std::stop_source stopper;
  Interruptible::poll();
  start(stopper.get_token(), [&](std::exception_ptr error) { completion.finish(std::move(error)); });
  completion.wait([] { Interruptible::poll(); }, [&] { stopper.request_stop(); });
}

}  // namespace gridstream
