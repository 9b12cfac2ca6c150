// The pool by itself, under far more threads than it has room for.

#include <atomic>
#include <thread>

#include "loader/fields/opened_job.hpp"
#include "loader/hold/gather.hpp"
#include "loader/memory/memory_plan.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using Pieces = Test;

TEST_F(Pieces, ManyThreadsGetRightCellsWhileReservationsFetchesAndCutoutsComeAndGo) {
  constexpr Index kSteps = 48;
  write("a.nc", {.times = ramp(kSteps), .lat = ramp(100, -50), .lon = ramp(200), .storage = {{4, 100, 100}, true}});
  Reporter reporter{hooks()};
  const OpenedJob opened{{.fields = {{.files = {"a.nc"}}}}, reporter};
  const Series& series = opened.fields()[0].series;
  constexpr Index kChunkBytes = Index{4} * 100 * 100 * 4;
  // Room for 4 of the 24 chunks, and 3 decoders.
  MemoryPlan memory = plan_memory({.budget_bytes = kGiB, .series = {&series}});
  memory.sizes.least_bytes = PieceShape{series.variables[0].description->layout}.decoded_cost_bytes();
  memory.sizes.decoders = 3;
  const Index budget_bytes = 4 * memory.sizes.least_bytes;
  const Budget budget = std::make_shared<Room>(budget_bytes);
  PieceCache pieces{budget, memory.sizes};

  std::atomic<Index> wrong = 0;
  const auto read_windows = [&](Index seed) {
    Dice dice{seed};
    std::vector<float> cells(Index{10} * 30);
    const Range all_steps{0, kSteps};
    for (int turn = 0; turn < 60; ++turn) {
      const Index step = dice.roll(0, kSteps - 1);
      const Index row = dice.roll(0, 90);
      const Index column = dice.roll(0, 170);
      read_window(pieces, {&series, step, 0, {{row, 1, 100}, 10}, {{column, 1, 200}, 30}, {&all_steps, 1}},
                  cells.data());
      for (Index i = 0; i < std::ssize(cells); ++i) {
        const Index y = row + i / 30 - 50;
        if (cells[i] != code(static_cast<double>(step), static_cast<double>(y), static_cast<double>(column + i % 30)))
          ++wrong;
      }
    }
  };
  std::atomic<Index> fetches = 0;
  const auto take_memory = [&](Index seed) {
    Dice dice{seed};
    Pool::Share cutouts{pieces.pool(), kHuge};
    for (Index turn = 0; turn < 100; ++turn) {
      std::ignore = pieces.pool().reserve(dice.roll(1, 2 * kChunkBytes));
      cutouts.note_batch(kChunkBytes);
      if (dice.flip()) pieces.pool().note_other_work();
      try {
        Pool::FetchRoom room{pieces.pool()};
        room.grow(kChunkBytes / 8, false);
        const Index size_bytes = dice.roll(1, kChunkBytes / 4);
        std::fill_n(room.allocate(size_bytes), size_bytes, std::byte{0xff});
        ++fetches;
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::memory);
      }
      if (std::byte* added = cutouts.add(turn, kChunkBytes / 4)) {
        std::fill_n(added, kChunkBytes / 4, std::byte{0xff});
        cutouts.set_pinned(turn, false);
      }
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(18);
    for (Index i = 0; i < 16; ++i) threads.emplace_back(read_windows, i);
    for (Index i = 0; i < 2; ++i) threads.emplace_back(take_memory, i);
  }
  EXPECT_EQ(wrong, 0);
  EXPECT_GT(fetches, 0);
  EXPECT_EQ(budget->free_bytes, budget_bytes);
  EXPECT_TRUE(pieces.pool().reserve(pieces.pool().spare_bytes()).has_value()) << "something is still pinned";
}

}  // namespace
}  // namespace gridstream::test
