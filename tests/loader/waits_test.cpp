// Waits that must end. Each test gives up after a while, so that a hang fails it and does not stop the suite.

#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "core/threads/interruption.hpp"
#include "loader/hold/engine.hpp"
#include "readers/geometry/areas/voronoi.hpp"

namespace gridstream::test {
namespace {

template <class Result>
bool arrives(const std::future<Result>& future) {
  return future.wait_for(std::chrono::seconds{20}) == std::future_status::ready;
}

// So Python's hook waits for the GIL, whose holder drops a stream, which waits for the one worker.
TEST(Waits, AHookMayWaitForTheOnlyWorker) {
  std::promise<void> hook_called, later_work_done;
  Reporter reporter{Hooks{}};
  Engine engine{plan_least_memory({}), 1, reporter};
  Workers& workers = engine.workers();
  bool is_first_call = true;
  const auto hook = [&](Index /*done*/) {
    if (!std::exchange(is_first_call, false)) return;
    hook_called.set_value();
    workers.start({.place = workers.place_in(workers.next_turn()),
                   .body = [](Index /*item*/) {},
                   .done = [&](const std::exception_ptr& /*error*/) { later_work_done.set_value(); }});
    EXPECT_TRUE(arrives(later_work_done.get_future()));
  };
  engine.run(
      1, 1, [&](Index /*item*/) { hook_called.get_future().wait(); }, {}, hook);
}

TEST(Waits, WorkStopsWhileOtherWorkHoldsTheOnlyWorker) {
  for (const bool is_remote : {false, true}) {
    std::promise<void> outage_over, stalled_work_done;
    Reporter reporter{Hooks{}};
    MemoryPlan memory = plan_least_memory({});
    memory.has_remote_sources = is_remote;
    Engine engine{memory, 1, reporter};
    Workers& workers = engine.workers();
    workers.start({.place = workers.place_in(workers.next_turn()),
                   .body = [&](Index /*item*/) { EXPECT_TRUE(arrives(outage_over.get_future())); },
                   .done = [&](const std::exception_ptr& /*error*/) { stalled_work_done.set_value(); }});
    const auto press_control_c = [](Index /*done*/) { fail(ErrorCode::interrupted, "interrupted"); };
    const auto never = [](Index /*item*/) { ADD_FAILURE(); };
    EXPECT_THROW(engine.run(
                     5000, 1, never, [](Index /*item*/, Needs& /*needs*/) {}, press_control_c),
                 Error);
    outage_over.set_value();
    EXPECT_TRUE(arrives(stalled_work_done.get_future()));
  }
}

TEST(Waits, RoomThatIsGivenBackWakesWhoeverWaitsForIt) {
  Pool pool{std::make_shared<Room>(10 * kMiB), {}, [] { return Buffer{}; }};
  auto earlier = pool.reserve(4 * kMiB);
  Pool::Share cutouts{pool, kHuge};
  ASSERT_NE(cutouts.add(0, 4 * kMiB), nullptr);
  ASSERT_NE(cutouts.add(1, kKiB), nullptr);
  cutouts.set_pinned(1, false);
  auto later = std::async(std::launch::async, [&] { return pool.reserve(4 * kMiB).has_value(); });
  // It takes the small cutout, and keeps the mutex until it waits for the pinned one.
  while (cutouts.take_lost().empty()) std::this_thread::yield();
  earlier.reset();
  EXPECT_TRUE(arrives(later));
  cutouts.remove(0);
  EXPECT_TRUE(later.get());
}

TEST(Waits, AnInterruptEndsAWaitForRoomAndLeavesItFree) {
  Pool pool{std::make_shared<Room>(10 * kMiB),
            {},
            [] { return Buffer{}; },
            [] { fail(ErrorCode::interrupted, "interrupted"); }};
  Pool::Share cutouts{pool, kHuge};
  ASSERT_NE(cutouts.add(0, 8 * kMiB), nullptr);
  auto waiting = std::async(std::launch::async, [&] { EXPECT_THROW(pool.reserve(4 * kMiB), Error); });
  EXPECT_TRUE(arrives(waiting));
  cutouts.remove(0);
  waiting.get();
  EXPECT_EQ(cutouts.fair_bytes(), 10 * kMiB);
}

TEST(Waits, VoronoiAreasLookForAnInterruptFromFirstToLast) {
  constexpr Index kPoints = 5000;
  std::vector<double> latitudes, longitudes;
  for (Index i = 0; i < kPoints; ++i) {
    latitudes.push_back(160 * ratio(i, kPoints) - 80);
    longitudes.push_back(137.5 * static_cast<double>(i));
  }
  // 5 times while the points are placed, at least once while the tree is built, and 5 times among the areas.
  for (const Index last : {1, 6, 11}) {
    Index polls = 0;
    const Interruptible by_test{[&] {
      if (++polls == last) fail(ErrorCode::interrupted, "interrupted");
    }};
    EXPECT_THROW(voronoi_areas(latitudes, longitudes), Error) << last;
  }
}

}  // namespace
}  // namespace gridstream::test
