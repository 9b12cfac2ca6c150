// The programs, run as a user would.

#include <sys/wait.h>

#include <cstring>

#include "core/json.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

namespace fs = std::filesystem;

struct Outcome {
  int status;
  std::string out, errors;

  [[nodiscard]] Json json() const { return Json::parse(out); }
};

Outcome shell(const std::string& line) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs a shell
  const int status = std::system(fmt::format("G='{}'; ({}) >.out 2>.errors", GRIDSTREAM_CLI, line).c_str());
  return {WEXITSTATUS(status), read_text(".out"), read_text(".errors")};
}

Outcome gridstream(const std::string& arguments) { return shell("\"$G\" " + arguments); }

template <class Cell>
Numbers load_npy(const std::string& path, const std::string& header) {
  const std::string bytes = read_text(path);
  const std::size_t start = bytes.find('\n') + 1;
  EXPECT_TRUE(mentions(bytes.substr(0, start), {header}));
  std::vector<Cell> cells((bytes.size() - start) / sizeof(Cell));
  std::memcpy(cells.data(), bytes.data() + start, bytes.size() - start);
  return {cells.begin(), cells.end()};
}

using Cli = Test;

TEST_F(Cli, EveryCommandHasHelpWithExamplesAndWrongUsageIsStatus2) {
  for (const std::string command : {"inspect", "bench", "check", "stats", "read", "sample", "synth"}) {
    EXPECT_TRUE(mentions(gridstream(command + " --help").out, {"Examples:\n  gridstream " + command}));
    EXPECT_EQ(gridstream(command).status, 2);
  }
  for (const auto& [line, word] : std::map<std::string, std::string>{{"bnech", "'bench'"},
                                                                     {"bench a.nc --memroy 1G", "'--memory'"},
                                                                     {"bench a.nc --batch x", "--batch"},
                                                                     {"bench a.nc --subsample mean:0", "subsample"},
                                                                     {"bench a.nc --rank 2 --world 2", "--rank"},
                                                                     {"check a.toml --steps 2", "job file"}}) {
    const Outcome outcome = gridstream(line);
    EXPECT_EQ(outcome.status, 2) << line;
    EXPECT_TRUE(mentions(outcome.errors, {word}));
  }
}

TEST_F(Cli, AMessageIsFollowedByTheFlagsOfItsKeysThatTheCommandWouldTake) {
  for (const char* file : {"memory.host `vars`.nc", "b.nc"})
    write(file, {.times = {0, 1}, .lat = ramp(4), .lon = ramp(8)});
  EXPECT_TRUE(mentions(gridstream("check b.nc --memory 1KiB").errors,
                       {"raise memory.host", " (on the command line: --memory SIZE)\n"}));
  EXPECT_TRUE(mentions(gridstream("check *.nc").errors,
                       {"memory.host `vars`.nc", "duplicates = \"first\"", "--duplicates first|last"}));
  write_text("job.toml", "[field.data]\nfiles = '*.nc'");
  const std::string of_job_file = gridstream("check job.toml").errors;
  EXPECT_TRUE(mentions(of_job_file, {"duplicates = \"first\""}));
  EXPECT_FALSE(mentions(of_job_file, {"--duplicates"}));
}

TEST_F(Cli, SynthWritesTheSameValuesInEveryLayoutAndBenchNeedsNoFlags) {
  for (const std::string layout : {"map", "cds", "packed", "flat"}) {
    ASSERT_EQ(gridstream(fmt::format("synth {0} --layout {0} --grid 19x36 --steps 9", layout)).status, 0);
    EXPECT_TRUE(close(values_of(reader(layout)), values_of(reader("map")))) << layout;
    const Json result = gridstream(fmt::format("bench {}/*.nc --seconds 0.05 --json", layout)).json();
    for (const char* key :
         {"samples_per_second", "first_batch_seconds", "peak_rss_bytes", "budget_bytes", "read_amplification"})
      EXPECT_GT(result.at(key), 0) << key;
    EXPECT_TRUE(result.at("bottleneck").is_string() && result.at("device").is_string());
  }
  EXPECT_TRUE(mentions(gridstream("synth map").errors, {"exists already", "--overwrite"}));
  EXPECT_GT(gridstream("bench map --seconds 0 --step-ms 20 --json").json()["seconds"], 0.02);
  EXPECT_EQ(gridstream("bench map --device cuda:999").status, 1);
}

TEST_F(Cli, ReadWritesTheWindowAskedFor) {
  write("a, [1].nc", {.times = ramp(3), .storage = {{2, 2, 3}}});
  const Json report =
      gridstream("read 'a, [1].nc' --time 2020-01-01T01, --region lat=49:50,lon=12:20 -o out.npy --json").json();
  EXPECT_EQ(report["times"], Json::array({"2020-01-01T01:00:00", "2020-01-01T02:00:00"}));
  EXPECT_EQ(report["x"], Json::array({12, 13}));
  const Numbers values = load_npy<float>("out.npy", "'<f4', 'fortran_order': False, 'shape': (2, 1, 2, 2, )");
  EXPECT_EQ(values.front(), code(1, 50, 12));
  EXPECT_EQ(values.back(), code(2, 49, 13));
}

