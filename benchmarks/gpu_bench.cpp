// Measures the CUDA path against the GPU's own limits, in one run. Part of the GPU bundle.
//
// Usage: gridstream_gpu_bench FOLDER, where FOLDER holds files from `gridstream synth`.

#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <algorithm>

#include "core/threads/stopwatch.hpp"
#include "gpu/cuda/runtime.hpp"
#include "gpu/device.hpp"
#include "gridstream/gridstream.hpp"

namespace gridstream {
namespace {

using cuda::check;

constexpr int kSkipped = 77;
constexpr Index kBatches = 300;
constexpr Index kWarmUp = 40;

/// The median time of one copy, from events.
double copy_seconds(std::byte* to, const std::byte* from, Index bytes, cudaMemcpyKind kind) {
  const cuda::Stream stream = cuda::make_stream();
  const cuda::Event start = cuda::make_event(cuda::Timing::on);
  const cuda::Event end = cuda::make_event(cuda::Timing::on);
  std::vector<double> times;
  for (int i = 0; i < 31; ++i) {
    check(cudaEventRecord(start.get(), stream.get()), "record an event");
    check(cudaMemcpyAsync(to, from, bytes, kind, stream.get()), "copy");
    check(cudaEventRecord(end.get(), stream.get()), "record an event");
    check(cudaEventSynchronize(end.get()), "wait for a copy");
    times.push_back(cuda::seconds_between(start, end));
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

void report(std::string_view what, double percent, double goal, bool at_least) {
  const bool met = at_least ? percent >= goal : percent < goal;
  fmt::print("{:<62} {:6.1f}%   goal {} {}%: {}\n", what, percent, at_least ? "at least" : "under", goal,
             met ? "met" : "MISSED");
}

void measure_rates(Stream& stream) {
  Metrics before;
  Index output_bytes = 0;
  for (Index done = 0; done < kBatches;) {
    for (const Batch& batch : stream.epoch(stream.current_epoch())) {
      output_bytes = batch.fields()[0].size_bytes();
      if (++done == kWarmUp) before = stream.metrics();
    }
  }
  const Metrics after = stream.metrics();
  const Index timed = after.timed_batches - before.timed_batches;
  if (timed == 0) throw Error{ErrorCode::device, "no batch was timed; check that nothing else is using the GPU"};
  const Index staged_bytes = (after.copied_bytes - before.copied_bytes) / timed;
  const double copy = (after.copy_seconds - before.copy_seconds) / static_cast<double>(timed);
  const double kernel = (after.kernel_seconds - before.kernel_seconds) / static_cast<double>(timed);

  // A copy of this size reads and writes as many bytes as the kernel does.
  const Index moved = (staged_bytes + output_bytes) / 2;
  const auto pinned = cuda::allocate_pinned(1, staged_bytes);
  const auto memory = cuda::allocate_on_device(2, std::max(moved, staged_bytes));
  const double plain_copy = copy_seconds(memory.get(), pinned.get(), staged_bytes, cudaMemcpyHostToDevice);
  const double device_copy = copy_seconds(memory.get(), memory.get() + moved, moved, cudaMemcpyDeviceToDevice);
  report(fmt::format("copy, {:.1f} GB/s, against a plain pinned cudaMemcpyAsync",
                     static_cast<double>(staged_bytes) / copy * 1e-9),
         100 * plain_copy / copy, 90, true);
  report(fmt::format("kernel, {:.0f} GB/s, against a device-to-device copy",
                     static_cast<double>(2 * moved) / kernel * 1e-9),
         100 * device_copy / kernel, 80, true);
}

/// Plays steps on the consumer's stream, each three times as long as the loader needs for a batch, and takes the
/// time between the end of one and the start of the next from events.
void measure_stall(Stream& stream, cudaStream_t consumer) {
  constexpr Index kScratchBytes = 256 * kMiB;
  constexpr Index kSteps = 60;
  const auto next = [&] {
    auto batch = stream.next();
    if (!batch) stream.epoch(stream.current_epoch());
    return batch ? *batch : stream.next().value();
  };
  const Stopwatch loading;
  for (Index i = 0; i < kSteps; ++i) next();
  const double step_seconds = std::max(3 * loading.seconds() / kSteps, 0.02);
  const auto scratch = cuda::allocate_on_device(2, kScratchBytes);
  const double each =
      copy_seconds(scratch.get(), scratch.get() + kScratchBytes, kScratchBytes, cudaMemcpyDeviceToDevice);

  std::vector<cuda::Event> marks;
  for (Index i = 0; i < 2 * kSteps; ++i) marks.push_back(cuda::make_event(cuda::Timing::on));
  for (Index step = 0; step < kSteps; ++step) {
    const Batch batch = next();
    check(cudaEventRecord(marks[2 * step].get(), consumer), "record an event");
    for (Index i = 0; static_cast<double>(i) * each < step_seconds; ++i) {
      check(cudaMemcpyAsync(scratch.get(), scratch.get() + kScratchBytes, kScratchBytes, cudaMemcpyDeviceToDevice,
                            consumer),
            "copy");
    }
    check(cudaEventRecord(marks[2 * step + 1].get(), consumer), "record an event");
  }
  check(cudaStreamSynchronize(consumer), "wait for the steps");
  double idle = 0;
  for (Index step = 1; step < kSteps; ++step) idle += cuda::seconds_between(marks[2 * step - 1], marks[2 * step]);
  report(fmt::format("the consumer's stall, with steps of {:.0f} ms", step_seconds * 1e3),
         100 * idle / cuda::seconds_between(marks.front(), marks.back()), 1, false);
}

int run(const std::string& folder) {
  if (const std::string obstacle = cuda_obstacle(0); !obstacle.empty()) {
    fmt::print("SKIPPED: {}\n", obstacle);
    return kSkipped;
  }
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0), "ask for the GPU's name");
  fmt::print("{} on {}: batches of 64 x 2 steps x 128 x 128, normalised float32\n", folder,
             static_cast<const char*>(properties.name));
  Job job{.batch = 64, .device = "cuda"};
  job.memory.host_bytes = 4 * kGiB;
  job.fields.push_back({.files = {folder}, .times = {Index{0}, Index{1}}, .transform = {Normalise{}}});
  const Dataset data{job};
  const cuda::Stream consumer = cuda::make_stream();
  Stream stream = data.stream({}, {.cuda_stream = consumer.get()});
  measure_rates(stream);
  measure_stall(stream, consumer.get());
  return 0;
}

}  // namespace
}  // namespace gridstream

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::invalid_argument{"name one folder of files from gridstream synth"};
    return gridstream::run(argv[1]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gridstream_gpu_bench: %s\n", error.what());
    return 1;
  }
}
