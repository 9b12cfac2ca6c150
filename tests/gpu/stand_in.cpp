#include "tests/gpu/stand_in.hpp"

#include <fmt/core.h>

#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "core/memory.hpp"
#include "gpu/cuda/launch.hpp"
#include "tests/gpu/replay.hpp"

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): CUDA's names

struct CUstream_st {
  struct Work {
    std::function<void()> run;
    std::vector<const void*> memory;
  };

  int device = 0;
  gridstream::Index number = 0;
  gridstream::Index done = 0;
  std::deque<Work> queue;

  [[nodiscard]] gridstream::Index end() const { return done + std::ssize(queue); }

  void run_until(gridstream::Index position) {
    while (done < position) {
      queue.front().run();
      queue.pop_front();
      ++done;
    }
  }
};

/// Its latest record: a place in a stream.
struct CUevent_st {
  int device = 0;
  CUstream_st* stream = nullptr;
  gridstream::Index position = 0;
};

namespace gridstream::test::stand_in {
namespace {

struct Runtime {
  Settings settings;
  Report report;
  std::deque<CUstream_st> streams{1};  ///< First the default stream. None is ever removed.
  std::map<const void*, Buffer> allocations;
};

std::mutex mutex;
thread_local int current_device = 0;

Runtime& runtime() {
  static Runtime instance;
  return instance;
}

CUstream_st& resolve(cudaStream_t stream) { return stream != nullptr ? *stream : runtime().streams.front(); }

bool is_doomed(const char* function) {
  Runtime& own = runtime();
  ++own.report.calls_of[function];
  const bool doomed = own.report.calls++ == own.settings.failing_call || own.settings.failing_function == function;
  own.report.failed |= doomed;
  return doomed;
}

/// A call that does nothing if it fails.
cudaError_t call(const char* function, const std::function<void()>& action) {
  const std::scoped_lock lock{mutex};
  if (is_doomed(function)) return runtime().settings.failure;
  action();
  return cudaSuccess;
}

/// A call that releases its object even if it fails, as CUDA's do when they report an earlier error.
cudaError_t release(const char* function, const std::function<void()>& action) {
  const std::scoped_lock lock{mutex};
  action();
  --runtime().report.live_objects;
  return is_doomed(function) ? runtime().settings.failure : cudaSuccess;
}

void enqueue(cudaStream_t handle, CUstream_st::Work work) {
  CUstream_st& stream = resolve(handle);
  stream.queue.push_back(std::move(work));
  if (runtime().settings.eager) stream.run_until(stream.end());
}

bool honours(const std::string& wait) {
  runtime().report.waits.insert(wait);
  return wait != runtime().settings.ignored_wait;
}

void* allocate(std::size_t size) {
  Buffer buffer{static_cast<Index>(size)};
  std::memset(buffer.data(), 0, size);
  void* memory = buffer.data();
  runtime().allocations[memory] = std::move(buffer);
  ++runtime().report.live_objects;
  return memory;
}

void free_memory(void* memory) {
  const auto bytes = runtime().allocations.at(memory).span();
  for (CUstream_st& stream : runtime().streams) {
    for (CUstream_st::Work& work : stream.queue) {
      if (std::none_of(work.memory.begin(), work.memory.end(),
                       [&](const void* used) { return used >= bytes.data() && used < bytes.data() + bytes.size(); }))
        continue;
      ++runtime().report.violations;
      work.run = [] {};
    }
  }
  runtime().allocations.erase(memory);
}

}  // namespace

void reset(const Settings& settings) {
  const std::scoped_lock lock{mutex};
  runtime() = {settings};
  current_device = 0;
}

Report report() {
  const std::scoped_lock lock{mutex};
  return runtime().report;
}

}  // namespace gridstream::test::stand_in

using namespace gridstream::test::stand_in;

