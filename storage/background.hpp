#pragma once

#include <unistd.h>

#include <atomic>
#include <functional>

#include "core/function_ref.hpp"
#include "core/threads/interruption.hpp"
#include "storage/storage.hpp"

// Work that goes on while its caller does something else.

namespace gridstream {

/// For storage whose calls can only block: runs `work` on one of a few threads that do nothing else.
void start_on_io_thread(std::function<void()> work, const std::stop_token& stop, WhenDone done);

/// For finding out what to read, which seldom waits, but may: for an index, or for work on the threads above. `work`
/// must not throw.
void start_on_lookup_thread(std::function<void()> work);

/// For listing what some work will read. That may wait for a worker, which in turn waits for a lookup thread.
void start_on_listing_thread(std::function<void()> work);

/// For telling that a wait is over, since all the threads above may be in such waits. `work` must neither wait nor
/// throw.
void start_on_reply_thread(std::function<void()> work);

/// For ending work that has been stopped. There is one such thread, so `work` must not wait for long.
void start_on_ending_thread(std::function<void()> work);

/// Runs `work` on a helper thread, waits for it, and throws its error. An interrupt stops it.
///
/// It is for work that takes large blocks from malloc, which keeps freed blocks for the thread that freed them. If 64
/// threads took turns at 3 decoders, it would keep the blocks of 64. A helper is added only when all are busy, so
/// there would be 3.
void run_on_allocating_thread(FunctionRef<void()> work);

/// Starts `count` pieces of work, each of which either throws or sees that its WhenDone is called. After them all,
/// `done` gets the first error. That is never before the last has been started, but may be inside this call.
void start_each(Index count, FunctionRef<void(Index number, const WhenDone&)> start, WhenDone done);

/// Starts work, waits for its end, and throws its error. An interrupt (see Interruptible) stops the work.
void start_and_wait(FunctionRef<void(const std::stop_token&, WhenDone)> start);

/// Opens them all at once. Those that are absent are null.
std::vector<std::unique_ptr<Object>> open_all(std::span<const Location> locations, const FirstRead& first);

std::exception_ptr interruption();

/// While it lives, `stop` ends this thread's waits for storage.
Interruptible interruptible_by(const std::stop_token& stop);

/// Starts a detached thread that takes no signals.
void start_service_thread(const char* name, std::function<void()> body);

/// This process's one T, which is never destroyed. A forked child, to which no threads pass, gets a new one.
template <class T>
T& of_this_process() {
  struct Owned {
    pid_t process = ::getpid();
    Owned* inherited = nullptr;
    T value;
  };
  static std::atomic<Owned*> current = nullptr;
  Owned* known = current;
  if (known != nullptr && known->process == ::getpid()) return known->value;
  auto fresh = std::make_unique<Owned>();
  fresh->inherited = known;
  return current.compare_exchange_strong(known, fresh.get()) ? fresh.release()->value : known->value;
}

}  // namespace gridstream
