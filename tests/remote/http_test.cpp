
#include <algorithm>

#include "core/threads/interruption.hpp"
#include "storage/background.hpp"
#include "storage/glob.hpp"
#include "storage/http/recent_answers.hpp"
#include "tests/remote/served.hpp"

namespace gridstream::test {
namespace {

using namespace std::chrono_literals;

class Http : public Served {
 protected:
  Http() {
    for (Index i = 0; std::ssize(bytes_) < 100 * kKiB; ++i) bytes_ += std::to_string(i);
    write_text("b/o", bytes_);
  }

  static Words sorted_matches(const std::string& pattern) {
    Words matches = expand_glob(pattern, [](const Location&) { return false; });
    std::sort(matches.begin(), matches.end());
    return matches;
  }

  std::string bytes_;
};

TEST_F(Http, EachSchemeGivesAnyRangeOverOneConnection) {
  write_text("b/empty", "");
  write_text("b/a=b c+d é%", "odd");
  for (const std::string& bucket : Words{web("b"), "s3://b", "gs://b/"}) {
    const Location folder = Location::of(bucket);
    const auto object = folder.child("o").open();
    EXPECT_EQ(object->size_bytes(), std::ssize(bytes_));
    for (const Index offset : {0, 10'000, 50'000, 100'000}) {
      EXPECT_EQ(object->read_some(offset, 20'000), bytes_.substr(offset, 20'000));
    }
    EXPECT_EQ(folder.child("empty").open()->size_bytes(), 0);
    EXPECT_EQ(folder.child("a=b c+d é%").open()->read_some(0, 9), "odd");
    EXPECT_EQ(folder.child("absent").open_if_present(), nullptr);
    EXPECT_FALSE(folder.child("absent").exists());
  }
  EXPECT_EQ(server_.counts().connections, 1);
}

TEST_F(Http, TheRequestThatOpensAnObjectBringsEitherEnd) {
  const auto object = Location::of("s3://b/o").open({.size_bytes = 100, .from = FirstRead::From::end});
  EXPECT_EQ(object->read_some(std::ssize(bytes_) - 100, 100), bytes_.substr(bytes_.size() - 100));
  EXPECT_EQ(server_.counts().requests, 1);
}

TEST_F(Http, ManyReadsAreInFlightAtOnceAndHugeOnesAreSplit) {
  std::filesystem::resize_file("b/o", 20 * kMiB);
  const auto object = Location::of(web("b/o")).open({.size_bytes = 1});
  twist_first(kHuge, {.delay = 300ms});
  constexpr Index kReads = 40;
  std::string out(20 * kMiB, '?');
  const std::span room = std::as_writable_bytes(std::span{out});
  start_and_wait([&](const std::stop_token& stop, WhenDone done) {
    const auto start = [&](Index i, const WhenDone& fetched) {
      object->start_read(i * 10, i < kReads ? room.subspan(i * 10, 10) : room.subspan(i * 10), stop, fetched);
    };
    start_each(kReads + 1, start, std::move(done));
  });
  EXPECT_TRUE(out == read_text("b/o"));
  EXPECT_EQ(server_.counts().requests, kReads + 3);
  EXPECT_GT(server_.counts().most_at_once, kReads / 2);
}

TEST_F(Http, PassingFaultsCostOnlyTime) {
  using Fault = Twist::Fault;
  const auto object = Location::of(web("b/o")).open();
  std::vector<Twist> twists{{.status = 408}, {.status = 429}, {.status = 500}, {.status = 503}};
  for (const Fault fault :
       {Fault::hang_up, Fault::cut_body, Fault::short_range, Fault::shifted_range, Fault::ignore_range}) {
    twists.push_back({.fault = fault});
  }
  for (const Twist& twist : twists) {
    twist_first(2, twist);
    EXPECT_EQ(object->read_some(30'000, 5'000), bytes_.substr(30'000, 5'000));
    twist_first(1, twist);
    EXPECT_EQ(Location::of(web("b/o")).open()->read_some(0, 16'000), bytes_.substr(0, 16'000));
  }
}

TEST_F(Http, AReadThatHangsIsAskedAgain) {
  twist_first(1, {.fault = Twist::Fault::hang});
  EXPECT_EQ(Location::of(web("b/o")).open()->read_some(0, 9), bytes_.substr(0, 9));
  EXPECT_EQ(server_.counts().connections, 2);
}

TEST_F(Http, ALongOutageNamesTheUrlAndLeavesTheObjectUsable) {
  environment_.set("GRIDSTREAM_RETRY_SECONDS", "0.2");
  const auto object = Location::of("s3://b/o").open();
  twist_first(kHuge, {.status = 503});
  EXPECT_TRUE(refuses([&] { (void)object->read_some(50'000, 9); }, {"s3://b/o", "503", "try again"}));
  EXPECT_LT(server_.counts().requests, 8) << "the pauses must grow";
  twist_first(0, {});
  EXPECT_EQ(object->read_some(50'000, 9), bytes_.substr(50'000, 9));
}

TEST_F(Http, AnInterruptEndsAWaitAndAPause) {
  for (const Twist& twist :
       {Twist{.fault = Twist::Fault::hang}, Twist{.status = 503, .headers = "Retry-After: 60\r\n"}}) {
    twist_first(kHuge, twist);
    const Interruptible scope{[&] {
      if (server_.counts().requests > 0) fail(ErrorCode::interrupted, "stop");
    }};
    EXPECT_TRUE(refuses([&] { (void)Location::of(web("b/o")).open(); }, {"stop"}));
    EXPECT_EQ(server_.counts().requests, 1);
  }
}

TEST_F(Http, OnlyAnAbsentKeyIsAbsent) {
  const Location location = Location::of("s3://b/o");
  twist_first(kHuge, {.status = 403, .body = "<Error><Code>AccessDenied</Code></Error>"});
  EXPECT_TRUE(refuses([&] { (void)location.open_if_present(); }, {"s3://b/o", "403 AccessDenied", "unsigned"}));
  EXPECT_TRUE(refuses([&] { (void)location.object_stamp(); }, {"403"}));
  twist_first(kHuge, {.status = 404, .body = "<Error><Code>NoSuchBucket</Code></Error>"});
  EXPECT_TRUE(refuses([&] { (void)location.open_if_present(); }, {"NoSuchBucket"}));
  twist_first(kHuge, {.status = 204});
  EXPECT_TRUE(refuses([&] { (void)location.open_if_present(); }, {"204"}));
}

TEST_F(Http, AnotherVersionOfAnObjectIsNeverData) {
  const auto object = Location::of(web("b/o")).open();
  age("b/o");
  EXPECT_TRUE(refuses([&] { (void)object->read_some(50'000, 9); }, {"b/o", "changed"}));
  std::filesystem::remove("b/o");
  EXPECT_TRUE(refuses([&] { (void)object->read_some(50'000, 9); }, {"b/o", "deleted"}));
}

TEST_F(Http, AServerThatCannotGivePartsIsRefused) {
  std::filesystem::resize_file("b/o", 100 * kMiB);
  const auto object = Location::of(web("b/o")).open();
  twist_first(kHuge, {.fault = Twist::Fault::ignore_range});
  EXPECT_TRUE(refuses([&] { (void)object->read_some(90 * kMiB, 9); }, {"ignores Range"}));
  twist_first(kHuge, {.headers = "Content-Encoding: gzip\r\n"});
  EXPECT_TRUE(refuses([&] { (void)object->read_some(kMiB, 9); }, {"Content-Encoding"}));
}

TEST_F(Http, ListingsArePagedAndServeGlobs) {
  std::filesystem::create_directories("b/many");
  std::filesystem::create_directories("b/x/a&b");
  for (Index i = 0; i < 1'050; ++i) write_text(fmt::format("b/many/{:04}", i), "");
  write_text("b/x/a&b/1.nc", "1");
  write_text("b/x/2.nc", "22");
  EXPECT_EQ(Location::of("gs://b/many").list().size(), 1'050U);
  EXPECT_EQ(server_.counts().requests, 2);
  EXPECT_EQ(sorted_matches("s3://b/many/10[0-1]?").size(), 20U);
  EXPECT_EQ(sorted_matches("s3://b/x/**/*.nc"), (Words{"s3://b/x/2.nc", "s3://b/x/a&b/1.nc"}));
  EXPECT_EQ(sorted_matches(web("b/x/{2,3}.nc")), Words{web("b/x/2.nc")});
  EXPECT_TRUE(refuses([&] { sorted_matches(web("b/x/*.nc")); }, {"cannot list"}));

  const FileStamp stamp = Location::of("s3://b/x/2.nc").object_stamp();
  const http::RecentAnswers answers;
  sorted_matches("s3://b/x/*.nc");
  twist_first(0, {});
  EXPECT_EQ(Location::of("s3://b/x/2.nc").object_stamp(), stamp);
  EXPECT_FALSE(Location::of("s3://b/x/zarr.json").exists());
  EXPECT_EQ(server_.counts().requests, 0) << "the listing has told";

  twist_first(kHuge, {.status = 200, .body = "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"});
  EXPECT_TRUE(refuses([&] { (void)Location::of("s3://b/y").list(); }, {"not a whole listing"}));
}

}  // namespace
}  // namespace gridstream::test
