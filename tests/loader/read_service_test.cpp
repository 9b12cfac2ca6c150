// Fetching ahead, on storage that counts as remote. Nothing here is timed: a read that must overlap waits for the
// other.

#include <latch>
#include <thread>

#include "core/threads/completion.hpp"
#include "loader/fields/opened_job.hpp"
#include "loader/hold/sweep.hpp"
#include "tests/storage/watched_storage.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

class Service : public Test {
 protected:
  static constexpr Index kSteps = 48;
  static constexpr Index kMapBytes = Index{200} * 400 * 4;

  Service() {
    write("a.nc",
          {.times = ramp(kSteps), .lat = ramp(200, -50, 0.5), .lon = ramp(400, 0, 0.5), .storage = {{1, 200, 400}}});
    storage_.counts_as_remote = true;
    opened_.emplace(Job{.fields = {{.files = {WatchedStorage::url("a.nc")}}}}, reporter_);
  }

  [[nodiscard]] const Series& series() const { return opened_->fields()[0].series; }

  [[nodiscard]] MapWindow map_at(Index step) const {
    return {&series(), step, 0, {{0, 1, 200}, 200}, {{0, 1, 400}, 400}};
  }

  /// Item i reads `maps` maps from step i * `stride` on. Returns how many came out wrong.
  Index read_items(Engine& engine, Index count, Index maps, Index stride) const {
    std::atomic<Index> wrong = 0;
    const auto body = [&](Index item) {
      std::vector<float> cells(kMapBytes / 4);
      for (Index step = item * stride; step < item * stride + maps; ++step) {
        read_window(engine.pieces(), map_at(step), cells.data());
        if (cells[0] != code(static_cast<double>(step), -50, 0)) ++wrong;
      }
    };
    engine.run(count, kHuge, body, [&](Index item, Needs& needs) {
      for (Index i = 0; i < maps; ++i) announce(engine.pieces(), map_at(item * stride + i), needs);
    });
    return wrong;
  }

  WatchedStorage storage_;
  Reporter reporter_{hooks()};
  std::optional<OpenedJob> opened_;
};

TEST_F(Service, OneThreadKeepsManyReadsInFlight) {
  constexpr Index kReads = 20;
  std::latch all_in_flight{kReads};
  storage_.before_read = [&](const Location& /*location*/, Range bytes) {
    if (bytes.size() >= kMapBytes) all_in_flight.arrive_and_wait();
  };
  Engine engine{plan_memory({.budget_bytes = 256 * kMiB, .series = {&series()}}), 1, reporter_};
  EXPECT_EQ(read_items(engine, kReads, 1, 1), 0);
}

TEST_F(Service, ItemsThatWantOneChunkFetchItOnce) {
  std::atomic<Index> read_bytes = 0;
  storage_.before_read = [&](const Location& /*location*/, Range bytes) {
    if (bytes.size() >= kMapBytes) read_bytes += bytes.size();
  };
  Engine engine{plan_memory({.budget_bytes = 256 * kMiB, .series = {&series()}}), 3, reporter_};
  EXPECT_EQ(read_items(engine, 40, 4, 1), 0);
  EXPECT_EQ(read_bytes / kMapBytes, 43);
}

TEST_F(Service, ItemsLargerThanTheRoomEndUnderTheLeastBudgetOnAnyThreads) {
  for (const Index threads : {1, 2, 64}) {
    Engine engine{plan_least_memory({.series = {&series()}}), threads, reporter_};
    EXPECT_EQ(read_items(engine, 5, 24, 6), 0) << threads;
    engine.pool().wait_for_fetches();
    Pool::FetchRoom room{engine.pool()};
    room.grow(kHuge, false);
    EXPECT_EQ(room.size_bytes(), engine.pool().room_for_fetches());
  }
}

TEST_F(Service, AFailedFetchReachesTheCallerAndIsForgotten) {
  std::atomic<bool> is_down = true;
  storage_.before_read = [&](const Location& /*location*/, Range bytes) {
    if (is_down && bytes.size() >= kMapBytes) fail(ErrorCode::io, "the server is down");
  };
  for (const MemoryPlan& memory :
       {plan_memory({.budget_bytes = 64 * kMiB, .series = {&series()}}), plan_least_memory({.series = {&series()}})}) {
    for (const Index threads : {1, 2, 64}) {
      Engine engine{memory, threads, reporter_};
      is_down = true;
      EXPECT_TRUE(refuses([&] { read_items(engine, 40, 4, 1); }, {"the server is down"}));
      is_down = false;
      EXPECT_EQ(read_items(engine, 40, 4, 1), 0);
    }
  }
}

