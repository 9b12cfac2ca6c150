#pragma once

#include <cuda_runtime_api.h>

#include <map>
#include <set>
#include <string>

#include "core/numbers.hpp"

// A CUDA runtime for tests, linked in place of the real one. Its kernel is the real kernel's body, run on the host.
//
// By default it is lazy: queued work runs only when something waits for it, and then only what that wait covers. A
// missing wait therefore shows as wrong output every time, not once in a while.
//
// It follows CUDA's documentation on contexts, graph capture and its modes, the legacy and per-thread streams, the
// calls that synchronise, the limits of a launch, and errors that stick. A captured graph cannot be replayed.

namespace gridstream::test::stand_in {

struct Settings {
  bool eager = false;  ///< Work runs as it is queued.
  int devices = 1;
  int driver_version = CUDART_VERSION;
  Index failing_call = -1;  ///< Counted from 0.
  std::string failing_function;
  cudaError_t failure = cudaErrorLaunchFailure;
  bool sticky = false;       ///< After the failure, queued work is lost and every call fails.
  std::string ignored_wait;  ///< One of Report::waits, or "the host drains a stream": as if it were not made.
};

struct Report {
  Index calls = 0;
  bool failed = false;  ///< The failure was injected.
  std::map<std::string, Index> calls_of;
  std::set<std::string> waits;  ///< Such as "stream 2 waits for stream 1"; streams count from 1 as they are made.
  std::set<int> contexts;       ///< The GPUs that have one.
  Index live_objects = 0;
  Index device_bytes = 0;
  Index copied_bytes = 0;  ///< To the device.
  Index violations = 0;    ///< Memory freed while queued work uses it, and handles used on the wrong GPU.
};

void reset(const Settings& settings = {});
Report report();

}  // namespace gridstream::test::stand_in
