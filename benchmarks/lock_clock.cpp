// A library to preload. At exit it writes to $LOCK_CLOCK how long the busiest mutex was held, how long any was, and
// how much CPU time the main thread and the whole process took. Reading the clock lengthens each hold, so it errs high.

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <numeric>

namespace {

long nanoseconds(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

struct Totals {
  std::array<std::atomic<long>, 4093> by_mutex{};  ///< By a hash of its address. A collision errs high too.

  ~Totals() {
    const char* path = std::getenv("LOCK_CLOCK");  // NOLINT(concurrency-mt-unsafe): nobody sets any
    const long busiest = *std::max_element(by_mutex.begin(), by_mutex.end());
    const long held_ns = std::accumulate(by_mutex.begin(), by_mutex.end(), 0L);
    std::ofstream{path != nullptr ? path : ""} << busiest << ' ' << held_ns << ' '
                                               << nanoseconds(CLOCK_THREAD_CPUTIME_ID) << ' '
                                               << nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
  }
} totals;

thread_local int depth = 0;
thread_local long since = 0;
thread_local std::uintptr_t outermost = 0;

int taken(const pthread_mutex_t* mutex, int status) {
  if (depth++ > 0) return status;
  outermost = reinterpret_cast<std::uintptr_t>(mutex);
  since = nanoseconds();
  return status;
}

void let_go() {
  if (depth == 0 || --depth > 0) return;
  totals.by_mutex[outermost % totals.by_mutex.size()] += nanoseconds() - since;
}

template <class Function>
Function* original(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones
extern "C" {

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static auto* const real = original(pthread_mutex_lock, "pthread_mutex_lock");
  return taken(mutex, real(mutex));
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  static auto* const real = original(pthread_mutex_unlock, "pthread_mutex_unlock");
  let_go();
  return real(mutex);
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  static auto* const real = original(pthread_cond_wait, "pthread_cond_wait");
  let_go();
  return taken(mutex, real(condition, mutex));
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock, const timespec* until) {
  static auto* const real = original(pthread_cond_clockwait, "pthread_cond_clockwait");
  let_go();
  return taken(mutex, real(condition, mutex, clock, until));
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