TEST_F(Service, FetchesBorrowFromThePoolAndLeaveItToPiecesThatAllFit) {
  // The stored maps are smaller than pieces, so their buffers are of no use to the pool afterwards.
  write(
      "a.nc",
      {.times = ramp(kSteps), .lat = ramp(200, -50, 0.5), .lon = ramp(400, 0, 0.5), .storage = {{1, 200, 400}, true}});
  opened_.emplace(Job{.fields = {{.files = {WatchedStorage::url("a.nc")}}}}, reporter_);
  MemoryPlan memory = plan_least_memory({.series = {&series()}});
  memory.budget_bytes += (kSteps + 1) * pool_cost(kMapBytes) - memory.sizes.least_bytes;
  Engine engine{memory, 1, reporter_};
  EXPECT_GT(engine.pool().room_for_fetches(), memory.sizes_for(1).fetch_bytes + 10 * kMapBytes);
  EXPECT_EQ(read_items(engine, kSteps, 1, 1), 0);
  storage_.reads = 0;
  EXPECT_EQ(read_items(engine, kSteps, 1, 1), 0);
  EXPECT_EQ(storage_.reads, 0);
}

TEST_F(Service, AFetchGivesBackItsRoomOnceItIsDecoded) {
  Engine engine{plan_least_memory({.series = {&series()}}), 1, reporter_};
  const auto free_room = [&] {
    Pool::FetchRoom room{engine.pool()};
    room.grow(kHuge, false);
    return room.size_bytes();
  };
  const auto body = [&](Index /*item*/) {
    EXPECT_LT(free_room(), engine.pool().room_for_fetches());
    std::vector<float> cells(kMapBytes / 4);
    read_window(engine.pieces(), map_at(0), cells.data());
    EXPECT_EQ(free_room(), engine.pool().room_for_fetches());
  };
  engine.run(1, 1, body, [&](Index /*item*/, Needs& needs) { announce(engine.pieces(), map_at(0), needs); });
}

TEST_F(Service, WithoutRoomEachThreadWorksOrOneForEveryTwoDecodersWhereThreadsShareThose) {
  constexpr Index kItems = 12;
  for (const auto& [threads, decoders] : {std::pair{kItems, kItems}, {4 * kItems, 2 * kItems}}) {
    MemoryPlan memory = plan_least_memory({.series = {&series()}});
    memory.budget_bytes += memory.scratch_bytes(decoders - 1);
    memory.sizes.decoders = decoders;
    Engine engine{memory, threads, reporter_};
    std::latch all_at_work{kItems};
    std::atomic<Index> ended = 0;
    const auto meet = [&](Index /*item*/) {
      all_at_work.arrive_and_wait();
      ++ended;
    };
    engine.run(kItems, kHuge, meet, [&](Index item, Needs& needs) {
      for (Index i = 0; i < 4; ++i) announce(engine.pieces(), map_at(4 * item + i), needs);
    });
    EXPECT_EQ(ended, kItems);
  }
}

TEST_F(Service, MoreFetchesAreInFlightOnceChunksHaveProvedSmall) {
  write("a.nc", {.times = ramp(4 * kSteps),
                 .lat = ramp(200, -50, 0.5),
                 .lon = ramp(400, 0, 0.5),
                 .storage = {{1, 200, 400}, true}});
  opened_.emplace(Job{.fields = {{.files = {WatchedStorage::url("a.nc")}}}}, reporter_);
  Engine engine{plan_least_memory({.series = {&series()}}), 1, reporter_};
  EXPECT_EQ(read_items(engine, 4 * kSteps, 1, 1), 0);

  // The room would not hold so many maps as they are decoded. The first pass has left only its last maps in the pool.
  const Index reads = engine.pool().room_for_fetches() / kMapBytes + 1;
  std::latch all_in_flight{reads};
  std::atomic<Index> begun = 0;
  storage_.before_read = [&](const Location& /*location*/, Range /*bytes*/) {
    if (++begun <= reads) all_in_flight.arrive_and_wait();
  };
  EXPECT_EQ(read_items(engine, reads, 1, 1), 0);
}

TEST(FetchGauge, FollowsRecentFetchesBetweenAQuarterAndAllOfTheMost) {
  FetchGauge gauge;
  const auto likely_after = [&](Index asked_bytes) {
    for (int fetch = 0; fetch < 300; ++fetch) gauge.note(kMiB, asked_bytes);
    return gauge.likely_bytes(1000);
  };
  EXPECT_EQ(gauge.likely_bytes(1000), 1000);
  EXPECT_EQ(likely_after(kMiB / 2), 625);
  EXPECT_EQ(likely_after(0), 250);
  EXPECT_EQ(likely_after(2 * kMiB), 1000);
}

