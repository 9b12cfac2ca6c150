#include "gpu/cuda/runtime.hpp"

#include <unistd.h>

#include <atomic>

#include "core/fail.hpp"
#include "core/text.hpp"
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

namespace cuda {

void check(cudaError_t result, std::string_view action) {
  if (result == cudaSuccess) return;
  forget_error();
  const char* way_out = "an earlier kernel of this process may be at fault, so restart it, and check nvidia-smi";
  if (result == cudaErrorNoKernelImageForDevice || result == cudaErrorUnsupportedPtxVersion) {
    way_out = "build for this GPU with -DCMAKE_CUDA_ARCHITECTURES=native in a fresh build folder";
  }
  if (result == cudaErrorInvalidResourceHandle) way_out = "pass a live stream of the job's own GPU";
  if (result == cudaErrorMemoryAllocation) way_out = "free some GPU memory";
  fail(ErrorCode::device, "CUDA: cannot {}: {}; {}", action, cudaGetErrorString(result), way_out);
}

void select_device(int number) { check(cudaSetDevice(number), "select the GPU"); }

CurrentDevice::CurrentDevice(int number) : number_(number) {
  if (is_forked()) fail(ErrorCode::device, "{}", kForked);
  check(cudaGetDevice(&previous_), "find the current GPU");
  if (previous_ != number_) select_device(number_);
}

CurrentDevice::~CurrentDevice() {
  if (previous_ != number_ && cudaSetDevice(previous_) != cudaSuccess) forget_error();
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return Stream{stream};
}

Event make_event(bool timed) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync | (timed ? 0U : cudaEventDisableTiming)),
        "create an event");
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