cudaError_t gridstream::launch_convert(const FieldBuffers& buffers, cudaStream_t stream) {
  return call("launch", [&] {
    if (resolve(stream).device != current_device) ++runtime().report.violations;
    enqueue(stream, {[buffers] { test::replay_kernel(buffers); }, {buffers.staged, buffers.output}});
  });
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t /*error*/) { return "injected failure"; }

cudaError_t cudaDriverGetVersion(int* version) {
  return call(__func__, [&] { *version = runtime().settings.driver_version; });
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (runtime().settings.driver_version < CUDART_VERSION) return cudaErrorInsufficientDriver;
  return runtime().settings.devices == 0 ? cudaErrorNoDevice
                                         : call(__func__, [&] { *count = runtime().settings.devices; });
}

cudaError_t cudaGetDevice(int* device) {
  return call(__func__, [&] { *device = current_device; });
}
cudaError_t cudaSetDevice(int device) {
  return call(__func__, [&] { current_device = device; });
}
cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return call(__func__, [&] { *free = 1024, *total = 2048; });
}
cudaError_t cudaHostAlloc(void** memory, std::size_t size, unsigned /*flags*/) {
  return call(__func__, [&] { *memory = allocate(size); });
}
cudaError_t cudaFreeHost(void* memory) {
  return release(__func__, [&] { free_memory(memory); });
}
cudaError_t cudaFree(void* memory) {
  return release(__func__, [&] { free_memory(memory); });
}

cudaError_t cudaMalloc(void** memory, std::size_t size) {
  return call(__func__, [&] {
    *memory = allocate(size);
    runtime().report.device_bytes += static_cast<gridstream::Index>(size);
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return call(__func__, [&] {
    *stream = &runtime().streams.emplace_back(CUstream_st{current_device, std::ssize(runtime().streams)});
    ++runtime().report.live_objects;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) {
  return release(__func__, [] {});
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call(__func__, [&] {
    if (runtime().settings.ignored_wait != "the host drains a stream") resolve(stream).run_until(resolve(stream).end());
  });
}

cudaError_t cudaDeviceSynchronize() {
  return call(__func__, [] {
    for (CUstream_st& stream : runtime().streams) stream.run_until(stream.end());
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return call(__func__, [&] {
    *event = new CUevent_st{current_device};
    ++runtime().report.live_objects;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return release(__func__, [&] { delete event; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call(__func__, [&] {
    if (event->device != (stream != nullptr ? stream->device : current_device)) ++runtime().report.violations;
    event->stream = &resolve(stream);
    event->position = event->stream->end();
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  bool complete = false;
  const cudaError_t result =
      call(__func__, [&] { complete = event->stream == nullptr || event->stream->done >= event->position; });
  return result == cudaSuccess && !complete ? cudaErrorNotReady : result;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call(__func__, [&] {
    if (event->stream != nullptr && honours(fmt::format("the host waits for stream {}", event->stream->number)))
      event->stream->run_until(event->position);
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t /*start*/, cudaEvent_t /*end*/) {
  return call(__func__, [&] { *milliseconds = 1; });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return call(__func__, [&] {
    if (event->stream == nullptr ||
        !honours(fmt::format("stream {} waits for stream {}", resolve(stream).number, event->stream->number)))
      return;
    enqueue(stream, {[record = *event] { record.stream->run_until(record.position); }});
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
  return call(kind == cudaMemcpyHostToDevice ? "upload" : __func__, [&] {
    if (kind == cudaMemcpyHostToDevice) runtime().report.copied_bytes += static_cast<gridstream::Index>(size);
    enqueue(stream, {[=] { std::memcpy(to, from, size); }, {to, from}});
  });
}

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t size, cudaMemcpyKind /*kind*/) {
  return call(__func__, [&] { std::memcpy(to, from, size); });
}

// Tests use it only to make a real stream slow, and a lazy one is as slow as can be.
cudaError_t cudaLaunchHostFunc(cudaStream_t /*stream*/, cudaHostFn_t /*function*/, void* /*data*/) {
  return call(__func__, [] {});
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
