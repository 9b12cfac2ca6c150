// The budget, held batches, errors, and stopping.

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "core/text.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

namespace fs = std::filesystem;

class Promises : public Test {
 protected:
  /// 2 files of 20 maps of 253 KiB.
  static void write_series(const Storage& storage = {{1, 180, 360}, true, true}, int format = NC_NETCDF4) {
    for (const double first : {0.0, 20.0})
      write(fmt::format("{}.nc", first),
            {.times = ramp(20, first), .lat = ramp(180, -90), .lon = ramp(360), .format = format, .storage = storage});
  }

  static std::string job(const std::string& settings, const std::string& split = "") {
    return fmt::format("batch = 4\npatch = 45\n{}\n[field.data]\nfiles = '*.nc'\ntimes = [0, 1]\n[split.train]\n{}",
                       settings, split);
  }
};

TEST_F(Promises, ThreadsChangeNoByte) {
  write_series();
  const auto bytes = [&](int threads) {
    Stream stream = open(job(fmt::format("threads = {}\nmemory = '6MiB'", threads))).stream();
    return bytes_of(take(stream, 100));
  };
  EXPECT_TRUE(bytes(1) == bytes(2));
  EXPECT_TRUE(bytes(1) == bytes(8));
}

TEST_F(Promises, ATooSmallBudgetNamesTheLeastThatWorks) {
  write_series();
  const Index least = open(job("")).describe().memory.least_budget_bytes;
  EXPECT_TRUE(refuses([&] { open(job("memory = '1MiB'")); },
                      {"1.0 MiB is too small", "least that works is " + format_setting(least)}));
  EXPECT_TRUE(refuses([&] { open(job(fmt::format("memory = {}", least - 2))); }, {"too small"}));
  Stream tight = open(job(fmt::format("memory = {}\nthreads = 4", least), "shuffle = 'full'")).stream();
  Stream roomy = open(job("", "shuffle = 'full'")).stream();
  EXPECT_TRUE(bytes_of(take(tight, 10)) == bytes_of(take(roomy, 10)));
}

TEST_F(Promises, BlocksThatFitDecodeEachChunkOnce) {
  for (const Storage& storage : {Storage{{1, 180, 360}, true}, Storage{{10, 180, 180}, true}, Storage{{20, 60, 60}}}) {
    write_series(storage);
    // With one time in a sample and whole maps in a block, no two blocks need the same chunk.
    const auto decoded_share = [&](const std::string& shuffle, Index batches) {
      Stream stream =
          open(fmt::format("batch = 4\npatch = 45\nmemory = '9MiB'\nthreads = 1\n[field.data]\nfiles = '*.nc'\n"
                           "[split.train]\nshuffle = '{}'",
                           shuffle))
              .stream();
      const auto taken = std::ssize(take(stream, batches));
      return ratio(stream.metrics().decoded_bytes * stream.batches_per_epoch(), taken * 40 * 180 * 360 * 4);
    };
    // It stops short of the batches that would read ahead into the next epoch.
    const Index batches = 40 * 32 / 4 - 4;
    EXPECT_NEAR(decoded_share(fmt::format("block:{}x180x360:1", storage.chunk[0]), batches), 1, 0.02)
        << storage.chunk[0];
    EXPECT_GT(decoded_share("full", 40), 3) << storage.chunk[0];
  }
}

TEST_F(Promises, StreamsShareOneBudgetAndRunSideBySide) {
  write_series();
  const Dataset data = open(job("memory = '7MiB'\nthreads = 4",
                                "[split.val]\nmay_overlap = true\norder = 'tiles'\ntime = ['2020-01-02T10', '']"));
  const std::string alone = bytes_of(epoch_of(data, 0, "val"));
  Stream train = data.stream("train");
  std::string beside;
  std::thread other{[&] { beside = bytes_of(epoch_of(data, 0, "val")); }};
  take(train, 50);
  other.join();
  EXPECT_TRUE(beside == alone);
  std::vector<Stream> more;
  EXPECT_TRUE(refuses(
      [&] {
        while (more.size() < 100) more.push_back(data.stream());
      },
      {"no room for another stream", "memory.host"}));
  more.pop_back();
  EXPECT_NO_THROW(more.push_back(data.stream()));
}