TEST_F(Service, WhileStalledWorkHoldsAllTheRoomOtherWorkRunsAndStops) {
  constexpr Index kStalled = 200;  // More than there are listers.
  std::latch outage{1};
  storage_.before_read = [&](const Location& /*location*/, Range bytes) {
    if (bytes.size() >= kMapBytes) outage.wait();
  };
  Engine engine{plan_least_memory({.series = {&series()}}), 1, reporter_};
  std::atomic<Index> ran = 0;
  const auto start = [&](Workers::Turn turn, bool reads, std::latch& ended, const std::stop_token& stop = {}) {
    const auto list = [&, turn, reads](Index /*item*/, Needs& needs) {
      if (reads) announce(engine.pieces(), map_at(turn % kSteps), needs);
    };
    const auto end = [&ended](const std::exception_ptr& /*error*/) { ended.count_down(); };
    engine.service().start({turn, {0, 1}, kHuge, list, [&](Index /*item*/) { ++ran; }, end, stop});
  };
  std::latch stalled_ended{kStalled};
  for (Index turn = 1; turn <= kStalled; ++turn) start(turn, true, stalled_ended);
  std::latch others_ended{2};
  std::stop_source stopper;
  start(kStalled + 2, false, others_ended);
  start(kStalled + 1, true, others_ended, stopper.get_token());
  stopper.request_stop();
  others_ended.wait();
  EXPECT_EQ(ran, 1);
  outage.count_down();
  stalled_ended.wait();
  EXPECT_EQ(ran, 1 + kStalled);
}

TEST_F(Service, ItemsWhoseAnnouncingWaitsAreListedTogetherAndRunInOrder) {
  constexpr Index kItems = 3000;  // More than may be listed at once.
  constexpr Index kTogether = 8;
  Engine engine{plan_least_memory({.series = {&series()}}), 1, reporter_};
  std::latch all_listing{kTogether};
  const auto list = [&](Index item, Needs& needs) {
    if (item < kTogether) all_listing.arrive_and_wait();
    if (item < kSteps) announce(engine.pieces(), map_at(item), needs);
  };
  Index next = 0;
  Completion completion;
  engine.service().start({.items = {0, kItems},
                          .announce = list,
                          .body = [&](Index item) { EXPECT_EQ(item, next++); },
                          .done = [&](std::exception_ptr error) { completion.finish(std::move(error)); },
                          .announce_waits = true});
  completion.wait([] {}, [] {});
  EXPECT_EQ(next, kItems);
}

TEST(FetchRoom, LeavesOneChunkToTheItemsAndHoldsUpAReservation) {
  std::atomic<bool> has_waited = false;
  Pool pool{std::make_shared<Room>(10 * kMiB),
            {.least_bytes = 4 * kMiB, .fetch_share = 1},
            [] { return Buffer{}; },
            [&] { has_waited = true; }};
  std::optional<Pool::FetchRoom> room{pool};
  room->grow(8 * kMiB, false);
  EXPECT_EQ(room->size_bytes(), 6 * kMiB);
  room->allocate(5 * kMiB);
  EXPECT_TRUE(refuses([&] { room->allocate(2 * kMiB); }, {"no room"}));
  Pool::Share cutouts{pool, kHuge};
  EXPECT_EQ(cutouts.add(0, kKiB), nullptr);

  std::atomic<bool> has_reserved = false;
  std::jthread reserving{[&] { has_reserved = pool.reserve(2 * kMiB).has_value(); }};
  while (!has_waited && !has_reserved) std::this_thread::yield();
  EXPECT_FALSE(has_reserved);
  room.reset();
  reserving.join();
  EXPECT_TRUE(has_reserved);
}

TEST(FetchRoom, IsHalvedWhileAStreamWantsThePoolForItsPieces) {
  Pool pool{std::make_shared<Room>(120 * kMiB), {.fetch_share = 6}, [] { return Buffer{}; }};
  for (const auto& [wanted_mib, room_mib] : {std::pair{0, 20}, {105, 15}, {120, 10}}) {
    const Pool::Share pieces{pool, wanted_mib * kMiB};
    EXPECT_EQ(pool.room_for_fetches(), room_mib * kMiB);
  }
}

