// How the results of passes are kept, shared and taken up again. tests/python/test_statistics.py kills real processes.

#include <cmath>
#include <fstream>

#include "core/files/file.hpp"
#include "core/json.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

class SavedStatistics : public Test {
 protected:
  static constexpr Index kDayBytes = Index{24} * 40 * 50 * sizeof(float);

  /// One day of one variable, in a file of its own.
  static void write_day(const std::string& name, int day, double seed = 0) {
    const std::string path = fmt::format("{}_{}.nc", name, day);
    write(path, {.times = ramp(24, 24.0 * day),
                 .lat = ramp(40),
                 .lon = ramp(50),
                 .name = name,
                 .format = NC_64BIT_OFFSET,
                 .value = [&](double t, double y, double x) { return x == y ? kNaN : std::sin(seed + t + x) + y; }});
    age(path);
  }

  static std::string job(const std::string& folder, const std::string& more = "") {
    return fmt::format("statistics.folder = '{}'\n[field.data]\nfiles = '*.nc'\n{}", folder, more);
  }

  static Index bytes_read_by(const std::function<void()>& action) {
    const auto so_far = [] {
      std::string label;
      Index count = 0;
      std::ifstream{"/proc/self/io"} >> label >> count;
      return count;
    };
    const Index before = so_far();
    action();
    return so_far() - before;
  }

  static Numbers numbers_of(const Dataset& data) {
    Numbers numbers;
    for (const ChannelStatistics& c : data.statistics())
      numbers.insert(numbers.end(), {static_cast<double>(c.count), c.mean, c.std, c.min, c.max});
    return numbers;
  }

  /// How many days of one variable it takes to bring the kept statistics up to date. They must equal fresh ones.
  Index days_read(const std::string& more = "") {
    const Dataset data = open(job("kept", more));
    Numbers numbers;
    const Index size_bytes = bytes_read_by([&] { numbers = numbers_of(data); });
    EXPECT_EQ(numbers, numbers_of(open(job("fresh", more))));
    std::filesystem::remove_all("fresh");
    return std::lround(ratio(size_bytes, kDayBytes));
  }

  static Words kept(const std::string& extension) {
    Words paths;
    for (const auto& entry : std::filesystem::recursive_directory_iterator{"kept"}) {
      if (entry.path().extension() == extension) paths.push_back(entry.path());
    }
    return paths;
  }

  static void flip_a_bit(const std::string& path) {
    const auto when = std::filesystem::last_write_time(path);
    std::string bytes = read_text(path);
    bytes[bytes.size() / 2] ^= 1;
    write_text(path, bytes);
    std::filesystem::last_write_time(path, when);
  }
};

TEST_F(SavedStatistics, OnlyWhatHasChangedIsReadAgain) {
  for (const int day : {1, 2, 3}) {
    write_day("u", day);
    write_day("v", day);
  }
  EXPECT_EQ(days_read(), 6);
  EXPECT_EQ(days_read(), 0);
  for (const int day : {0, 4}) {
    write_day("u", day);
    write_day("v", day);
    EXPECT_EQ(days_read(), 2) << "a day was added";
  }
  write_day("v", 2, 0.5);
  EXPECT_EQ(days_read(), 1);
  EXPECT_TRUE(mentions(notes(), {"stale"}));
  EXPECT_EQ(days_read("vars = { renamed = 'v' }"), 0);
  EXPECT_EQ(days_read("[split.train]\ntime = ['2020-01-02', '2020-01-04']"), 0);
  EXPECT_EQ(days_read("[split.train]\ntime = ['2020-01-02', '2020-01-04T12']"), 1);
  EXPECT_EQ(days_read("transform = { scale = 2 }"), 10);
}

TEST_F(SavedStatistics, ScoresAreTakenUpAgainToo) {
  const std::string more = "[patch]\nsize = [32, 32]\n[split.train]\nimportance.floor = 0\nmin_valid = 0.5";
  for (const int day : {0, 1, 2, 3}) write_day("v", day);
  EXPECT_GE(days_read(more), 4);
  write_day("v", 4);
  EXPECT_LT(days_read(more), 5);  // One day, and all scores as they are copied and tested.
  EXPECT_EQ(bytes_of(epoch_of(open(job("kept", more)))), bytes_of(epoch_of(open(job("fresh", more)))));
}

TEST_F(SavedStatistics, FilesOfOneNameInTwoFoldersKeepTheirOwnResults) {
  for (const std::string folder : {"model", "truth"}) {
    std::filesystem::create_directory(folder);
    write(folder + "/2020.nc", {.value = [&](double t, auto... /*place*/) { return folder == "model" ? t : 3 * t; }});
  }
  const std::string both =
      "statistics.folder = 'kept'\n"
      "field.model = { files = 'model/2020.nc', transform = [{ anomaly = 'month' }, 'normalise'] }\n"
      "field.truth = { files = 'truth/2020.nc', transform = [{ anomaly = 'month' }, 'normalise'] }";
  const std::string first = bytes_of(epoch_of(open(both)));
  EXPECT_EQ(kept(".f32").size(), 2);
  std::filesystem::remove_all("kept/parts");

  // They follow the job when it moves with its data.
  std::filesystem::create_directory("moved");
  for (const std::string name : {"model", "truth", "kept"}) std::filesystem::rename(name, "moved/" + name);
  const Dataset moved{parse_job("device = 'cpu'\n" + both, "moved/job.toml"), hooks()};
  EXPECT_EQ(bytes_of(epoch_of(moved)), first);
  EXPECT_EQ(moved.statistics("model")[0].std, 0.5);
  EXPECT_EQ(moved.statistics("truth")[0].std, 1.5);
  EXPECT_FALSE(std::filesystem::exists("moved/kept/parts"));
  EXPECT_EQ(notes(), "");
}