TEST_F(Promises, AHeldBatchStaysIntactEvenPastItsDataset) {
  write_series();
  std::optional<Batch> held;
  std::string original;
  {
    Stream stream = open(job("")).stream();
    held = stream.next();
    original = bytes_of({Copy{*held}});
    EXPECT_EQ(take(stream, 50).size(), 50U);
  }
  EXPECT_TRUE(bytes_of({Copy{*held}}) == original);
  EXPECT_EQ((*held)["data"].channels[0], "v");
}

TEST_F(Promises, HoldingEverySlotIsAnErrorThatLosesNothing) {
  write_series();
  const Dataset data = open(job("memory = { slots = 3 }"));
  Stream stream = data.stream();
  std::vector<Batch> held{*stream.next(), *stream.next(), *stream.next()};
  EXPECT_TRUE(refuses([&] { stream.next(); }, {"holds all 3 slots", "memory.slots"}));
  held.pop_back();
  Stream fresh = data.stream();
  EXPECT_EQ(keys_of(take(stream, 1)), keys_of({take(fresh, 4).back()}));
}

TEST_F(Promises, AFileThatIsDeletedOrCutShortMidRunIsNamed) {
  const std::vector<std::pair<std::string, std::function<void()>>> harms{
      {"deleted", [] { fs::remove("20.nc"); }}, {"truncated", [] { fs::resize_file("20.nc", 20000); }}};
  for (const auto& [word, harm] : harms) {
    for (const int format : {NC_NETCDF4, 0}) {
      write_series(format == 0 ? Storage{} : Storage{{1, 180, 360}, true}, format);
      Stream stream = open(job("memory = '6MiB'", "shuffle = 'full'")).stream();
      take(stream, 5);
      harm();
      EXPECT_TRUE(refuses([&] { take(stream); }, {"20.nc", word}));
    }
  }
}

TEST_F(Promises, AnErrorArrivesInItsTurnAndTheBatchIsTriedAgain) {
  write_series();
  Stream stream = open(job("", "shuffle = 'none'\nper_step = 4")).stream();
  fs::rename("20.nc", "away");
  EXPECT_EQ(take(stream, 19).size(), 19U);
  EXPECT_TRUE(refuses([&] { stream.next(); }, {"20.nc"}));
  fs::rename("away", "20.nc");
  EXPECT_EQ(keys_of(take(stream, 1))[0].step, 19);
}

TEST_F(Promises, ADroppedStreamLeavesTheRestOfItsWorkUndone) {
  write("a.nc", {.times = ramp(80), .lat = ramp(180, -90), .lon = ramp(360), .storage = {{40, 180, 360}, true, true}});
  // The pool holds one of the two chunks, so half of the samples decode 10 MB. To finish the batches that are under
  // way would outlast the test's time limit many times over.
  Job endless = parse_job(
      "batch = 200000\npatch = 1\nthreads = 2\ndevice = 'cpu'\n[field.data]\nfiles = 'a.nc'\n[split.train]\nshuffle = "
      "'full'");
  endless.memory.host_bytes = Dataset{endless}.describe().memory.least_budget_bytes;
  std::optional<Stream> stream;
  Hooks impatient = hooks();
  impatient.interrupted = [&] { return stream && stream->metrics().decoded_bytes > 0; };
  stream = Dataset{endless, impatient}.stream();
  EXPECT_TRUE(refuses([&] { stream->next(); }, {"interrupted"}));
  EXPECT_EQ(stream->metrics().batches, 0);
  stream.reset();
}

#ifndef __SANITIZE_THREAD__  // ThreadSanitizer does not support a fork with threads running.
TEST_F(Promises, AForkedChildGetsAnErrorAndNotAHang) {
  write("a.nc", {});
  std::optional<Stream> stream = open("[field.data]\nfiles = 'a.nc'").stream();
  std::optional<Batch> batch = stream->next();
  const pid_t child = ::fork();
  if (child == 0) {
    const bool refused = refuses([&] { stream->next(); }, {"forked", "spawn"});
    batch.reset();
    stream.reset();
    ::_exit(refused ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

}  // namespace
}  // namespace gridstream::test
