#include "gpu/cuda/runtime.hpp"

#include <unistd.h>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads/launch.hpp"
#include "gpu/cuda/context.hpp"
#include "gpu/device.hpp"

namespace gridstream {
namespace {

constexpr const char* kForked =
    "CUDA was started before this process forked, and does not survive a fork; start the process with spawn, or open "
    "the dataset only after forking";

/// Whether we first called CUDA in an ancestor of this process.
bool is_forked() {
  static const pid_t first = ::getpid();
  return first != ::getpid();
}

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

/// The runtime keeps an error for whoever asks next, and that may be the host program.
void forget_error() { static_cast<void>(cudaGetLastError()); }

}  // namespace

std::string cuda_obstacle(int number) {
  if (is_forked()) return kForked;
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result != cudaSuccess) forget_error();
  if (result == cudaErrorInsufficientDriver || result == cudaErrorStubLibrary) {
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0 || result == cudaErrorStubLibrary) {
      return "no NVIDIA driver is installed; install one, or start the container with --gpus";
    }
    return fmt::format(
        "the NVIDIA driver is too old: it supports CUDA {}, and this build needs {}; update it, or build with an older "
        "toolkit",
        version_text(driver), version_text(CUDART_VERSION));
  }
  if (result == cudaErrorNoDevice || (result == cudaSuccess && count == 0))
    return "no GPU is visible; check nvidia-smi and CUDA_VISIBLE_DEVICES";
  if (result == cudaErrorInitializationError) {
    return "CUDA cannot start, as happens in a process forked from one that used it; start the process with spawn, or "
           "check nvidia-smi";
  }
  if (result != cudaSuccess) return fmt::format("CUDA cannot start: {}; check nvidia-smi", cudaGetErrorString(result));
  if (number >= count)
    return fmt::format("there is no GPU {}: this process sees {}; choose a number from 0 to {}", number,
                       count_of(count, "GPU"), count - 1);
  return {};
}

int default_gpu() {
  if (!cuda_obstacle(0).empty()) return 0;
  // A context on GPU 0 says little: any CUDA call makes one there before the program has chosen.
  int selected = 0;
  if (cuda::current_context() != nullptr) cuda::check(cudaGetDevice(&selected), "find the current GPU");
  if (selected > 0) return selected;
  // A launcher may show each rank only its own GPU, as number 0.
  const auto local_rank = static_cast<int>(read_launch(environment).local_rank);
  return cuda_obstacle(local_rank).empty() ? local_rank : 0;
}

namespace cuda {

void check(cudaError_t result, std::string_view action) {
  if (result == cudaSuccess) return;
  forget_error();
  const char* way_out = "an earlier kernel of this process may be at fault, so restart it, and check nvidia-smi";
  if (result == cudaErrorNoKernelImageForDevice || result == cudaErrorUnsupportedPtxVersion) {
    way_out = "build for this GPU with -DCMAKE_CUDA_ARCHITECTURES=native in a fresh build folder";
  }
  if (result == cudaErrorInvalidResourceHandle) way_out = "pass a live stream of the job's own GPU";
  if (result == cudaErrorStreamCaptureUnsupported) {
    way_out = "declare the streams that use the batches, so that gridstream need not wait for the whole GPU";
  }
  if (result == cudaErrorMemoryAllocation) way_out = "free some GPU memory";
  fail(ErrorCode::device, "CUDA: cannot {}: {}; {}", action, cudaGetErrorString(result), way_out);
}

GpuScope::GpuScope(int number) {
  if (is_forked()) fail(ErrorCode::device, "{}", kForked);
  previous_context_ = current_context();
  try {
    check(cudaSetDevice(number), "select the GPU");
    check(cudaThreadExchangeStreamCaptureMode(&other_mode_), "relax the thread's capture mode");
  } catch (const Error&) {
    set_current_context(previous_context_);
    throw;
  }
}

GpuScope::~GpuScope() {
  if (cudaThreadExchangeStreamCaptureMode(&other_mode_) != cudaSuccess) forget_error();
  set_current_context(previous_context_);
}

Capture capture_of(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaError_t result = cudaStreamIsCapturing(stream, &status);
  if (result == cudaErrorStreamCaptureImplicit) {
    forget_error();
    return Capture::adjacent;
  }
  check(result, "ask whether a stream is being captured");
  return status == cudaStreamCaptureStatusNone ? Capture::none : Capture::own;
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return Stream{stream};
}

Event make_event(Timing timing) {
  const unsigned flags = cudaEventBlockingSync | (timing == Timing::on ? 0U : cudaEventDisableTiming);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "create an event");
  return Event{event};
}

PinnedMemory allocate_pinned(Index slots, Index slot_bytes) {
  void* memory = nullptr;
  const cudaError_t result = cudaHostAlloc(&memory, slots * slot_bytes, cudaHostAllocDefault);
  if (result == cudaErrorMemoryAllocation) {
    forget_error();
    fail(ErrorCode::memory, "cannot pin {} of host memory for {} of {}; lower memory.slots, batch or patch.size",
         format_bytes(slots * slot_bytes), count_of(slots, "slot"), format_bytes(slot_bytes));
  }
  check(result, "pin host memory");
  return PinnedMemory{static_cast<std::byte*>(memory)};
}

DeviceMemory allocate_on_device(Index slots, Index slot_bytes) {
  void* memory = nullptr;
  const cudaError_t result = cudaMalloc(&memory, slots * slot_bytes);
  if (result == cudaErrorMemoryAllocation) {
    forget_error();
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "ask for the GPU's free memory");
    fail(ErrorCode::memory,
         "the GPU is out of memory: {} of {} need {}, and {} of {} are free; lower memory.device, batch or patch.size",
         count_of(slots, "slot"), format_bytes(slot_bytes), format_bytes(slots * slot_bytes),
         format_bytes(static_cast<Index>(free)), format_bytes(static_cast<Index>(total)));
  }
  check(result, "allocate GPU memory");
  return DeviceMemory{static_cast<std::byte*>(memory)};
}

bool is_complete(const Event& event) {
  const cudaError_t result = cudaEventQuery(event.get());
  if (result != cudaErrorNotReady) check(result, "query an event");
  return result == cudaSuccess;
}

double seconds_between(const Event& start, const Event& end) {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "time an event");
  return milliseconds * 1e-3;
}

}  // namespace cuda
}  // namespace gridstream
