#include "loader/read/arena.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <utility>

#include "core/threads/launch.hpp"

#ifdef GRIDSTREAM_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>

// The installed oneTBB is not instrumented. So the sanitizer is told to ignore what that library does with its own
// memory, and, below, that handing over a task orders what came before it. All that tasks do is still checked.
extern "C" const char* __tsan_default_suppressions() { return "called_from_lib:libtbb.so\n"; }
#endif

namespace gridstream {

struct Arena::State {
  tbb::task_arena arena;
  cpu_set_t cpus = cpus_of_process();
};

Arena::Arena(Index threads) {
  // oneTBB keeps one core for the thread that calls it, but ours only waits. This lifts the limit; each arena,
  // the host program's included, still takes only the threads that it asks for.
  constexpr std::size_t kMostThreads = 1025;
  [[maybe_unused]] static const auto* const limit =
      new tbb::global_control{tbb::global_control::max_allowed_parallelism, kMostThreads};
  state_ = std::make_unique<State>();
  state_->arena.initialize(static_cast<int>(threads), 0);
}

Arena::~Arena() = default;

void Arena::enqueue(void (*function)(void*), void* argument) {
#ifdef GRIDSTREAM_THREAD_SANITIZER
  __tsan_release(argument);
#endif
  state_->arena.enqueue([this, function, argument] {
#ifdef GRIDSTREAM_THREAD_SANITIZER
    __tsan_acquire(argument);
#endif
    thread_local bool is_new = true;
    if (std::exchange(is_new, false)) run_on(state_->cpus);
    function(argument);
  });
}

}  // namespace gridstream
