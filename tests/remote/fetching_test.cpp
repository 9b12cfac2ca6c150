#include "core/text.hpp"
#include "tests/remote/served.hpp"

namespace gridstream::test {
namespace {

using namespace std::chrono_literals;

/// On 16 MiB of cells, in a budget that holds less than half of them.
class Fetching : public Served {
 protected:
  static void write_data(const Storage& storage) {
    write("b/a.nc", {.times = ramp(64), .lat = ramp(256, 64, -0.5), .lon = ramp(256), .storage = storage});
    age("b/a.nc");
  }

  Dataset job_on(const std::string& files, const std::string& shuffle = "full") {
    return open(
        fmt::format("batch = 4\npatch = [32, 32]\nthreads = 2\nmemory.host = '9MiB'\n[field.data]\nfiles = '{}'\n"
                    "[split.train]\nper_step = 4\nshuffle = '{}'",
                    files, shuffle));
  }

  static std::string first_batches(const Dataset& data, Index count) {
    Stream stream = data.stream();
    return bytes_of(take(stream, count));
  }
};

TEST_F(Fetching, KeepsMoreRequestsInFlightThanThreads) {
  write_data({.chunk = {1, 16, 16}});
  const std::string expected = first_batches(job_on("b/a.nc"), 8);
  const Dataset data = job_on("s3://b/a.nc");
  const SplitReport split = data.describe().splits[0];
  ASSERT_EQ(split.shuffle.held_as, HeldAs::cutouts);
  EXPECT_EQ(first_batches(data, 8), expected);

  twist_first(kHuge, {.delay = 20ms});
  Stream stream = data.stream();
  EXPECT_EQ(bytes_of(take(stream, 8)), expected);
  EXPECT_GT(server_.counts().most_at_once, 2);
  EXPECT_GT(stream.metrics().requests, 0);
  EXPECT_GT(stream.metrics().downloaded_bytes, 8 * 4 * 32 * 32 * 4);
}

TEST_F(Fetching, ServesBlockPlansOfSmallChunksInTheOrderOfACopyOnDisk) {
  write_data({.chunk = {1, 16, 16}});
  const std::string plan = "block:4x256x256:2";
  const Dataset data = job_on("s3://b/a.nc", plan);
  EXPECT_EQ(data.describe().splits[0].shuffle.held_as, HeldAs::cutouts);
  EXPECT_EQ(first_batches(data, 20), first_batches(job_on("b/a.nc", plan), 20));
}

TEST_F(Fetching, KeepsBlocksAsPiecesWhereOnlyThoseFit) {
  write_data({.chunk = {1, 16, 16}});
  const auto held_as = [&](Index per_step) {
    const std::string job = fmt::format(
        "batch = 4\npatch = 32\nmemory.host = '12MiB'\n[field.data]\nfiles = 's3://b/a.nc'\n"
        "[split.train]\nper_step = {}\nshuffle = 'block:4x256x256:2'",
        per_step);
    return open(job).describe().splits[0].shuffle.held_as;
  };
  EXPECT_EQ(held_as(32), HeldAs::cutouts);
  EXPECT_EQ(held_as(256), HeldAs::pieces);
}

TEST_F(Fetching, NamesAPlanThatMakesFarFewerRequests) {
  write_data({.chunk = {1, 16, 16}});
  const auto notes_of = [&](const std::string& files, const std::string& memory, const std::string& shuffle) {
    const std::string job = fmt::format(
        "batch = 4\npatch = 32\nmemory.host = '{}'\n[split.train]\nper_step = 256\nshuffle = '{}'\n"
        "[field.data]\nfiles = '{}'",
        memory, shuffle, files);
    return join(open(job).describe().warnings, "\n");
  };
  EXPECT_EQ(notes_of("b/a.nc", "14MiB", "full").find("requests"), std::string::npos);
  const std::string notes = notes_of("s3://b/a.nc", "14MiB", "full");
  const std::size_t start = notes.find("deal:");
  ASSERT_NE(start, std::string::npos) << notes;

  // It leaves room to fetch ahead, so it would fit a smaller budget too.
  const std::string plan = notes.substr(start, notes.find('"', start) - start);
  EXPECT_EQ(notes_of("s3://b/a.nc", "11MiB", plan).find("decoded repeatedly"), std::string::npos) << plan;
}

TEST_F(Fetching, GivesTheSameBatchesWhileRequestsFail) {
  write_data({});
  const std::string expected = first_batches(job_on("b/a.nc"), 12);
  server_.follow([](const SeenRequest& request) { return fail_now_and_then(request, 10); });
  EXPECT_EQ(first_batches(job_on(web("b/a.nc")), 12), expected);
}

TEST_F(Fetching, GoesOnAfterALongOutageAndStopsDuringOne) {
  write_data({.chunk = {1, 64, 64}});
  const std::string expected = first_batches(job_on("b/a.nc"), 4);
  environment_.set("GRIDSTREAM_RETRY_SECONDS", "0.05");
  const Dataset data = job_on("gs://b/a.nc");
  Stream stream = data.stream();
  twist_first(kHuge, {.status = 503});
  EXPECT_TRUE(refuses([&] { take(stream, 1); }, {"gs://b/a.nc", "503"}));
  twist_first(0, {});
  EXPECT_EQ(bytes_of(take(stream, 4)), expected);

  Job job = parse_job("patch = [32, 32]\ndevice = 'cpu'\nmemory.host = '9MiB'\n[field.data]\nfiles = 'gs://b/a.nc'");
  bool has_opened = false;
  const Dataset stoppable{job, {.interrupted = [&] { return has_opened && server_.counts().most_at_once > 0; }}};
  Stream stuck = stoppable.stream();
  twist_first(kHuge, {.fault = Twist::Fault::hang});
  has_opened = true;
  EXPECT_TRUE(refuses([&] { take(stuck); }, {"interrupted"}));
}

}  // namespace
}  // namespace gridstream::test
