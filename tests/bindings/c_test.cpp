#include "gridstream/gridstream.h"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using CInterface = Test;

TEST_F(CInterface, GivesTheBatchesOfTheLibraryAndHandlesCloseInAnyOrder) {
  write("a.nc", {.times = ramp(6)});
  const std::string job = "device = 'cpu'\nbatch = 2\n[field.data]\nfiles = 'a.nc'\ntransform = [{ scale = 2 }]";
  const std::vector<Copy> expected = epoch_of(open(job), 3);
  gridstream_dataset* data = nullptr;
  gridstream_stream* stream = nullptr;
  gridstream_batch* batch = nullptr;
  ASSERT_EQ(gridstream_open_text(job.c_str(), &data), GRIDSTREAM_OK);
  ASSERT_EQ(gridstream_stream_open(data, nullptr, 0, 1, nullptr, &stream), GRIDSTREAM_OK);
  ASSERT_EQ(gridstream_stream_set_epoch(stream, 3), GRIDSTREAM_OK);

  std::size_t size = 0;
  std::array<char, 4096> state{};
  EXPECT_EQ(gridstream_stream_state(stream, state.data(), 10, &size), GRIDSTREAM_MISUSE);
  ASSERT_EQ(gridstream_stream_state(stream, state.data(), size, &size), GRIDSTREAM_OK);
  Index count = 0;
  for (; gridstream_stream_next(stream, &batch) == GRIDSTREAM_OK; ++count) gridstream_batch_release(batch);
  EXPECT_EQ(count, 3);
  EXPECT_EQ(gridstream_stream_next(stream, &batch), GRIDSTREAM_END);
  ASSERT_EQ(gridstream_stream_restore(stream, state.data()), GRIDSTREAM_OK);
  ASSERT_EQ(gridstream_stream_next(stream, &batch), GRIDSTREAM_OK);
  gridstream_stream_close(stream);

  gridstream_tensor tensor;
  ASSERT_EQ(gridstream_batch_field(batch, "data", &tensor), GRIDSTREAM_OK);
  std::vector<float> own(tensor.size_bytes / 4);
  ASSERT_EQ(gridstream_batch_copy(batch, tensor.data, own.data(), tensor.size_bytes), GRIDSTREAM_OK);
  ASSERT_EQ(gridstream_invert(data, batch, nullptr, own.data(), own.size()), GRIDSTREAM_OK);
  gridstream_statistics statistics;
  EXPECT_EQ(gridstream_channel_statistics(data, nullptr, 1, &statistics), GRIDSTREAM_MISUSE);
  ASSERT_EQ(gridstream_channel_statistics(data, nullptr, 0, &statistics), GRIDSTREAM_OK);
  EXPECT_EQ(statistics.count, 72);
  gridstream_close(data);

  gridstream_sample sample;
  ASSERT_EQ(gridstream_batch_sample(batch, 1, &sample), GRIDSTREAM_OK);
  EXPECT_EQ(sample.step, expected[0].samples[1].key.step);
  EXPECT_EQ(std::string(static_cast<const char*>(tensor.data), tensor.size_bytes), expected[0].fields[0].bytes);
  EXPECT_EQ(own[5], expected[0].fields[0].values[5] / 2);
  gridstream_batch_release(batch);
}

TEST_F(CInterface, FailuresAreAStatusAndAMessage) {
  gridstream_dataset* data = nullptr;
  EXPECT_EQ(gridstream_open("absent.toml", &data), GRIDSTREAM_NOT_FOUND);
  EXPECT_TRUE(mentions(gridstream_last_error(), {"absent.toml"}));
  EXPECT_EQ(gridstream_open_text("bacth = 2", &data), GRIDSTREAM_INVALID_JOB);
  gridstream_stream* stream = nullptr;
  EXPECT_EQ(gridstream_stream_open(data, nullptr, 0, 1, nullptr, &stream), GRIDSTREAM_MISUSE);
  EXPECT_EQ(stream, nullptr);
}

}  // namespace
}  // namespace gridstream::test
