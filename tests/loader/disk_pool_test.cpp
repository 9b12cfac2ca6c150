// tests/python/test_disk_pool.py has the cases that need other processes: kills, a full disk, and sharing.

#include <fstream>

#include "gridstream/kept.hpp"
#include "tests/support/long_series.hpp"

namespace gridstream::test {
namespace {

namespace fs = std::filesystem;

class DiskPoolTest : public Test {
 protected:
  DiskPoolTest() { write_long_series(); }

  static std::string job(const std::string& size, const std::string& shuffle = "auto") {
    return long_job(fmt::format("memory = '2200KiB'\nthreads = 3\ndisk = {{ size = '{}', folder = 'scratch' }}", size),
                    shuffle);
  }

  static std::vector<fs::path> tile_files() {
    std::vector<fs::path> files;
    for (const auto& entry : fs::directory_iterator{"scratch/gridstream-pool"}) {
      if (entry.path().extension() == ".tiles") files.push_back(entry.path());
    }
    return files;
  }

  static Index bytes_kept() { return kept_on_disk({.disk = {.folder = "scratch"}})[0].size_bytes; }

  std::string first_bytes(const std::string& toml) {
    Stream stream = open(toml).stream();
    return bytes_of(take(stream, 40));
  }
};

TEST_F(DiskPoolTest, WhereTheSplitFitsTheShuffleIsFullAndLaterRunsReadNoChunk) {
  const SplitReport plan = plan_of(open(job("12MiB")));
  EXPECT_EQ(plan.shuffle.plan, "full");
  EXPECT_FALSE(fs::exists("scratch")) << "planning must not make the folder";
  const std::string expected = first_bytes(long_job("", "full"));
  EXPECT_TRUE(first_bytes(job("12MiB")) == expected);
  EXPECT_NEAR(ratio(bytes_kept(), plan.bytes_on_disk), 1, 0.01);

  Stream warm = open(job("12MiB")).stream();
  EXPECT_TRUE(bytes_of(take(warm, 40)) == expected);
  EXPECT_EQ(warm.metrics().read_bytes + warm.metrics().decoded_bytes + warm.metrics().disk_written_bytes, 0);
  EXPECT_GT(warm.metrics().disk_read_bytes, 0);
}

TEST_F(DiskPoolTest, ItKeepsToItsSize) {
  // Each of its files holds a source file, 0.9 MB, so the pool has room for 8 of the 12.
  const std::string shuffle = "stagger:20x90x120:3";
  const Dataset data = open(job("7MiB", shuffle));
  ASSERT_EQ(plan_of(data).shuffle.held_as, HeldAs::disk);
  Stream stream = data.stream();
  Stream plain = open(long_job("", shuffle)).stream();
  for (int round = 0; round < 14; ++round) {
    ASSERT_TRUE(bytes_of(take(stream, 50)) == bytes_of(take(plain, 50)));
    ASSERT_LE(bytes_kept(), 7 * kMiB);
  }
  EXPECT_GT(stream.metrics().disk_written_bytes, 10'000'000);
}

TEST_F(DiskPoolTest, DamageOfAnyKindCostsOnlyTime) {
  const std::string expected = first_bytes(job("12MiB"));
  const std::vector<std::pair<std::string, std::function<void(const fs::path&)>>> harms{
      {"truncated", [](const fs::path& file) { fs::resize_file(file, fs::file_size(file) / 2); }},
      {"zeroed", [](const fs::path& file) { write_text(file, std::string(fs::file_size(file), '\0')); }},
      {"flipped",
       [](const fs::path& file) {
         std::string bytes = read_text(file);
         for (std::size_t at = 100; at < bytes.size(); at += 9001) bytes[at] = static_cast<char>(bytes[at] ^ 4);
         write_text(file, bytes);
       }},
      {"swapped", [](const fs::path& file) { write_text(file, read_text(tile_files().front())); }},
      {"uncounted", [](const fs::path& file) {
         write_text(file.parent_path() / "ledger", "nonsense");
         fs::remove(file);
       }}};
  for (const auto& [name, harm] : harms) {
    for (const fs::path& file : tile_files()) harm(file);
    Stream stream = open(job("12MiB")).stream();
    EXPECT_TRUE(bytes_of(take(stream, 40)) == expected) << name;
    EXPECT_GT(stream.metrics().disk_written_bytes, 0) << name;
  }
}

TEST_F(DiskPoolTest, ClearingItMidRunOrHavingNoFolderCostsOnlyTime) {
  const std::string expected = first_bytes(job("12MiB"));
  {
    Stream stream = open(job("12MiB")).stream();
    std::string bytes = bytes_of(take(stream, 10));
    EXPECT_GT(clear_kept("pool", {.disk = {.folder = "scratch"}})[0].files, 1);
    EXPECT_TRUE(bytes + bytes_of(take(stream, 30)) == expected);
  }
  EXPECT_FALSE(tile_files().empty());
  fs::remove_all("scratch");
  write_text("scratch", "in the way");
  EXPECT_TRUE(first_bytes(job("12MiB")) == expected);
  EXPECT_TRUE(mentions(notes(), {"the disk pool cannot take more tiles", "scratch"}));
}

TEST_F(DiskPoolTest, ASourceThatIsWrittenAgainIsNeverServedFromIt) {
  const std::string before = first_bytes(job("12MiB"));
  write("15.nc", {.times = ramp(20, 15, 0.25),
                  .lat = ramp(90, -45),
                  .lon = ramp(120, 0, 3),
                  .time_units = "days since 2020-01-01",
                  .storage = {{1, 90, 120}, true, true},
                  .value = [](auto... /*place*/) { return 7; }});
  const std::string after = first_bytes(job("12MiB"));
  EXPECT_FALSE(after == before);
  EXPECT_TRUE(after == first_bytes(long_job("", "full")));
}

TEST_F(DiskPoolTest, RanksKeepTheirBlocksWhereEachNodeHoldsItsShare) {
  for (Index day = 0; day < 60; ++day) {  // A file for each day, so that blocks need not share the pool's files.
    write(fmt::format("{:02}.nc", day), {.times = ramp(4, static_cast<double>(day), 0.25),
                                         .lat = ramp(90, -45),
                                         .lon = ramp(120, 0, 3),
                                         .time_units = "days since 2020-01-01",
                                         .format = 0});
  }
  const Dataset data = open(long_job("memory = '1MiB'\ndisk = { size = '9MiB', folder = 'scratch', nodes = 2 }"));
  EXPECT_TRUE(mentions(plan_of(data, 2).shuffle.plan, {"local:"}));
  Stream stream = data.stream("train", {1, 2});
  skip(stream);
  const Index first_epoch = stream.metrics().read_bytes;
  stream.epoch(1);
  skip(stream);
  EXPECT_EQ(stream.metrics().read_bytes, first_epoch);
}

}  // namespace
}  // namespace gridstream::test
