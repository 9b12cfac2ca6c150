// A library to preload. At exit it writes to $LOCK_CLOCK how long any mutex was held, summed over threads, and how
// much CPU time the main thread and the whole process took. Reading the clock lengthens each hold, so it errs high.

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <ctime>
#include <fstream>

namespace {

long nanoseconds(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

struct Totals {
  std::atomic<long> held_ns = 0;

  ~Totals() {
    const char* path = std::getenv("LOCK_CLOCK");  // NOLINT(concurrency-mt-unsafe): nobody sets any
    std::ofstream{path != nullptr ? path : ""} << held_ns << ' ' << nanoseconds(CLOCK_THREAD_CPUTIME_ID) << ' '
                                               << nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
  }
} totals;

thread_local int depth = 0;
thread_local long since = 0;

int taken(int status) {
  if (depth++ == 0) since = nanoseconds();
  return status;
}

void let_go() {
  if (depth > 0 && --depth == 0) totals.held_ns += nanoseconds() - since;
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
  return taken(real(mutex));
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  static auto* const real = original(pthread_mutex_unlock, "pthread_mutex_unlock");
  let_go();
  return real(mutex);
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  static auto* const real = original(pthread_cond_wait, "pthread_cond_wait");
  let_go();
  return taken(real(condition, mutex));
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock, const timespec* until) {
  static auto* const real = original(pthread_cond_clockwait, "pthread_cond_clockwait");
  let_go();
  return taken(real(condition, mutex, clock, until));
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