TEST(FetchRoom, IsLeftByCutoutsOnceTheDiskHasTurnedSlow) {
  Pool pool{std::make_shared<Room>(100 * kMiB), {}, [] { return Buffer{}; }};
  const Pool::Share cutouts{pool, kHuge, 0};
  EXPECT_EQ(cutouts.fair_bytes(), 100 * kMiB);
  Pool::FetchRoom room{pool};
  EXPECT_FALSE(room.grow(8 * kMiB, true));
  EXPECT_TRUE(room.grow(7 * kMiB, true));
  EXPECT_EQ(cutouts.fair_bytes(), 90 * kMiB);
}

TEST(ChunkParts, WithinAnyRangesCoverEachCellOnce) {
  Dice dice{3};
  for (int turn = 0; turn < 300; ++turn) {
    ChunkPart part{.first_cell = 5000, .rect = {.rows = {2, dice.roll(3, 12)}, .columns = {1, dice.roll(2, 12)}}};
    part.rect.row_step = dice.pick({40, -40, 1, -2});
    part.rect.column_step = std::abs(part.rect.row_step) == 40 ? dice.pick({1, -1, 3}) : dice.pick({30, -30});
    const Index length = dice.roll(1, 150);
    Index cells = 0;
    for (Index at = part.cells().begin; at < part.cells().end; at += length) {
      for_each_part_within(part, {at, at + length}, [&](const ChunkPart& within) {
        const Rect& rect = within.rect;
        cells += rect.rows.size() * rect.columns.size();
        EXPECT_TRUE(within.cells().begin >= at && within.cells().end <= at + length) << turn;
        EXPECT_EQ(within.first_cell,
                  5000 + (rect.rows.begin - 2) * rect.row_step + (rect.columns.begin - 1) * rect.column_step);
      });
    }
    EXPECT_EQ(cells, part.rect.rows.size() * part.rect.columns.size()) << turn;
  }
}

TEST(Shares, StreamsInTurnKeepHalfEachAndAnIdleOneKeepsNothing) {
  const Index each = pool_cost(kMiB);
  Pool pool{std::make_shared<Room>(8 * each), {}, [] { return Buffer{}; }};
  const auto fill = [](Pool::Share& share, Index first) {
    Index added = 0;
    while (share.add(first + added, kMiB) != nullptr) share.set_pinned(first + added++, false);
    return added;
  };
  Pool::Share train{pool, kHuge};
  EXPECT_EQ(fill(train, 0), 8);
  Pool::Share val{pool, kHuge};
  EXPECT_EQ(fill(val, 0), 4);
  EXPECT_EQ(train.take_lost(), (std::vector<Index>{7, 6, 5, 4}));
  EXPECT_EQ(fill(train, 4), 0);
  for (int batch = 0; batch < 20; ++batch) val.note_batch(kMiB);
  EXPECT_EQ(fill(val, 4), 4);
  EXPECT_EQ(train.take_lost(), (std::vector<Index>{3, 2, 1, 0}));
}

TEST(Shares, AnIdleStreamDoesNotMakeRoomAtItsOwnCost) {
  Pool pool{std::make_shared<Room>(2 * pool_cost(kMiB)), {}, [] { return Buffer{}; }};
  Pool::Share idle{pool, kHuge};
  ASSERT_NE(idle.add(0, kMiB), nullptr);
  idle.set_pinned(0, false);
  Buffer loan = pool.lend(kMiB, nullptr);
  pool.note_other_work();
  EXPECT_EQ(idle.add(1, kMiB), nullptr);
  EXPECT_TRUE(idle.take_lost().empty());
  pool.give_back(std::move(loan));
}

TEST_F(Service, WorkThatBeganOnAQuickDiskIsAnnouncedOnceThatTurnsSlow) {
  Engine engine{plan_least_memory({}), 1, reporter_};
  std::vector<Index> done;
  std::atomic<Index> announced = 0;
  const auto body = [&](Index item) {
    done.push_back(item);
    ReadPace& pace = engine.pieces().reader().pace();
    while (item == 3 && !pace.is_slow())
      pace.time(0, [] { std::this_thread::sleep_for(std::chrono::milliseconds{1}); });
  };
  engine.run(8, 1, body, [&](Index item, Needs& /*needs*/) { announced += 1 << item; });
  EXPECT_EQ(done, (std::vector<Index>{0, 1, 2, 3, 4, 5, 6, 7}));
  EXPECT_EQ(announced, 0b11110000);
}

TEST(ReadPace, ReadsThatTakeLongOnTheProcessorDoNotMakeTheDiskSlow) {
  ReadPace pace;
  const auto keep_busy = [] {
    const Stopwatch clock;
    while (clock.nanoseconds() < 500'000) {
    }
  };
  for (int read = 0; read < 20; ++read) pace.time(0, keep_busy);
  EXPECT_FALSE(pace.is_slow());
}

}  // namespace
}  // namespace gridstream::test
