// What users stored with a release gives the same bytes in every later one. See tests/data/release_1.

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

template <class Item>
std::string raw_bytes(std::span<const Item> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

std::string raw_bytes(const std::vector<Copy>& batches) {
  std::string bytes;
  for (const Copy& batch : batches) {
    for (const Sample& sample : batch.samples) {
      bytes += raw_bytes<Key>({&sample.key, 1}) + raw_bytes<double>({&sample.probability, 1});
    }
    for (const Copy::Field& field : batch.fields) {
      bytes += field.bytes + field.mask;
      bytes += raw_bytes<Time>(field.times) + raw_bytes<double>(field.y) + raw_bytes<double>(field.x);
    }
  }
  return bytes;
}

class ReleasedFiles : public Test {
 protected:
  ReleasedFiles() {
    std::filesystem::copy(GRIDSTREAM_TEST_DATA "/release_1", ".", std::filesystem::copy_options::recursive);
    // With the dates that a copy would keep, and git does not. Saved statistics are judged by them.
    constexpr std::time_t kDateOfData = 1'600'000'000;
    set_date("series.nc", kDateOfData);
    for (const auto& saved : std::filesystem::directory_iterator{"statistics"}) set_date(saved, kDateOfData + 60);
  }

  static void set_date(const std::filesystem::path& path, std::time_t date) {
    const std::array<timespec, 2> times{{{date, 0}, {date, 0}}};
    ::utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
  }

  bool resumes_with_the_released_bytes(const Job& job, const std::string& state_file) {
    Stream stream = Dataset{job, hooks()}.stream("train", {1, 2});
    stream.restore(read_text(state_file));
    return raw_bytes(take(stream, 5)) == read_text("batches.bin");
  }
};

TEST_F(ReleasedFiles, AStateGoesOnWithTheSameBytesFromItsSavedStatistics) {
  EXPECT_TRUE(resumes_with_the_released_bytes(load_job("job.toml"), "state.json"));
}

TEST_F(ReleasedFiles, StatisticsThatAreComputedAgainGiveTheSameBytes) {
  std::filesystem::remove_all("statistics");
  EXPECT_TRUE(resumes_with_the_released_bytes(load_job("job.toml"), "state.json"));
}

TEST_F(ReleasedFiles, SavedStatisticsAreUsedAsTheyAre) {
  const std::string path = "statistics/statistics-03cb289a9e6513a8.json";
  std::string saved = read_text(path);
  const std::size_t count = saved.find("\"count\": ");
  saved.replace(count, saved.find(',', count) - count, "\"count\": 77");
  write_text(path, saved);
  EXPECT_EQ((Dataset{load_job("job.toml"), hooks()}.statistics("inputs")[0].count), 77);
}

TEST_F(ReleasedFiles, NoPassIsMadeAgain) {
  const auto files = [] { return std::distance(std::filesystem::recursive_directory_iterator{"statistics"}, {}); };
  const auto before = files();
  EXPECT_TRUE(resumes_with_the_released_bytes(load_job("job.toml"), "state.json"));
  EXPECT_EQ(files(), before);
}

TEST_F(ReleasedFiles, UnderAutoAStateKeepsItsPlanAndOrder) {
  Job job = load_job("job.toml");
  job.splits[0].shuffle = {};
  EXPECT_TRUE(resumes_with_the_released_bytes(job, "state.json"));
}

TEST_F(ReleasedFiles, ACacheGivesTheSameBytes) {
  Job job = load_job("job.toml");
  for (Field& field : job.fields) field.files = {"cache.zarr"};
  EXPECT_TRUE(resumes_with_the_released_bytes(job, "state_on_cache.json"));
}

}  // namespace
}  // namespace gridstream::test
