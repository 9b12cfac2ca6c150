#include "tests/gpu/consumer.hpp"

#include <thread>

#include "gpu/cuda/runtime.hpp"

namespace gridstream::test {

Job small_gpu_job(Index batches) {
  write("a.nc", {.times = ramp(batches),
                 .lat = ramp(20),
                 .lon = ramp(24),
                 .type = NC_SHORT,
                 .format = 0,
                 .value = [](double t, double y, double x) { return t * 500 + y * 24 + x; },
                 .more = [](NcFile& file) { file.attr("scale_factor", NC_DOUBLE, {0.1}); }});
  return parse_job(
      "batch = 2\npatch = 16\nthreads = 2\ndevice = 'cuda'\n[field.data]\nfiles = 'a.nc'\n[split.train]\nper_step = 2");
}

std::string cells_on_cpu(Job job) {
  job.device = "cpu";
  std::string cells;
  for (const Copy& batch : epoch_of(Dataset{job})) cells += batch.fields[0].bytes;
  return cells;
}

std::string cells_seen_by(Consumer consumer, const Job& job) {
  using cuda::check;
  constexpr Index kRoom = 256 * kKiB;
  const cuda::DeviceMemory seen = cuda::allocate_on_device(1, kRoom);
  const cuda::Stream first = cuda::make_stream();
  const bool uses_second = consumer == Consumer::second_stream || consumer == Consumer::any_stream;
  const cuda::Stream second = uses_second ? cuda::make_stream() : nullptr;
  cudaStream_t reading = second ? second.get() : first.get();
  if (consumer == Consumer::per_thread) reading = cudaStreamPerThread;
  Index size = 0;
  const auto delay = [](void* /*unused*/) { std::this_thread::sleep_for(std::chrono::milliseconds{3}); };
  try {
    // The slow consumer's last batch outlives its stream. So no batch of the next epoch can take that slot in time to
    // wait for the reads, and freeing the slot must.
    std::optional<Batch> last;
    Stream stream = Dataset{job}.stream("train", {.cuda_stream = first.get()});
    Index left = stream.batches_per_epoch();
    while (std::optional<Batch> batch = stream.next()) {
      const Tensor& tensor = batch->fields()[0];
      if (consumer == Consumer::any_stream) {
        batch->use_on_any_stream();
      } else {
        batch->use_on(reading);
      }
      if (consumer != Consumer::prompt) check(cudaLaunchHostFunc(reading, delay, nullptr), "queue a delay");
      check(cudaMemcpyAsync(seen.get() + size, tensor.data, tensor.size_bytes(), cudaMemcpyDeviceToDevice, reading),
            "queue a read");
      // Only a read that runs at once shows whether the batch was ready for it.
      const bool is_prompt = consumer == Consumer::prompt || (consumer == Consumer::any_stream && size == 0);
      if (is_prompt) check(cudaStreamSynchronize(reading), "wait for a read");
      size += tensor.size_bytes();
      if (consumer == Consumer::per_thread) std::thread{[&] { batch.reset(); }}.join();
      if (--left == 0 && consumer == Consumer::slow) last = std::move(batch);
    }
  } catch (const Error&) {
    static_cast<void>(cudaStreamSynchronize(reading));
    throw;
  }
  check(cudaStreamSynchronize(reading), "wait for the reads");
  std::string cells(size, '\0');
  check(cudaMemcpy(cells.data(), seen.get(), size, cudaMemcpyDeviceToHost), "fetch the reads");
  return cells;
}

}  // namespace gridstream::test
