// Runs on the stand-in runtime, and on a real GPU where there is one.

#include "gpu/device.hpp"

#include "gpu/cuda/runtime.hpp"
#include "tests/gpu/consumer.hpp"
#include "tests/support/random_job.hpp"

namespace gridstream::test {
namespace {

class Cuda : public Test {
 protected:
  void SetUp() override {
    if (const std::string obstacle = cuda_obstacle(0); !obstacle.empty()) GTEST_SKIP() << obstacle;
  }
};

// The GPU bundle runs this one to learn whether compute-sanitizer works on a machine at all.
TEST_F(Cuda, TheRuntimeAloneCopiesToTheGpuAndBack) {
  const std::string sent = "cells";
  std::string back(sent.size(), '\0');
  const cuda::DeviceMemory memory = cuda::allocate_on_device(1, std::ssize(sent));
  cuda::check(cudaMemcpy(memory.get(), sent.data(), sent.size(), cudaMemcpyHostToDevice), "send");
  cuda::check(cudaMemcpy(back.data(), memory.get(), back.size(), cudaMemcpyDeviceToHost), "fetch");
  EXPECT_EQ(back, sent);
}

TEST_F(Cuda, RandomJobsGiveTheBitsOfTheCpu) {
  for_seeds(50, [&](Dice& dice) {
    Job job = random_job(dice);
    const std::string expected = bytes_of(epoch_of(Dataset{job, hooks()}));
    job.device = "cuda";
    EXPECT_TRUE(bytes_of(epoch_of(Dataset{job, hooks()})) == expected);
  });
}

TEST_F(Cuda, DerivedAndAugmentedSamplesGiveTheBitsOfTheCpu) {
  Simple file{.times = ramp(4), .lat = ramp(20, 50, -1), .lon = ramp(24), .name = "u"};
  write("u.nc", file);
  file.name = "v";
  file.type = NC_DOUBLE;
  write("v.nc", file);
  const Field wind{.files = {"u.nc", "v.nc"},
                   .vars = {{"u"}, {"speed"}, {"v"}},
                   .derived = {{"speed", "log1p(hypot(u, v))"}},
                   .transform = {Normalise{}}};
  Job job{.batch = 4, .device = "cpu", .fields = {wind, wind, wind, wind}, .splits = {{.per_step = 8}}};
  job.patch.size = {12, 12};
  job.splits[0].augment = Augment{.flip = Augment::Flip::both, .rotate = true};
  job.splits[0].augment->vectors.emplace().push_back({"u", "v"});
  for (Index field = 0; field < 4; ++field) job.fields[field].name += std::to_string(field);
  job.fields[1].subsample = {Subsample::Method::stride, 2};
  job.fields[2].subsample = {Subsample::Method::points, 9};
  job.fields[3].grid = GridUse::bilinear;
  const std::string expected = bytes_of(epoch_of(Dataset{job, hooks()}));
  job.device = "cuda";
  EXPECT_TRUE(bytes_of(epoch_of(Dataset{job, hooks()})) == expected);
}

TEST_F(Cuda, LargePlanesGiveTheBitsOfTheCpu) {
  write("a.nc", {.times = {0}, .lat = ramp(1100, 0, 0.01), .lon = ramp(1101, 0, 0.01), .format = 0});
  for (const char* keys : {"patch = 'full'", "patch = [1099, 1101]"}) {
    const std::string job = fmt::format(
        "{}\n[field.data]\nfiles = 'a.nc'\ntransform = ['log1p', 'normalise']\n[split.train]\nper_step = 1", keys);
    EXPECT_TRUE(bytes_of(epoch_of(open("device = 'cuda'\n" + job))) == bytes_of(epoch_of(open(job))));
  }
}

TEST_F(Cuda, AConsumerOnItsOwnStreamsSeesEveryBatchIntactAtAnyPace) {
  const Job job = small_gpu_job(40);
  for (const Consumer consumer :
       {Consumer::slow, Consumer::second_stream, Consumer::any_stream, Consumer::per_thread, Consumer::prompt}) {
    EXPECT_TRUE(cells_seen_by(consumer, job) == cells_on_cpu(job)) << static_cast<int>(consumer);
  }
}

TEST_F(Cuda, ACopyToTheHostSeesWhatTheProgramWroteToTheBatch) {
  const cuda::Stream own = cuda::make_stream();
  Stream stream = Dataset{small_gpu_job(4)}.stream("train", {.cuda_stream = own.get()});
  const std::optional<Batch> batch = stream.next();
  const Tensor& tensor = batch->fields()[0];
  const Index half = tensor.size_bytes() / 2;
  auto* const first = static_cast<std::byte*>(tensor.data);
  cuda::check(cudaMemcpyAsync(first, first + half, half, cudaMemcpyDeviceToDevice, own.get()), "write");
  const std::string cells = Copy{*batch}.fields[0].bytes;
  EXPECT_TRUE(cells.substr(0, half) == cells.substr(half));
}

TEST_F(Cuda, AHeldBatchOutlivesItsDataset) {
  const Job job = small_gpu_job(20);
  std::optional<Batch> held;
  {
    Stream stream = Dataset{job}.stream();
    held = stream.next();
    take(stream);
  }
  EXPECT_EQ(held->fields()[0].device, 0);
  EXPECT_TRUE(cells_on_cpu(job).starts_with(Copy{*held}.fields[0].bytes));
}

}  // namespace
}  // namespace gridstream::test
