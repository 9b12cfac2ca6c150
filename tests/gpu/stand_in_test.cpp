// The real CUDA back end and ring, on a runtime that can be made lazy, forgetful or faulty.

#include "tests/gpu/stand_in.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "gpu/cuda/context.hpp"
#include "gpu/cuda/launch.hpp"
#include "gpu/cuda/runtime.hpp"
#include "gpu/device.hpp"
#include "tests/gpu/consumer.hpp"

namespace gridstream::test {
namespace {

class BackEnd : public Test {
 protected:
  ~BackEnd() override { stand_in::reset(); }

  static void expect_clean() {
    EXPECT_EQ(stand_in::report().live_objects, 0);
    EXPECT_EQ(stand_in::report().violations, 0);
  }
};

TEST_F(BackEnd, EveryWaitIsNeeded) {
  const Job job = small_gpu_job(24);
  const std::string expected = cells_on_cpu(job);
  const auto is_right = [&](const std::string& ignored) {
    bool right = true;
    for (const Consumer consumer : {Consumer::prompt, Consumer::slow}) {
      stand_in::reset({.ignored_wait = ignored});
      right &= cells_seen_by(consumer, job) == expected && stand_in::report().violations == 0;
    }
    return right;
  };
  ASSERT_TRUE(is_right(""));
  expect_clean();
  // Stream 1 is the consumer's, 2 copies, and 3 runs kernels. The host waits for the consumer only as it frees memory.
  const std::set<std::string> waits = stand_in::report().waits;
  EXPECT_EQ(waits, (std::set<std::string>{"the host waits for stream 2", "stream 2 waits for stream 3",
                                          "stream 3 waits for stream 2", "stream 3 waits for stream 1",
                                          "stream 1 waits for stream 3", "the host waits for stream 1"}));
  for (const std::string& wait : waits) EXPECT_FALSE(is_right(wait)) << "nothing went wrong without: " << wait;
}

TEST_F(BackEnd, WaitingBehindQueuedWorkOnTheGpuIsNotWaitingForData) {
  for (const bool gpu_keeps_up : {true, false}) {
    stand_in::reset({.eager = gpu_keeps_up});
    // The test holds one of two slots, so batches are begun one at a time. With more slots, a later batch that is begun
    // first would complete the copy that an earlier one has yet to wait for.
    Job job = small_gpu_job(40);
    job.memory.slots = 2;
    Stream stream = Dataset{job}.stream();
    const Index half = stream.batches_per_epoch() / 2;
    ASSERT_GE(half, 4);  // Twice round the ring.
    std::optional<Batch> held;
    for (Index i = 0; i < half; ++i) held = stream.next();
    const double before = stream.metrics().wait_seconds;
    while (held) held = stream.next();
    EXPECT_EQ(stream.metrics().wait_seconds > before, gpu_keeps_up);
  }
}

TEST_F(BackEnd, AConsumerThatCannotNameItsStreamNeedsBothOfTheHostsWaits) {
  const Job job = small_gpu_job(24);
  for (const std::string ignored : {"", "the host waits for stream 4", "the host waits for the GPU"}) {
    stand_in::reset({.ignored_wait = ignored});  // Here stream 4 runs the kernels.
    EXPECT_EQ(cells_seen_by(Consumer::any_stream, job) == cells_on_cpu(job), ignored.empty()) << ignored;
  }
}

TEST_F(BackEnd, ADroppedStreamNeedsItsWaitForQueuedWork) {
  const Job job = small_gpu_job(4);
  for (const std::string ignored : {"", "the host drains a stream"}) {
    stand_in::reset({.ignored_wait = ignored});
    {
      Stream stream = Dataset{job}.stream();
      stream.next();
      // Once the first of the four slots is filled again, there is queued work that nothing else waits for.
      while (stand_in::report().calls_of["launch"] < 5) std::this_thread::yield();
    }
    EXPECT_EQ(stand_in::report().violations == 0, ignored.empty());
  }
}

TEST_F(BackEnd, AGpuThatIsAheadIsAsRightAsOneThatLags) {
  const Job job = small_gpu_job(24);
  stand_in::reset({.eager = true});
  EXPECT_TRUE(cells_seen_by(Consumer::second_stream, job) == cells_on_cpu(job));
  expect_clean();
}

TEST_F(BackEnd, AFailureOfAnyCallEndsInAnErrorOrInRightOutputAndLeaksNothing) {
  Job job = small_gpu_job(4);
  job.memory.slots = 2;
  const std::string expected = cells_on_cpu(job);
  const std::vector<std::pair<Consumer, stand_in::Settings>> cases{
      {Consumer::slow, {}}, {Consumer::any_stream, {}}, {Consumer::slow, {.sticky = true}}};
  for (auto [consumer, settings] : cases) {
    Index errors = 0;
    do {
      SCOPED_TRACE(fmt::format("call {}", ++settings.failing_call));
      stand_in::reset(settings);
      try {
        EXPECT_TRUE(cells_seen_by(consumer, job) == expected);
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::device) << error.what();
        ++errors;
      }
      expect_clean();
    } while (stand_in::report().failed && !HasFailure());
    EXPECT_GT(errors, 100);
  }
}

TEST_F(BackEnd, ALaunchStaysWithinCudasLimitsHoweverManyPlanesThereAre) {
  const cuda::DeviceMemory memory = cuda::allocate_on_device(1, kKiB);
  FieldBuffers buffers{{.channels = 1, .staged_rows = 1, .staged_columns = 1}, memory.get(), memory.get()};
  EXPECT_EQ(launch_convert(buffers, nullptr), cudaErrorInvalidConfiguration);
  buffers.format.planes = 100'000;
  EXPECT_EQ(launch_convert(buffers, nullptr), cudaSuccess);  // Nothing waits for it, so it never runs.
}

TEST_F(BackEnd, ABatchCostsOneCopyAndOneLaunchForEachFieldAndNoAllocationOrHostWait) {
  Job job = small_gpu_job(50);
  job.fields.push_back(job.fields[0]);
  job.fields[1].name = "second";
  stand_in::reset({.eager = true});
  Stream stream = Dataset{job}.stream();
  const stand_in::Report opened = stand_in::report();
  std::optional<Batch> held;
  for (int i = 0; i < 30; ++i) held = stream.next();
  // While the program works on this batch, the next three reach the GPU with no further call from it.
  while (stand_in::report().calls_of["launch"] < Index{2} * 33) std::this_thread::yield();
  stand_in::Report now = stand_in::report();
  EXPECT_EQ(now.calls_of["launch"], 2 * 33);
  EXPECT_EQ(now.calls_of["upload"], 2 * 33);
  EXPECT_EQ(now.live_objects, opened.live_objects);
  EXPECT_EQ(now.calls_of["cudaMalloc"] + now.calls_of["cudaHostAlloc"], 2);
  EXPECT_EQ(now.calls_of["cudaEventSynchronize"] + now.calls_of["cudaStreamSynchronize"] +
                now.calls_of["cudaDeviceSynchronize"],
            0);
  EXPECT_EQ(stream.metrics().timed_batches, 29);
}

TEST_F(BackEnd, OnlyPackedAndNeededCellsCrossTheBus) {
  using Method = Subsample::Method;
  Job job = small_gpu_job(4);
  const std::vector<std::pair<Subsample, Index>> cases{
      {{}, 256}, {{Method::stride, 2}, 128}, {{Method::stride, 4}, 16}, {{Method::points, 8}, 8}};
  for (const auto& [subsample, cells] : cases) {
    job.fields[0].subsample = subsample;
    stand_in::reset();
    epoch_of(Dataset{job});
    stand_in::Report report = stand_in::report();
    EXPECT_EQ(report.copied_bytes / report.calls_of["upload"], 2 * (cells * 2 + static_cast<Index>(sizeof(Plane))));
  }
}

TEST_F(BackEnd, TheDeviceBudgetSetsTheSlots) {
  Job job = small_gpu_job(8);
  const Index all = Dataset{job}.describe().memory.device_bytes;
  job.memory.device_bytes = all - 1;
  const Dataset data{job};
  const Stream stream = data.stream();
  EXPECT_EQ(stand_in::report().device_bytes, all / 4 * 3);
  EXPECT_TRUE(refuses([&] { std::ignore = data.stream(); }, {"another stream", "memory.device"}));
  job.memory.device_bytes = 100;
  EXPECT_TRUE(refuses([&] { const Dataset tight{job}; }, {"least that works is 7KiB", "memory.device"}));
}

TEST_F(BackEnd, AJobOnOneGpuMakesNoContextOnAnother) {
  Job job = small_gpu_job(8);
  job.device = "cuda:1";
  stand_in::reset({.devices = 2});
  EXPECT_EQ(epoch_of(Dataset{job}).size(), 8U);
  EXPECT_EQ(stand_in::report().contexts, std::set{1});
  EXPECT_EQ(cuda::current_context(), nullptr);
  expect_clean();
}

TEST_F(BackEnd, TheCallersGpuAndCaptureModeAreLeftAsTheyWere) {
  Job job = small_gpu_job(8);
  job.device = "cuda:1";
  stand_in::reset({.devices = 3});
  cudaSetDevice(2);
  EXPECT_EQ(epoch_of(Dataset{job}).size(), 8U);
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, 2);
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  cudaThreadExchangeStreamCaptureMode(&mode);
  EXPECT_EQ(mode, cudaStreamCaptureModeGlobal);
  expect_clean();
}