TEST_F(Cli, AFailedCommandLeavesNoOutputAndNeverWritesAnInput) {
  write("a.nc", {.times = ramp(30), .lat = ramp(40), .lon = ramp(40)});
  const std::string before = read_text("a.nc");
  EXPECT_TRUE(mentions(gridstream("read a.nc -o a.nc").errors, {"left alone"}));
  EXPECT_TRUE(read_text("a.nc") == before);
  fs::create_directory("full");
  const Outcome outcome = shell("ulimit -f 40; \"$G\" read a.nc -o full/out.npy");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.errors, {"out.npy", "free some space"}));
  EXPECT_TRUE(fs::is_empty("full"));
}

TEST_F(Cli, SampleWritesWhatTheLibraryStreams) {
  write("a.nc", {.times = ramp(6), .lat = ramp(8), .lon = ramp(9)});
  ASSERT_EQ(gridstream("sample a.nc -o out --patch 3x4 --steps 2 --batch 5 --seed 9 --epoch 2 --rank 1 --world 2 "
                       "--skip 1 --batches 2")
                .status,
            0);
  const auto batches = epoch_of(
      open("seed = 9\nbatch = 5\npatch = [3, 4]\n[field.data]\nfiles = 'a.nc'\ntimes = [0, 1]"), 2, "train", {1, 2});
  Numbers values = batches[1].fields[0].values;
  values.insert(values.end(), batches[2].fields[0].values.begin(), batches[2].fields[0].values.end());
  EXPECT_EQ(load_npy<float>("out/data.npy", "(10, 2, 1, 3, 4, )"), values);
  const Numbers keys = load_npy<Index>("out/keys.npy", "'<i8', 'fortran_order': False, 'shape': (10, 3, )");
  EXPECT_EQ(values[0], code(keys[0], keys[1], keys[2]));
  EXPECT_TRUE(read_text("out/sheet.png").starts_with("\x89PNG"));
}

TEST_F(Cli, TextFromFilesStaysTextInTheTerminalInJsonAndInTheStarterJob) {
  write("a.nc",
        {.times = ramp(10), .name = "t\"\\°", .more = [](NcFile& file) { file.attr("units", "\x1b[2J\xff\n"); }});
  fs::rename("a.nc", "a\"\\\x1b.nc");
  const Outcome shown = gridstream("inspect *.nc");
  EXPECT_TRUE(
      mentions(shown.out, {"[\\x1b[2J\ufffd]", "3 x 4, latitude-longitude", "10 steps 1h apart", "read path: direct"}));
  EXPECT_EQ(gridstream("inspect *.nc --json").json()["fields"][0]["variables"][0]["name"], "t\"\\°");
  write_text("job.toml", gridstream("inspect *.nc --job").out);
  const Json plan = gridstream("check job.toml --json").json();
  EXPECT_EQ(plan["splits"][0]["anchors"], 8);
  EXPECT_EQ(plan["splits"][1]["order"], "tiles");
  EXPECT_EQ(gridstream("stats job.toml --json").json()["channels"][0]["count"], 8 * 12);
}

TEST_F(Cli, CtrlCStopsARun) {
  write("a.nc", {.times = {0, 1, 2, 9}});  // The note on its gap tells that the program is running.
  const Outcome outcome = shell(
      R"("$G" bench a.nc --seconds 1000 --step-ms 1000000 2>log & until grep -q . log; do sleep 0.01; done; kill -INT $!; wait $!)");
  EXPECT_EQ(outcome.status, 130);
}

TEST_F(Cli, TheExamplesRunAndTrainingResumesWhereItStopped) {
  ASSERT_EQ(gridstream("synth data --grid 73x144").status, 0);
  fs::copy(GRIDSTREAM_EXAMPLES, "examples");
  EXPECT_EQ(gridstream("sample examples/points.toml -o out --batches 1 --json").json()["arrays"]["observations.npy"],
            Json::array({4, 2, 500, 2}));
  const std::string train = fmt::format("'{}' examples/forecast.toml checkpoint", GRIDSTREAM_TRAIN);
  const Outcome first = shell(train);
  EXPECT_TRUE(mentions(first.out, {"epoch 2", "weight 0.9"}));
  EXPECT_EQ(shell(train).out, first.out.substr(first.out.find("weight")));
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // The sanitizers' own memory would count.
TEST_F(Cli, PeakMemoryKeepsToTheBudgetHoweverLongTheSeries) {
  for (const int files : {1, 10}) {
    ASSERT_EQ(gridstream(fmt::format("synth {0} --layout packed --grid 361x720 --steps 12 --files {0}", files)).status,
              0);
    const Json result =
        gridstream(
            fmt::format("bench {} --memory 20MiB --threads 8 --normalise --device cpu --seconds 0.5 --json", files))
            .json();
    EXPECT_LT(result["peak_rss_bytes"], (20 + 64) * kMiB) << files;
  }
}
#endif

}  // namespace
}  // namespace gridstream::test
