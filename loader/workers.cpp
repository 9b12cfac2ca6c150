#include "loader/workers.hpp"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <thread>
#include <utility>

#include "core/fail.hpp"
#include "core/reporter.hpp"

namespace gridstream {
namespace {

/// The process that first started workers.
std::atomic<pid_t> home_process = 0;

Index quota_in_cores() {
  Index quota = 0;
  Index period = 0;
  if (!(std::ifstream{"/sys/fs/cgroup/cpu.max"} >> quota >> period)) {
    std::ifstream{"/sys/fs/cgroup/cpu/cpu.cfs_quota_us"} >> quota;
    std::ifstream{"/sys/fs/cgroup/cpu/cpu.cfs_period_us"} >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : kHuge;
}

}  // namespace

Workers::Workers(Index threads) : threads_(threads), arena_(threads) { home_process = ::getpid(); }

Workers::~Workers() {
  std::unique_lock lock{mutex_};
  idle_.wait(lock, [&] { return tasks_ == 0; });
}

void Workers::start(Turn turn, Index count, Index width, Body body, Done done) {
  if (count == 0) return done(nullptr);
  Index new_tasks = 0;
  {
    const std::scoped_lock lock{mutex_};
    loops_.emplace(turn, Loop{.count = count, .width = width, .body = std::move(body), .done = std::move(done)});
    new_tasks = std::min({count, width, threads_ - tasks_});
    tasks_ += new_tasks;
  }
  for (; new_tasks > 0; --new_tasks) arena_.enqueue([](void* self) { static_cast<Workers*>(self)->work(); }, this);
}

void Workers::work() noexcept {
  std::unique_lock lock{mutex_};
  while (true) {
    const auto first = std::find_if(loops_.begin(), loops_.end(), [](const auto& entry) {
      return entry.second.next < entry.second.count && entry.second.running < entry.second.width;
    });
    if (first == loops_.end()) break;
    Loop& loop = first->second;
    run_item(loop, lock);
    if (loop.next < loop.count || loop.running > 0) continue;
    {
      const auto finished = loops_.extract(first);
      lock.unlock();
      finished.mapped().done(std::exchange(finished.mapped().error, nullptr));
    }
    lock.lock();
  }
  if (--tasks_ == 0) idle_.notify_all();
}

void Workers::run_item(Loop& loop, std::unique_lock<std::mutex>& lock) {
  const Index item = loop.next++;
  ++loop.running;
  lock.unlock();
  std::exception_ptr error;
  try {
    loop.body(item);
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  --loop.running;
  if (!error || item > loop.failed_item) return;
  loop.error = std::move(error);
  loop.failed_item = item;
  loop.next = loop.count;
}

void Workers::run(Index count, Index width, FunctionRef<void(Index, const Stop&)> body, FunctionRef<void(Index)> poll) {
  std::mutex mutex;
  std::condition_variable finished;
  std::optional<std::exception_ptr> outcome;
  std::atomic<Index> items_done = 0;
  Stop stop = false;
  const auto counted = [&](Index item) {
    if (!stop) body(item, stop);
    ++items_done;
  };
  start(next_turn(), count, width, counted, [&](std::exception_ptr error) {
    const std::scoped_lock lock{mutex};
    outcome = std::move(error);
    finished.notify_one();
  });
  std::exception_ptr interruption;
  std::unique_lock lock{mutex};
  while (!finished.wait_for(lock, kPollInterval, [&] { return outcome.has_value(); })) {
    try {
      if (!stop) poll(std::min<Index>(items_done, count - 1));
    } catch (...) {
      interruption = std::current_exception();
      stop = true;
    }
  }
  if (interruption) std::rethrow_exception(interruption);
  if (*outcome) std::rethrow_exception(*outcome);
  poll(count);
}

Index usable_cores() {
  cpu_set_t allowed;
  const Index cores =
      ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : std::thread::hardware_concurrency();
  return std::max<Index>(1, std::min(cores, quota_in_cores()));
}

void require_unforked() {
  if (home_process != 0 && home_process != ::getpid()) {
    fail(ErrorCode::misuse,
         "this process was forked from one that had opened a dataset, and neither threads nor CUDA survive a fork; "
         "start it with spawn, or open datasets only after forking");
  }
}

}  // namespace gridstream
