#include <cmath>
#include <thread>

#include "core/file.hpp"
#include "core/json.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

namespace fs = std::filesystem;

class Statistics : public Test {
 protected:
  static constexpr const char* kJob = "statistics = { folder = 'kept' }\n[field.data]\nfiles = '*.nc'\n";

  Numbers numbers(const std::string& job) {
    const ChannelStatistics c = open(job).statistics()[0];
    return {static_cast<double>(c.count), c.mean, c.std, c.min, c.max};
  }

  static std::string saved(const std::string& extension) {
    for (const auto& entry : fs::directory_iterator{"kept"}) {
      if (entry.path().extension() == extension) return entry.path();
    }
    return {};
  }
};

TEST_F(Statistics, TheyCoverTheValidCellsOfTheTrainingSplitAfterEarlierTransforms) {
  write("a.nc", {.times = ramp(2), .lat = {0, 60}, .lon = {0, 1}, .value = [](double t, double y, double x) {
                   return t == 1 ? 1e9 : (x == 0 ? y + 10 : kNaN);
                 }});
  const std::string job = "[split.val]\n[split.train]\ntime = ['', '2020-01-01T01']\n[field.data]\nfiles = 'a.nc'\n";
  EXPECT_TRUE(close(numbers(job), {2, 40, 30, 10, 70}));
  EXPECT_TRUE(close(numbers(job + "transform = [{ scale = 2 }, 'normalise', { fill = 0 }]"), {2, 80, 60, 20, 140}));
  EXPECT_TRUE(close(numbers(job + "[statistics]\nweight = 'area'"), {2, 30, std::sqrt(800), 10, 70}, 1e-12));
}

TEST_F(Statistics, TheyAreStableAndTheSameForAnyThreadsAndBudget) {
  write("a.nc", {.times = ramp(40),
                 .lat = ramp(180, -90),
                 .lon = ramp(360),
                 .storage = {{3, 50, 70}},
                 .value = [](double t, double y, double x) { return 8e6 + std::fmod(t + y + 90 + x, 3); }});
  const Numbers first = numbers("threads = 1\nstatistics = { folder = 'one' }\n[field.data]\nfiles = 'a.nc'");
  EXPECT_TRUE(close(first, {40 * 180 * 360, 8e6 + 1, std::sqrt(2.0 / 3), 8e6, 8e6 + 2}, 1e-10));
  EXPECT_EQ(numbers("threads = 8\nmemory = '20MiB'\nstatistics = { folder = 'eight' }\n[field.data]\nfiles = 'a.nc'"),
            first);
}

TEST_F(Statistics, AConstantOrEmptyChannelIsNotDividedByZero) {
  write("a.nc",
        {.times = {0}, .lat = {0}, .lon = {0, 1}, .name = "flat", .value = [](auto... /*place*/) { return 0.1; }});
  write("b.nc",
        {.times = {0}, .lat = {0}, .lon = {0, 1}, .name = "empty", .value = [](auto... /*place*/) { return kNaN; }});
  EXPECT_TRUE(
      close(epoch_of(open(kJob + std::string{"transform = 'normalise'"}))[0].fields[0].values, {0, 0, kNaN, kNaN}));
  EXPECT_TRUE(mentions(notes(), {"not scaled: flat, empty"}));
}

TEST_F(Statistics, SavedOnesAreUsedUntilTheDataChanges) {
  write("a.nc", {.value = [](auto... /*place*/) { return 1; }});
  age("a.nc");
  EXPECT_EQ(numbers(kJob)[1], 1);
  Json file = Json::parse(read_text(saved(".json")));
  EXPECT_EQ(file["describes"]["time"], "2020-01-01T00:00:00 to 2020-01-01T01:00:00");

  // Format version 1, which every later release must read.
  write_text(
      saved(".json"),
      fmt::format(
          R"({{"format": "gridstream statistics", "version": 1, "kind": "statistics", "describes": {{}}, "data_digest": {},
    "channels": [{{"name": "v", "count": 24, "mean": 42.0, "std": 0.0, "min": 1.0, "max": 1.0}}]}})",
          file["data_digest"].dump()));
  EXPECT_EQ(numbers(kJob)[1], 42);
  write("a.nc", {.value = [](auto... /*place*/) { return 2; }});
  EXPECT_EQ(numbers(kJob)[1], 2);
  EXPECT_TRUE(mentions(notes(), {"stale"}));
  write_text(saved(".json"), "{");
  EXPECT_EQ(numbers(kJob)[1], 2);
  EXPECT_TRUE(mentions(notes(), {"damaged"}));
}

TEST_F(Statistics, OneRankComputesWhileTheOthersWait) {
  write("a.nc", {});
  numbers(kJob);
  const std::string path = saved(".json");
  Json theirs = Json::parse(read_text(path));
  theirs["channels"][0]["mean"] = 42;
  fs::remove(path);
  std::optional<File> other_rank{std::in_place, saved(".lock"), File::Mode::append};
  ASSERT_TRUE(other_rank->try_lock());
  Hooks waiting = hooks();
  waiting.note = [&](std::string_view note) {
    if (!note.starts_with("waiting for another process")) return;
    write_text(path, theirs.dump());
    other_rank.reset();
  };
  EXPECT_EQ(Dataset(parse_job(kJob), waiting).statistics()[0].mean, 42);
}

TEST_F(Statistics, AFolderThatCannotBeWrittenIsOnlySlower) {
  write("a.nc", {.value = [](double t, auto... /*place*/) { return t; }});
  write_text("kept", "in the way");
  EXPECT_EQ(
      epoch_of(open(kJob + std::string{"transform = [{ anomaly = 'month' }]\n[split.train]\nshuffle = 'none'"}))[0]
          .fields[0]
          .values[0],
      -0.5);
  EXPECT_TRUE(mentions(notes(), {"will not be kept"}));
}

TEST_F(Statistics, AnomaliesAreAgainstTheSameDayOfTheTrainingYears) {
  // 2018 to 2020: the day of the year, plus 1000 for each year.
  write("a.nc",
        {.times = ramp(1096),
         .lat = {0},
         .lon = {0},
         .time_units = "days since 2018-01-01",
         .value = [](double t, auto... /*place*/) { return t + std::min(std::floor(t / 365), 2.0) * (1000 - 365); }});
  const std::string job =
      "batch = 366\n[field.data]\nfiles = 'a.nc'\ntransform = [{ anomaly = 'day_of_year' }]\n[split.val]\norder = "
      "'tiles'\ntime = [2020, '']\n[split.train]\n";
  Numbers expected(366, 1500);
  expected.back() += 1;  // No training year has a day 366, so day 365 stands in.
  EXPECT_TRUE(close(epoch_of(open(job + "time = ['', 2020]"), 0, "val")[0].fields[0].values, expected));
  EXPECT_TRUE(refuses([&] { epoch_of(open(job + "time = ['', 2018-03-01]\nper_step = 9"), 0, "val"); },
                      {"day 60 of the year", "'val'"}));
}

}  // namespace
}  // namespace gridstream::test
