#include <array>
#include <set>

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

/// Of the first field.
std::vector<float> cells_in_c_batch(const gridstream_batch* batch) {
  gridstream_tensor tensor{};
  EXPECT_EQ(gridstream_batch_field(batch, nullptr, &tensor), GRIDSTREAM_OK);
  const auto* cells = static_cast<const float*>(tensor.data);
  return {cells, cells + tensor.size_bytes / 4};
}

TEST_F(CInterface, TellsFlipsAndPutsTheCellsBack) {
  write("a.nc", {.times = ramp(16)});
  gridstream_dataset* data = nullptr;
  gridstream_stream* stream = nullptr;
  ASSERT_EQ(gridstream_open_text("device = 'cpu'\nbatch = 1\nfield.data.files = 'a.nc'\nsplit.train.augment.flip = 'x'",
                                 &data),
            GRIDSTREAM_OK);
  ASSERT_EQ(gridstream_stream_open(data, nullptr, 0, 1, nullptr, &stream), GRIDSTREAM_OK);
  gridstream_dataset* other = nullptr;
  ASSERT_EQ(gridstream_open_text("device = 'cpu'\nfield.data.files = 'a.nc'", &other), GRIDSTREAM_OK);
  const Numbers stored = values_of(reader("a.nc"));
  std::set<int> flips;
  for (gridstream_batch* batch = nullptr; gridstream_stream_next(stream, &batch) == GRIDSTREAM_OK;) {
    gridstream_sample sample{};
    gridstream_augmentation drawn{};
    ASSERT_EQ(gridstream_batch_sample(batch, 0, &sample), GRIDSTREAM_OK);
    ASSERT_EQ(gridstream_batch_augmentation(batch, 0, &drawn), GRIDSTREAM_OK);
    flips.insert(drawn.flip);
    const Numbers map(stored.begin() + 12 * sample.step, stored.begin() + 12 * (sample.step + 1));
    std::vector<float> cells = cells_in_c_batch(batch);
    EXPECT_EQ(drawn.turns, 0);
    EXPECT_EQ(cells[0], map[drawn.flip == 1 ? 3 : 0]);
    ASSERT_EQ(gridstream_put_back(data, batch, nullptr, cells.data(), cells.size()), GRIDSTREAM_OK);
    EXPECT_EQ(Numbers(cells.begin(), cells.end()), map);
    EXPECT_EQ(gridstream_put_back(other, batch, nullptr, cells.data(), cells.size()), GRIDSTREAM_MISUSE);
    gridstream_batch_release(batch);
  }
  EXPECT_EQ(flips, (std::set{0, 1}));
  gridstream_close(other);
  gridstream_stream_close(stream);
  gridstream_close(data);
}

TEST_F(CInterface, AFrozenJobGivesTheNewestInputsAndInvertsAnOutput) {
  write("train.nc", {.times = ramp(4)});
  gridstream_dataset* data = nullptr;
  ASSERT_EQ(gridstream_open_text(R"(device = "cpu"
field.now = { files = "train.nc", transform = [{ scale = 2 }] }
field.next = { files = "train.nc", times = [1], transform = [{ normalise = { mean = 3, std = 2 } }] })",
                                 &data),
            GRIDSTREAM_OK);
  ASSERT_EQ(gridstream_freeze(data, "trained.nc"), GRIDSTREAM_OK);
  gridstream_close(data);
  std::filesystem::remove("train.nc");

  write("yesterday.nc", {.times = {99}});
  write("today.nc", {.times = {100}});
  const std::array fields{"now", "now"};
  const std::array files{"yesterday.nc", "today.nc"};
  ASSERT_EQ(gridstream_open_frozen("trained.nc", fields.data(), files.data(), 2, &data), GRIDSTREAM_OK);
  gridstream_key key{};
  EXPECT_EQ(gridstream_find_key(data, nullptr, "1999-01-01", kNaN, kNaN, &key), GRIDSTREAM_NOT_FOUND);
  ASSERT_EQ(gridstream_find_key(data, nullptr, "last", kNaN, kNaN, &key), GRIDSTREAM_OK);
  EXPECT_EQ(key.step, 1);
  gridstream_batch* batch = nullptr;
  ASSERT_EQ(gridstream_batch_of_keys(data, nullptr, &key, 1, &batch), GRIDSTREAM_OK);
  std::vector<float> cells(12);
  gridstream_tensor tensor{};
  ASSERT_EQ(gridstream_batch_field(batch, "now", &tensor), GRIDSTREAM_OK);
  ASSERT_EQ(gridstream_batch_copy(batch, tensor.data, cells.data(), 48), GRIDSTREAM_OK);
  EXPECT_EQ(cells[0], 2 * code(100, 50, 10));
  cells.assign(12, 1);
  ASSERT_EQ(gridstream_invert(data, batch, "next", cells.data(), cells.size()), GRIDSTREAM_OK);
  EXPECT_EQ(cells, std::vector<float>(12, 5));
  gridstream_batch_release(batch);
  gridstream_close(data);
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
