#include "bindings/python/gil.hpp"

#include <cxxabi.h>
#include <nanobind/stl/string_view.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>
#include <vector>

#include "core/function_ref.hpp"
#include "core/threads/mutex.hpp"
#include "core/threads/stopwatch.hpp"
#include "storage/background.hpp"

namespace gridstream::python {
namespace {

constexpr double kSecondsBetweenPolls = 0.02;
constexpr double kSecondsToWaitAtExit = 1;

std::atomic<int> unlocked_calls = 0;
thread_local Stopwatch since_last_poll;

/// The objects of each HeldObject that has ended.
struct DroppedObjects {
  Mutex mutex;  ///< Nobody asks for the GIL under it.
  std::vector<PyObject*> objects GUARDED_BY(mutex);
};

std::atomic<bool> has_dropped_objects = false;

/// With the GIL.
void let_go_of_dropped_objects() {
  if (!has_dropped_objects || !has_dropped_objects.exchange(false)) return;
  std::vector<PyObject*> objects;
  {
    auto& dropped = of_this_process<DroppedObjects>();
    const MutexLock lock{dropped.mutex};
    objects.swap(dropped.objects);
  }
  for (PyObject* object : objects) Py_DecRef(object);
}

bool is_exiting() { return Py_IsInitialized() == 0; }

/// Before 3.14, an interpreter that exits ends any other thread that asks for the GIL, by unwinding its stack. That
/// aborts the process at the first destructor on the way, so the thread stops here, as it does from 3.14 on.
void sleep_if_ended(FunctionRef<void()> action) {
  try {
    action();
  } catch (const abi::__forced_unwind&) {
    while (true) ::pause();
  }
}

/// The interpreter may begin to exit while this waits. nanobind's guard would then abort, since it is noexcept.
void with_gil(FunctionRef<void()> action) {
  if (is_exiting()) return;
  PyGILState_STATE state{};
  sleep_if_ended([&] { state = PyGILState_Ensure(); });
  const auto release = [](const PyGILState_STATE* taken) { PyGILState_Release(*taken); };
  const std::unique_ptr<PyGILState_STATE, decltype(release)> gil{&state, release};
  sleep_if_ended(action);
}

void log_note(std::string_view message) {
  with_gil([&] {
    nanobind::module_::import_("logging").attr("getLogger")("gridstream").attr("warning")("gridstream: %s", message);
  });
}

bool is_interrupted() {
  // A quick call returns to the interpreter soon enough, and taking the GIL can cost milliseconds.
  if (since_last_poll.seconds() < kSecondsBetweenPolls) return false;
  since_last_poll = {};
  bool interrupted = true;
  with_gil([&] { interrupted = PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0; });
  return interrupted;
}

}  // namespace

Unlocked::Unlocked() : state_(PyEval_SaveThread()) {
  since_last_poll = {};
  ++unlocked_calls;
}

Unlocked::~Unlocked() {
  --unlocked_calls;
  sleep_if_ended([&] {
    PyEval_RestoreThread(state_);
    let_go_of_dropped_objects();
  });
}

HeldObject::~HeldObject() {
  auto& dropped = of_this_process<DroppedObjects>();
  const MutexLock lock{dropped.mutex};
  dropped.objects.push_back(object_);
  has_dropped_objects = true;
}

Hooks python_hooks() { return {.note = log_note, .interrupted = is_interrupted}; }

void wait_for_calls_at_exit() {
  ::pthread_atfork(nullptr, nullptr, [] { unlocked_calls = 0; });  // A child has none of the other threads.
  Py_AtExit([] {
    const Stopwatch waiting;
    while (unlocked_calls > 0 && waiting.seconds() < kSecondsToWaitAtExit)
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
  });
}

}  // namespace gridstream::python
