// Loading while the program captures a CUDA graph. Runs on the stand-in runtime, and on a real GPU where there is one.

#include <thread>

#include "gpu/cuda/runtime.hpp"
#include "gpu/device.hpp"
#include "tests/gpu/consumer.hpp"

namespace gridstream::test {
namespace {

/// In global mode, as PyTorch captures by default.
class GraphCapture {
 public:
  explicit GraphCapture(cudaStream_t stream) : stream_(stream) {
    cuda::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "begin a capture");
  }

  [[nodiscard]] bool ends_unbroken() const {
    cudaGraph_t graph = nullptr;
    return cudaStreamEndCapture(stream_, &graph) == cudaSuccess && cudaGraphDestroy(graph) == cudaSuccess;
  }

 private:
  cudaStream_t stream_;
};

class Graphs : public Test {
 protected:
  void SetUp() override {
    if (const std::string obstacle = cuda_obstacle(0); !obstacle.empty()) GTEST_SKIP() << obstacle;
  }
};

TEST_F(Graphs, LoadingOnOtherThreadsBreaksNoCapture) {
  const Job job = small_gpu_job(12);
  // A blocking stream is ordered with the legacy one, on which the batches are lent.
  for (const unsigned flags : {cudaStreamNonBlocking, cudaStreamDefault}) {
    cudaStream_t handle = nullptr;
    cuda::check(cudaStreamCreateWithFlags(&handle, flags), "create a stream");
    const cuda::Stream captured{handle};
    Stream stream = Dataset{job}.stream();
    std::vector<Copy> seen;
    const GraphCapture capture{handle};
    std::thread{[&] { EXPECT_NO_THROW(seen = take(stream, 3)); }}.join();
    EXPECT_TRUE(capture.ends_unbroken()) << flags;
    for (Copy& batch : take(stream)) seen.push_back(std::move(batch));
    std::string cells;
    for (const Copy& batch : seen) cells += batch.fields[0].bytes;
    EXPECT_TRUE(cells == cells_on_cpu(job));
  }
}

TEST_F(Graphs, ABatchDroppedDuringACaptureOfItsStreamKeepsItsSlotUntilThatIsOver) {
  const Job job = small_gpu_job(12);
  const cuda::Stream own = cuda::make_stream();
  Stream stream = Dataset{job}.stream("train", {.cuda_stream = own.get()});
  std::optional<Batch> batch = stream.next();
  const Tensor tensor = batch->fields()[0];
  std::string cells(tensor.size_bytes(), '\0');
  const cuda::DeviceMemory seen = cuda::allocate_on_device(1, tensor.size_bytes());
  cuda::check(cudaMemcpyAsync(seen.get(), tensor.data, cells.size(), cudaMemcpyDeviceToDevice, own.get()), "read");

  const GraphCapture capture{own.get()};
  batch.reset();
  EXPECT_TRUE(capture.ends_unbroken());

  // The slot is free again: all four can be held.
  std::vector<std::optional<Batch>> held(4);
  for (std::optional<Batch>& one : held) one = stream.next();
  cuda::check(cudaStreamSynchronize(own.get()), "wait for the read");
  cuda::check(cudaMemcpy(cells.data(), seen.get(), cells.size(), cudaMemcpyDeviceToHost), "fetch the read");
  EXPECT_TRUE(cells_on_cpu(job).starts_with(cells));
}

TEST_F(Graphs, ABatchIsKeptOutOfACapture) {
  const cuda::Stream own = cuda::make_stream();
  Stream stream = Dataset{small_gpu_job(4)}.stream();
  const std::optional<Batch> batch = stream.next();
  const GraphCapture capture{own.get()};
  EXPECT_TRUE(refuses([&] { batch->use_on(own.get()); }, {"being captured", "copy them into the graph's input"}));
  EXPECT_TRUE(capture.ends_unbroken());
}

}  // namespace
}  // namespace gridstream::test
