// Cutouts and the disk pool change where a sample's cells wait, and never a byte.

#include <map>
#include <thread>

#include "tests/storage/watched_storage.hpp"
#include "tests/support/long_series.hpp"

namespace gridstream::test {
namespace {

using Cutouts = Test;

TEST_F(Cutouts, AndTheDiskPoolGiveTheBytesOfThePlainPool) {
  std::map<HeldAs, Index> holdings;
  for_seeds(10, [&](Dice& dice) {
    const Storage storage = dice.pick<Storage>({{{1, 90, 120}, true, true}, {{7, 40, 70}, true}, {{3, 16, 16}}, {}});
    for (const double first : {0, 50}) {
      const bool flipped = dice.flip();
      write(fmt::format("{:02}.nc", first), {.times = ramp(50, first),
                                             .lat = flipped ? ramp(90, 44, -1) : ramp(90, -45),
                                             .lon = ramp(120, dice.flip() ? -180 : 0, 3),
                                             .type = dice.pick({NC_FLOAT, NC_DOUBLE}),
                                             .storage = storage});
    }
    write("static.h5", {.times = {0}, .lat = ramp(90, -45), .lon = ramp(120, 0, 3)});
    const std::string job = fmt::format(
        "batch = {}\nthreads = {}\npatch = {{ size = [{}, {}], wrap = true, shared = {} }}\n"
        "[field.a]\nfiles = '*.nc'\ntimes = [-2, 0, 1]\nsubsample = '{}'\n[field.b]\nfiles = '*.nc'\ntimes = [1]\nmask "
        "= true\n"
        "[field.c]\nfiles = 'static.h5'\nstatic = 'v'\n[split.train]\nshuffle = 'deal:{}x{}x120:{}'\n",
        dice.roll(1, 5), dice.roll(1, 4), dice.roll(8, 30), dice.roll(8, 70), dice.roll(0, 4) == 0,
        dice.pick({"none", "stride:2", "stride:3", "mean:2", "points:9"}), dice.roll(1, 4), dice.pick({45, 90}),
        dice.roll(2, 30));
    const auto bytes = [&](const std::string& settings) {
      const Dataset data = open(settings + "\n" + job);
      ++holdings[plan_of(data).shuffle.held_as];
      Stream stream = data.stream();
      return bytes_of(take(stream, 25));
    };
    const std::string expected = bytes("");
    // Just enough for a few cutouts, so that blocks are cut in parts too.
    const Index least = open(job).describe().memory.least_budget_bytes;
    EXPECT_TRUE(bytes(fmt::format("memory = {{ host = {}, slots = 2 }}", least + 1100 * kKiB)) == expected);
    EXPECT_TRUE(bytes("disk = '1GiB'") == expected) << "cold";
    EXPECT_TRUE(bytes("disk = '1GiB'") == expected) << "warm";

    // The same where all is fetched ahead.
    WatchedStorage remote;
    remote.counts_as_remote = true;
    Job fetched = parse_job(job);
    fetched.device = "cpu";
    fetched.threads = dice.pick({1, 2, 64});
    for (Field& field : fetched.fields) field.files = {WatchedStorage::url(field.files[0])};
    const Index least_remote = Dataset{fetched, hooks()}.describe().memory.least_budget_bytes;
    fetched.memory.host_bytes = least_remote + dice.pick<Index>({0, 1100 * kKiB, kGiB});
    Stream stream = Dataset{fetched, hooks()}.stream();
    EXPECT_TRUE(bytes_of(take(stream, 25)) == expected) << "remote";
  });
  EXPECT_GE(holdings[HeldAs::cutouts], 6);
  EXPECT_EQ(holdings[HeldAs::disk], 20);
}

TEST_F(Cutouts, EachBlockDecodesItsChunksOnce) {
  write_long_series();
  Stream stream = open(long_job("memory = '2200KiB'\nthreads = 4", "stagger:2x90x120:10")).stream();
  skip(stream);
  // 120 blocks of 3 maps. Each of the 10 lanes cuts two blocks, and as many are begun for the next epoch.
  const Index maps = stream.metrics().decoded_bytes / (Index{90} * 120 * 4);
  EXPECT_GE(maps, 3 * 119);
  EXPECT_LE(maps, 3 * (120 + 30));
}

TEST_F(Cutouts, AnIdleStreamYieldsItsMemoryAndABusyOneSharesIt) {
  write_long_series();
  const std::string job = long_job("memory = '2400KiB'\nthreads = 3") +
                          "[split.val]\nmay_overlap = true\norder = 'tiles'\ntime = ['2020-02-20', '']";
  Stream undisturbed = open(job).stream();
  const std::string expected = bytes_of(take(undisturbed, 150));

  const Dataset data = open(job);
  Stream train = data.stream();
  std::string bytes = bytes_of(take(train, 50));
  const std::string validation = bytes_of(epoch_of(data, 0, "val"));
  bytes += bytes_of(take(train, 50));
  std::string beside;
  std::thread other{[&] {
    Stream second = data.stream();
    beside = bytes_of(take(second, 150));
  }};
  bytes += bytes_of(take(train, 50));
  other.join();
  EXPECT_TRUE(bytes == expected);
  EXPECT_TRUE(beside == expected);
}

TEST_F(Cutouts, AChunkThatFailsAheadOfTimeIsReportedInItsOwnBatch) {
  write_long_series();
  const std::string job = long_job("memory = '2200KiB'", "stagger:1x90x120:2");
  Stream whole = open(job).stream();
  const std::vector<Copy> expected = take(whole, 200);
  const auto needs_last_file = [](const Copy& batch) {
    return std::any_of(batch.samples.begin(), batch.samples.end(), [](const Sample& s) { return s.key.step >= 219; });
  };
  const Index sound = std::find_if(expected.begin(), expected.end(), needs_last_file) - expected.begin();
  ASSERT_LT(sound, 190);

  Stream stream = open(job).stream();
  std::filesystem::rename("55.nc", "away");
  EXPECT_EQ(skip(stream, sound), sound);
  EXPECT_TRUE(refuses([&] { stream.next(); }, {"55.nc"}));
  std::filesystem::rename("away", "55.nc");
  EXPECT_TRUE(bytes_of(take(stream, 200 - sound)) == bytes_of({expected.begin() + sound, expected.end()}));
}

}  // namespace
}  // namespace gridstream::test