TEST_F(BackEnd, AJobThatNamesNoGpuTakesTheOneThatTheProgramSelected) {
  Job job = small_gpu_job(2);
  stand_in::reset({.devices = 4});
  cudaSetDevice(3);
  for (const char* device : {"auto", "cuda"}) {
    job.device = device;
    EXPECT_EQ(Dataset{job}.stream().next()->fields()[0].device, 3);
  }
  EXPECT_EQ(stand_in::report().contexts, std::set{3});
}

TEST_F(BackEnd, EachFaultHasItsOwnMessage) {
  Job job = small_gpu_job(2);
  job.device = "cuda:1";
  const std::vector<std::pair<stand_in::Settings, Words>> cases{
      {{.driver_version = 0}, {"no NVIDIA driver", "device = \"cpu\""}},
      {{.driver_version = 11040}, {"too old", "CUDA 11.4"}},
      {{.devices = 0}, {"no GPU is visible"}},
      {{.devices = 1}, {"no GPU 1", "sees 1 GPU"}},
      {{.devices = 2, .failing_function = "cudaMalloc", .failure = cudaErrorMemoryAllocation},
       {"4 slots of 3.5 KiB", "1.0 KiB of 2.0 KiB are free", "memory.device"}},
      {{.devices = 2, .failing_function = "cudaHostAlloc", .failure = cudaErrorMemoryAllocation},
       {"cannot pin 6.0 KiB", "memory.slots"}},
      {{.devices = 2, .failing_function = "launch", .failure = cudaErrorNoKernelImageForDevice},
       {"CMAKE_CUDA_ARCHITECTURES"}},
  };
  for (const auto& entry : cases) {
    stand_in::reset(entry.first);
    EXPECT_TRUE(refuses([&] { epoch_of(Dataset{job}); }, entry.second));
    expect_clean();
  }
  stand_in::reset({.driver_version = 0});
  job.device = "auto";
  EXPECT_EQ(Dataset(job, hooks()).stream().next()->fields()[0].device, kCpu);
  EXPECT_TRUE(mentions(notes(), {"using the CPU", "no NVIDIA driver"}));
}

TEST_F(BackEnd, AForkedChildIsToldThatCudaIsGone) {
  ASSERT_EQ(cuda_obstacle(0), "");
  const pid_t child = ::fork();
  if (child == 0) ::_exit(mentions(cuda_obstacle(0), {"does not survive a fork", "spawn"}) ? 0 : 1);
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace gridstream::test
