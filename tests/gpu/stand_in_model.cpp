#include "tests/gpu/stand_in_model.hpp"

#include <algorithm>
#include <cstring>

void CUstream_st::run_until(gridstream::Index position) {
  while (done < position) {
    queue.front().run();
    queue.pop_front();
    ++done;
  }
}

namespace gridstream::test::stand_in {

using Kind = CUstream_st::Kind;

void Model::count(const std::string& function) {
  ++report.calls_of[function];
  const bool is_chosen = report.calls++ == settings.failing_call || settings.failing_function == function;
  if (!is_chosen && !(settings.sticky && report.failed)) return;
  report.failed = true;
  if (settings.sticky) {
    for (CUstream_st& stream : streams_) {
      stream.done = stream.end();
      stream.queue.clear();
    }
  }
  throw Refusal{settings.failure};
}

int Model::current_device() {
  if (!thread().context) select_device(0);
  return *thread().context;
}

void Model::select_device(int device) {
  if (device < 0 || device >= settings.devices) throw Refusal{cudaErrorInvalidDevice};
  report.contexts.insert(device);
  thread().context = device;
}

CUstream_st& Model::make_stream(Kind kind) {
  return streams_.emplace_back(CUstream_st{current_device(), kind, ++streams_made_});
}

CUstream_st& Model::resolve(cudaStream_t handle) {
  const bool is_per_thread = handle == cudaStreamPerThread;
  if (!is_per_thread && handle != nullptr && handle != cudaStreamLegacy) return *handle;
  const int device = current_device();
  CUstream_st*& stream = is_per_thread ? thread().own_streams[device] : legacy_streams_[device];
  if (stream == nullptr)
    stream = &streams_.emplace_back(CUstream_st{device, is_per_thread ? Kind::blocking : Kind::legacy});
  return *stream;
}

std::vector<CUstream_st*> Model::streams_where(const std::function<bool(const CUstream_st&)>& holds) {
  std::vector<CUstream_st*> found;
  for (CUstream_st& stream : streams_) {
    if (holds(stream)) found.push_back(&stream);
  }
  return found;
}

void Model::enqueue(CUstream_st& stream, CUstream_st::Work work) {
  if (stream.capture) return;
  break_captures(captures_beside(stream), cudaErrorStreamCaptureImplicit);
  const auto is_ordered_with = [&](const CUstream_st& other) {
    return other.device == stream.device && other.kind != stream.kind && other.kind != Kind::non_blocking &&
           stream.kind != Kind::non_blocking;
  };
  for (CUstream_st* other : streams_where(is_ordered_with))
    stream.queue.push_back({[other, position = other->end()] { other->run_until(position); }});
  stream.queue.push_back(std::move(work));
  if (settings.eager) stream.run_until(stream.end());
}

void Model::synchronise(CUstream_st& stream) {
  if (stream.capture) break_captures({&stream}, cudaErrorStreamCaptureUnsupported);
  enqueue(stream, {[] {}});
  stream.run_until(stream.end());
}

void Model::synchronise_device() {
  const int device = current_device();
  // No mode excuses this call.
  break_captures(streams_where([&](const CUstream_st& stream) { return stream.device == device && stream.capture; }),
                 cudaErrorStreamCaptureUnsupported);
  for (CUstream_st& stream : streams_) {
    if (stream.device == device) stream.run_until(stream.end());
  }
}

bool Model::honours(const std::string& wait) {
  report.waits.insert(wait);
  return wait != settings.ignored_wait;
}

void Model::make_unsafe_call() {
  const cudaStreamCaptureMode mode = thread().capture_mode;
  const auto forbids = [&](const CUstream_st& stream) {
    if (!stream.capture || mode == cudaStreamCaptureModeRelaxed) return false;
    if (stream.capture->thread == std::this_thread::get_id())
      return stream.capture->mode != cudaStreamCaptureModeRelaxed;
    return mode == cudaStreamCaptureModeGlobal && stream.capture->mode == cudaStreamCaptureModeGlobal;
  };
  break_captures(streams_where(forbids), cudaErrorStreamCaptureUnsupported);
}

std::vector<CUstream_st*> Model::captures_beside(const CUstream_st& stream) {
  return streams_where([&](const CUstream_st& other) {
    return stream.kind == Kind::legacy && other.kind == Kind::blocking && other.device == stream.device &&
           other.capture;
  });
}

void Model::break_captures(const std::vector<CUstream_st*>& streams, cudaError_t error) {
  for (CUstream_st* stream : streams) {
    if (stream->capture) stream->capture->broken = true;
  }
  if (!streams.empty()) throw Refusal{error};
}

void* Model::allocate(std::size_t size, std::optional<int> device) {
  Buffer buffer{static_cast<Index>(size)};
  std::memset(buffer.data(), 0, size);
  void* memory = buffer.data();
  allocations_[memory] = {std::move(buffer), device};
  ++report.live_objects;
  return memory;
}

/// CUDA may wait for queued work here, but does not promise to.
void Model::free_memory(void* memory) {
  const Allocation& allocation = allocations_.at(memory);
  const auto is_freed = [&](const void* used) { return allocation.holds(used); };
  for (CUstream_st& stream : streams_) {
    for (CUstream_st::Work& work : stream.queue) {
      if (std::none_of(work.memory.begin(), work.memory.end(), is_freed)) continue;
      ++report.violations;
      work.run = [] {};
    }
  }
  allocations_.erase(memory);
}

bool Model::is_pinned(const void* address) const {
  return std::any_of(allocations_.begin(), allocations_.end(),
                     [&](const auto& entry) { return !entry.second.device && entry.second.holds(address); });
}

bool Model::is_on(int device, const void* address) const {
  return std::any_of(allocations_.begin(), allocations_.end(),
                     [&](const auto& entry) { return entry.second.device == device && entry.second.holds(address); });
}

}  // namespace gridstream::test::stand_in
