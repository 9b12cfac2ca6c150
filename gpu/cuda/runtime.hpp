#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "core/numbers.hpp"

// Owners for CUDA's handles, and the one place where its errors become ours.

namespace gridstream::cuda {

/// Throws ErrorCode::device unless `result` is success. `action` completes "cannot ...".
void check(cudaError_t result, std::string_view action);

/// For our own threads. They never switch back, since selecting GPU 0 would create a context on it in every rank.
void select_device(int number);

/// For the program's threads: makes a GPU the current one, and restores the previous one at the end of the scope.
class CurrentDevice {
 public:
  explicit CurrentDevice(int number);
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice();

 private:
  int number_;
  int previous_ = 0;
};

/// A failure to release can only repeat an error that has been reported already.
template <auto kRelease>
struct Releaser {
  void operator()(auto* handle) const { static_cast<void>(kRelease(handle)); }
};

using Stream = std::unique_ptr<std::remove_pointer_t<cudaStream_t>, Releaser<cudaStreamDestroy>>;
using Event = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, Releaser<cudaEventDestroy>>;
using PinnedMemory = std::unique_ptr<std::byte, Releaser<cudaFreeHost>>;
using DeviceMemory = std::unique_ptr<std::byte, Releaser<cudaFree>>;

/// Not ordered with the legacy default stream.
Stream make_stream();

/// A host thread that waits for it sleeps rather than spins.
Event make_event(bool timed);

PinnedMemory allocate_pinned(Index slots, Index slot_bytes);
DeviceMemory allocate_on_device(Index slots, Index slot_bytes);

/// Whether the work before the event's latest record is done.
bool is_complete(const Event& event);

double seconds_between(const Event& start, const Event& end);

}  // namespace gridstream::cuda
