#include "loader/read/workers.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"

namespace gridstream {
namespace {

/// The process that first started workers.
std::atomic<pid_t> home_process = 0;

}  // namespace

Workers::Workers(Index threads) : threads_(threads), arena_(threads) { home_process = ::getpid(); }

Workers::~Workers() {
  const MutexLock lock{mutex_};
  while (tasks_ > 0) idle_.wait(mutex_);
}

Workers::Loops::iterator Workers::first_open_loop() {
  return std::find_if(loops_.begin(), loops_.end(), [](const auto& entry) {
    return entry.second.next < entry.second.ready && entry.second.running < entry.second.width;
  });
}

Index Workers::add_tasks(const Loop& loop) {
  const Index tasks =
      std::max<Index>(std::min({loop.ready - loop.next, loop.width - loop.running, threads_ - tasks_}), 0);
  tasks_ += tasks;
  return tasks;
}

void Workers::enqueue(Index tasks) {
  for (; tasks > 0; --tasks) arena_.enqueue([](void* self) { static_cast<Workers*>(self)->work(); }, this);
}

void Workers::start(Place place, Range items, Index ready, Index width, Body body, Done done, EndsBefore ends_before) {
  if (items.size() == 0) return done(nullptr);
  Index tasks = 0;
  {
    const MutexLock lock{mutex_};
    Loop loop{items.begin, items.end, ready, width, std::move(body), std::move(done), std::move(ends_before)};
    tasks = add_tasks(loops_.emplace(place, std::move(loop)).first->second);
  }
  enqueue(tasks);
}

void Workers::allow(Place place, Index ready) {
  Index tasks = 0;
  {
    const MutexLock lock{mutex_};
    const auto loop = loops_.find(place);
    if (loop == loops_.end() || ready <= loop->second.ready) return;
    loop->second.ready = ready;
    tasks = add_tasks(loop->second);
  }
  enqueue(tasks);
}

void Workers::work() noexcept {
  const MutexLock lock{mutex_};
  for (auto first = first_open_loop(); first != loops_.end(); first = first_open_loop()) {
    Loop& loop = first->second;
    if (loop.ends_before && loop.ends_before(loop.next)) {
      loop.next = loop.count;
    } else {
      run_item(loop);
    }
    if (loop.next < loop.count || loop.running > 0) continue;
    auto node = loops_.extract(first);
    const MutexUnlock unlocked{mutex_};
    const auto finished = std::move(node);  // So that what its functions hold is destroyed outside the mutex.
    finished.mapped().done(std::exchange(finished.mapped().error, nullptr));
  }
  if (--tasks_ == 0) idle_.notify_all();
}

void Workers::run_item(Loop& loop) {
  const Index item = loop.next++;
  ++loop.running;
  std::exception_ptr error;
  try {
    const MutexUnlock unlocked{mutex_};
    loop.body(item);
  } catch (...) {
    error = std::current_exception();
  }
  --loop.running;
  if (!error || item > loop.failed_item) return;
  loop.error = std::move(error);
  loop.failed_item = item;
  loop.next = loop.count;
}

void require_unforked() {
  if (home_process != 0 && home_process != ::getpid()) {
    fail(ErrorCode::misuse,
         "this process was forked from one that had opened a dataset, and neither threads nor CUDA survive a fork; "
         "start it with spawn, or open datasets only after forking");
  }
}

}  // namespace gridstream
