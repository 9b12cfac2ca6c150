#include "loader/read/workers.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "storage/background.hpp"

namespace gridstream {
namespace {

/// The process that first started workers.
std::atomic<pid_t> home_process = 0;

}  // namespace

Workers::Workers(Index threads, Task task) : threads_(threads) {
  home_process = ::getpid();
  if (task == Task::computing) arena_.emplace(threads);
}

Workers::~Workers() {
  const MutexLock lock{mutex_};
  while (tasks_ > 0 || cancels_ > 0) idle_.wait(mutex_);
}

Workers::Loops::iterator Workers::first_open_loop() {
  return std::find_if(loops_.begin(), loops_.end(), [](const auto& entry) { return entry.second.startable() > 0; });
}

Index Workers::add_tasks(const OpenLoop& loop) {
  const Index tasks = std::clamp<Index>(loop.startable(), 0, threads_ - tasks_);
  tasks_ += tasks;
  return tasks;
}

void Workers::enqueue(Index tasks) {
  for (; tasks > 0; --tasks) {
    if (arena_) {
      arena_->enqueue([](void* self) { static_cast<Workers*>(self)->work(); }, this);
    } else {
      start_on_listing_thread([this] { work(); });
    }
  }
}

void Workers::start(Loop loop) {
  if (loop.items.size() == 0) return loop.done(nullptr);
  const Place place = loop.place;
  // Whoever asks for the stop may hold a lock that `done` takes.
  const auto cancel_elsewhere = [this, place] {
    ++cancels_;
    start_on_ending_thread([this, place] { cancel(place); });
  };
  Index tasks = 0;
  {
    const MutexLock lock{mutex_};
    OpenLoop& open = loops_.emplace(place, OpenLoop{std::move(loop)}).first->second;
    open.on_stop = std::make_unique<std::stop_callback<std::function<void()>>>(open.stop, cancel_elsewhere);
    tasks = add_tasks(open);
  }
  enqueue(tasks);
}

void Workers::allow(Place place, Range items) {
  Index tasks = 0;
  {
    const MutexLock lock{mutex_};
    const auto found = loops_.find(place);
    if (found == loops_.end()) return;
    OpenLoop& loop = found->second;
    const Index ready_before = loop.ready;
    loop.allowed.emplace(items.begin, items.end);
    while (!loop.allowed.empty() && loop.allowed.begin()->first <= loop.ready)
      loop.ready = std::max(loop.ready, loop.allowed.extract(loop.allowed.begin()).mapped());
    if (loop.ready > ready_before) tasks = add_tasks(loop);
  }
  enqueue(tasks);
}

void Workers::work() noexcept {
  const MutexLock lock{mutex_};
  for (auto first = first_open_loop(); first != loops_.end(); first = first_open_loop()) {
    OpenLoop& loop = first->second;
    if (loop.ends_before && loop.ends_before(loop.items.begin)) {
      loop.items = {};
    } else {
      run_item(loop);
    }
    end_if_over(first);
  }
  if (--tasks_ == 0) idle_.notify_all();
}

void Workers::run_item(OpenLoop& loop) {
  const Index item = loop.items.begin++;
  ++loop.running;
  std::exception_ptr error;
  try {
    const MutexUnlock unlocked{mutex_};
    const Interruptible stoppable = interruptible_by(loop.stop);
    Interruptible::poll();
    loop.body(item);
  } catch (...) {
    error = std::current_exception();
  }
  --loop.running;
  if (!error || item > loop.failed_item) return;
  loop.error = std::move(error);
  loop.failed_item = item;
  loop.items = {};
}

void Workers::cancel(Place place) noexcept {
  const MutexLock lock{mutex_};
  if (const auto found = loops_.find(place); found != loops_.end() && found->second.items.size() > 0) {
    found->second.error = interruption();
    found->second.items = {};
    end_if_over(found);
  }
  if (--cancels_ == 0) idle_.notify_all();
}

void Workers::end_if_over(Loops::iterator loop) {
  if (loop->second.items.size() > 0 || loop->second.running > 0) return;
  auto node = loops_.extract(loop);
  const MutexUnlock unlocked{mutex_};
  const auto ended = std::move(node);  // So that what its functions hold is destroyed outside the mutex.
  ended.mapped().on_stop.reset();
  ended.mapped().done(std::exchange(ended.mapped().error, nullptr));
}

void require_unforked() {
  if (home_process != 0 && home_process != ::getpid()) {
    fail(ErrorCode::misuse,
         "this process was forked from one that had opened a dataset, and neither threads nor CUDA survive a fork; "
         "start it with spawn, or open datasets only after forking");
  }
}

}  // namespace gridstream