TEST_F(SavedStatistics, DamageIsFoundAndMended) {
  write_day("v", 0);
  const std::string all_kinds =
      job("kept", "transform = [{ anomaly = 'month' }, 'normalise']\n[split.train]\nmin_valid = 0.9");
  const std::string sound = bytes_of(epoch_of(open(all_kinds)));
  ASSERT_EQ(kept(".f32").size(), 2);
  const auto mends = [&](const std::string& path) {
    const std::size_t earlier = notes().size();
    EXPECT_EQ(bytes_of(epoch_of(open(all_kinds))), sound) << path;
    EXPECT_TRUE(mentions(notes().substr(earlier), {"damaged"})) << path;
  };
  for (const std::string& path : kept(".f32")) {
    flip_a_bit(path);
    mends(path);
  }
  for (const std::string& path : kept(".json")) {
    Json saved = Json::parse(read_text(path));
    if (saved["channels"].empty()) continue;
    saved["channels"][0]["mean"] = 42;
    write_text(path, saved.dump());
    mends(path);
  }
  for (const std::string& path : kept(".log")) {
    flip_a_bit(path);
    for (const std::string& result : kept(".json")) std::filesystem::remove(result);
    mends(path);
  }
}

TEST_F(SavedStatistics, ANewerFormatIsRefused) {
  write_day("v", 0);
  numbers_of(open(job("kept")));
  write_text(kept(".json")[0], R"({"format": "gridstream statistics", "version": 3})");
  EXPECT_TRUE(refuses([&] { numbers_of(open(job("kept"))); }, {"version 3", "upgrade"}));
}

TEST_F(SavedStatistics, AStretchThatAnotherHoldsIsLeftToItUntilItLetsGo) {
  write_day("u", 0);
  write_day("v", 0);
  const Numbers expected = numbers_of(open(job("kept")));
  const Words logs = kept(".log");
  ASSERT_EQ(logs.size(), 2);
  for (const std::string& path : {logs[0], logs[1], kept(".json")[0]}) std::filesystem::remove(path);

  std::optional<File> other_process{std::in_place, logs[0], File::Mode::append};
  ASSERT_TRUE(other_process->try_lock());
  Hooks waiting = hooks();
  waiting.note = [&](std::string_view note) {
    ASSERT_TRUE(note.starts_with("waiting for another process"));
    EXPECT_EQ(std::filesystem::file_size(logs[0]), 0);
    EXPECT_GT(std::filesystem::file_size(logs[1]), 0);
    other_process->write(0, "torn by a kill");
    other_process.reset();
  };
  EXPECT_EQ(numbers_of(Dataset{parse_job("device = 'cpu'\n" + job("kept")), waiting}), expected);
  EXPECT_EQ(std::filesystem::file_size(logs[0]), std::filesystem::file_size(logs[1]));
}

TEST_F(SavedStatistics, AFolderThatCannotBeWrittenIsOnlySlower) {
  write("a.nc", {.value = [](double t, auto... /*place*/) { return t; }});
  write_text("kept", "in the way");
  const auto batches =
      epoch_of(open(job("kept", "transform = [{ anomaly = 'month' }]\n[split.train]\nshuffle = 'none'")));
  EXPECT_EQ(batches[0].fields[0].values[0], -0.5);
  EXPECT_TRUE(mentions(notes(), {"will not be kept"}));
}

TEST_F(SavedStatistics, AClimatologyDecodesEachChunkOnce) {
  constexpr Index kSteps = 40;
  constexpr Index kCells = Index{6} * 100 * 100;
  NcFile{"a.nc"}
      .axis("time", ramp(kSteps, 0, 12), "hours since 2020-01-01")
      .axis("level", ramp(6), "hPa")
      .axis("lat", ramp(100, -50), "degrees_north")
      .axis("lon", ramp(100), "degrees_east")
      .var("t", NC_FLOAT, {"time", "level", "lat", "lon"}, {{5, 6, 100, 100}})
      .put(ramp(kSteps * kCells));
  const Dataset data = open("batch = 1\nmemory = '8MiB'\n" + job("kept", "transform = { anomaly = 'month' }"));
  const Index size_bytes = bytes_read_by([&] { static_cast<void>(data.stream()); });
  EXPECT_LT(ratio(size_bytes, kSteps * kCells * Index{sizeof(float)}), 1.2);
}

}  // namespace
}  // namespace gridstream::test
