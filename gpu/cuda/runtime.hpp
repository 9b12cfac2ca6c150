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

/// Every call to CUDA is made inside one of these, since any thread may be the program's or oneTBB's, and not ours.
///
/// It makes a GPU current, and lets the thread query and wait while another captures a graph. At its end the thread has
/// its own context again, or none: selecting "the GPU from before" would create a context on GPU 0 in every rank.
class GpuScope {
 public:
  explicit GpuScope(int number);
  GpuScope(const GpuScope&) = delete;
  GpuScope& operator=(const GpuScope&) = delete;
  ~GpuScope();

 private:
  void* previous_context_ = nullptr;
  cudaStreamCaptureMode other_mode_ = cudaStreamCaptureModeRelaxed;  ///< Swapped with the thread's, and back.
};

/// What a graph capture means for a stream.
enum class Capture {
  none,
  own,       ///< What is queued on it goes into a graph, and does not run.
  adjacent,  ///< It is the legacy stream, and using it would break the capture of a stream that it is ordered with.
};

Capture capture_of(cudaStream_t stream);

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

enum class Timing { off, on };

/// A host thread that waits for it sleeps rather than spins.
Event make_event(Timing timing);

PinnedMemory allocate_pinned(Index slots, Index slot_bytes);
DeviceMemory allocate_on_device(Index slots, Index slot_bytes);

/// Whether the work before the event's latest record is done.
bool is_complete(const Event& event);

double seconds_between(const Event& start, const Event& end);

}  // namespace gridstream::cuda
