// A library to preload. At exit it writes to $LOCK_CLOCK the CPU time of the main thread, of the HTTP thread and of the
// whole process. Then comes a line for each place in the code that was the first to lock some mutex: how long the
// busiest of those mutexes was held, and the place's offset and file. Times are in nanoseconds.
//
// Reading the clock lengthens each hold, and so does losing the core, so it errs high. Locks that are shared among
// readers, and those that were taken by try_lock, are left out.

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>

namespace {

long nanoseconds(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

std::atomic<clockid_t> http_clock = 0;  ///< 0 while there is no such thread.

struct Place {
  std::atomic<void*> code = nullptr;
  std::atomic<long> busiest_ns = 0;
};

struct Places {
  std::array<Place, 4093> by_code;

  Place& of(void* code) {
    for (auto i = reinterpret_cast<std::uintptr_t>(code);; ++i) {
      Place& place = by_code[i % by_code.size()];
      if (void* known = nullptr; place.code.compare_exchange_strong(known, code) || known == code) return place;
    }
  }

  ~Places() {
    const char* path = std::getenv("LOCK_CLOCK");  // NOLINT(concurrency-mt-unsafe): nobody sets any
    std::ofstream out{path != nullptr ? path : ""};
    out << nanoseconds(CLOCK_THREAD_CPUTIME_ID) << ' ' << (http_clock != 0 ? nanoseconds(http_clock) : 0) << ' '
        << nanoseconds(CLOCK_PROCESS_CPUTIME_ID) << '\n';
    for (const Place& place : by_code) {
      if (Dl_info found{}; place.code != nullptr && ::dladdr(place.code, &found) != 0) {
        const auto offset = static_cast<char*>(place.code.load()) - static_cast<char*>(found.dli_fbase);
        out << place.busiest_ns << ' ' << offset << ' ' << found.dli_fname << '\n';
      }
    }
  }
} places;

/// It lies in the mutex, in two words that glibc uses only for robust ones. So a new mutex begins with a new account.
struct Account {
  Place* place;
  long held_ns;
};

struct Hold {
  pthread_mutex_t* mutex;
  void* code;
  long since;
};

thread_local std::array<Hold, 16> holds{};
thread_local std::size_t depth = 0;

int taken(pthread_mutex_t* mutex, void* code, int status) {
  if (depth < holds.size()) holds[depth++] = {mutex, code, nanoseconds()};
  return status;
}

void let_go(pthread_mutex_t* mutex) {
  Hold* const end = holds.data() + depth;
  Hold* const hold = std::find_if(holds.data(), end, [&](const Hold& one) { return one.mutex == mutex; });
  if (hold == end) return;
  const long held_ns = nanoseconds() - hold->since;
  Account account{};
  static_assert(sizeof account == sizeof mutex->__data.__list);
  std::memcpy(&account, &mutex->__data.__list, sizeof account);
  if (account.place == nullptr) account.place = &places.of(hold->code);
  account.held_ns += held_ns;
  if (account.held_ns > account.place->busiest_ns) account.place->busiest_ns = account.held_ns;
  std::memcpy(&mutex->__data.__list, &account, sizeof account);
  *hold = holds[--depth];
}

template <class Function>
Function* original(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones
extern "C" {

int pthread_setname_np(pthread_t thread, const char* name) noexcept {
  static auto* const real = original(pthread_setname_np, "pthread_setname_np");
  if (clockid_t clock = 0; std::strcmp(name, "gridstream-http") == 0 && ::pthread_getcpuclockid(thread, &clock) == 0)
    http_clock = clock;
  return real(thread, name);
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static auto* const real = original(pthread_mutex_lock, "pthread_mutex_lock");
  return taken(mutex, __builtin_return_address(0), real(mutex));
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  static auto* const real = original(pthread_mutex_unlock, "pthread_mutex_unlock");
  let_go(mutex);
  return real(mutex);
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  static auto* const real = original(pthread_cond_wait, "pthread_cond_wait");
  let_go(mutex);
  return taken(mutex, __builtin_return_address(0), real(condition, mutex));
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock, const timespec* until) {
  static auto* const real = original(pthread_cond_clockwait, "pthread_cond_clockwait");
  let_go(mutex);
  return taken(mutex, __builtin_return_address(0), real(condition, mutex, clock, until));
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
