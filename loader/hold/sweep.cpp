#include "loader/hold/sweep.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads/interruption.hpp"
#include "loader/memory/memory_plan.hpp"

namespace gridstream {
namespace {

/// Stays in the second-level cache between the stages that work on it.
constexpr Index kStripCells = 16 * kKiB;
constexpr Index kStripBytes = 2 * kStripCells * sizeof(float);

/// Buffers this small, for one thread, are among the 64 MiB that the program may use beside its budget. So a pass
/// works under the least budget that opens.
constexpr Index kCallersOwnBytes = kMiB;

Index reserved_bytes(Index threads, Index extra_bytes) {
  return std::max<Index>(extra_bytes - kCallersOwnBytes, 0) + (threads - 1) * (kStripBytes + extra_bytes);
}

/// Cuts [0, walk.count) after every `chunks` chunks.
std::vector<Index> cut_axis(const Walk& walk, Index chunk_length, Index chunks, Index alignment) {
  std::vector<Index> cuts{0};
  Index taken = 0;
  for (Index i = walk.run_length(0, chunk_length); i < walk.count; i += walk.run_length(i, chunk_length)) {
    const Index cut = i / alignment * alignment;
    if (++taken % chunks == 0 && cut > cuts.back()) cuts.push_back(cut);
  }
  cuts.push_back(walk.count);
  return cuts;
}

/// The variable whose chunks the tiles follow: that with the largest, among those that have steps if any has.
const Variable& leading_variable(const Extent& extent, Range variables) {
  const auto rank = [&](const Variable& variable) {
    return std::pair{!variable.is_static, variable.locate(extent.steps.begin).segment->source.layout->chunk_bytes()};
  };
  const auto chosen = std::span{extent.series->variables}.subspan(variables.begin, variables.size());
  return *std::max_element(chosen.begin(), chosen.end(),
                           [&](const Variable& a, const Variable& b) { return rank(a) < rank(b); });
}

}  // namespace

Range channels_of(const Series& series, Range variables) {
  return {series.variables[variables.begin].channels.begin, series.variables[variables.end - 1].channels.end};
}

Sweep::Sweep(const Extent& extent, Range variables, std::array<Index, 2> alignment)
    : extent_(extent), channels_(channels_of(*extent.series, variables)) {
  const Variable& largest = leading_variable(extent, variables);
  const Segment& segment = *largest.locate(extent.steps.begin).segment;
  const Layout& layout = *segment.source.layout;
  const Index chunk_bytes = PieceShape{layout}.decoded_cost_bytes();
  tile_bytes_ = std::max(chunk_bytes, kSweepTileBytes);

  // Small chunks are joined along x, then along y, then in time.
  const Walk rows{extent.cells.y, extent.rows};
  const Walk columns{extent.cells.x, extent.columns};
  const Index along_x = tile_bytes_ / chunk_bytes;
  const Index along_y = along_x / chunks_touched(segment, columns, false);
  const Index along_time = along_y / chunks_touched(segment, rows, true) / channels_.size();
  const GridMap& stored = segment.placement->cells;
  columns_ =
      cut_axis({stored.x.after(columns.cells), columns.count}, layout.chunk[layout.x_axis], along_x, alignment[1]);
  rows_ = cut_axis({stored.y.after(rows.cells), rows.count}, layout.chunk_rows(), std::max<Index>(along_y, 1),
                   alignment[0]);
  cut_steps(largest, std::max<Index>(along_time, 1));
}

void Sweep::cut_steps(const Variable& variable, Index chunks_in_tile) {
  Index step = extent_.steps.begin;
  for (Index chunk = 0; step < extent_.steps.end; ++chunk) {
    if (chunk % chunks_in_tile == 0) steps_.push_back(step);
    const Variable::Location at = variable.locate(step);
    const Index length = at.segment->source.layout->chunk_steps();
    step += std::min(at.remaining, length - at.index % length);
  }
  steps_.push_back(extent_.steps.end);
}

Sweep::Tile Sweep::tile(Index number) const {
  const Index across = std::ssize(columns_) - 1;
  const auto range = [](const std::vector<Index>& cuts, Index i) { return Range{cuts[i], cuts[i + 1]}; };
  return {range(steps_, number / windows()), range(rows_, number % windows() / across),
          range(columns_, number % across), channels_};
}

void Sweep::read(PieceCache& pieces, const Tile& tile, FunctionRef<void(const Strip&)> visit) const {
  const Index strip_rows = std::clamp<Index>(kStripCells / tile.columns.size(), 1, tile.rows.size());
  const Index strip_columns = std::min(kStripCells, tile.columns.size());
  std::vector<float> cells(strip_rows * strip_columns);
  for_each_map(extent_, tile, [&](const MapWindow& map) {
    for (Index row = tile.rows.begin; row < tile.rows.end; row += strip_rows) {
      const Range rows{row, std::min(row + strip_rows, tile.rows.end)};
      for (Index column = tile.columns.begin; column < tile.columns.end; column += strip_columns) {
        Interruptible::poll();
        const Range columns{column, std::min(column + strip_columns, tile.columns.end)};
        const std::span strip = std::span{cells}.first(rows.size() * columns.size());
        MapWindow window = map;
        window.rows = Walk::over(extent_.cells.y, rows);
        window.columns = Walk::over(extent_.cells.x, columns);
        read_window(pieces, window, strip.data());
        visit({map.step, map.channel, rows, columns, window, strip});
      }
    }
  });
}

void Sweep::read_all(Engine& engine, std::string_view task, Index width, FunctionRef<void(const Strip&)> visit) const {
  engine.run(
      task, tiles(), width, [&](Index number) { read(engine.pieces(), tile(number), visit); },
      [&](Index number, Needs& needs) {
        for_each_map(extent_, tile(number), [&](const MapWindow& map) { announce(engine.pieces(), map, needs); });
      });
}

void for_each_map(const Extent& extent, const Sweep::Tile& tile, FunctionRef<void(const MapWindow&)> visit) {
  MapWindow window{.series = extent.series,
                   .rows = Walk::over(extent.cells.y, tile.rows),
                   .columns = Walk::over(extent.cells.x, tile.columns),
                   .steps_to_keep = {&tile.steps, 1}};
  for (window.channel = tile.channels.begin; window.channel < tile.channels.end; ++window.channel) {
    for (window.step = tile.steps.begin; window.step < tile.steps.end; ++window.step) {
      if (extent.has(window.step)) visit(window);
    }
  }
}

Index Sweep::threads_with(const Engine& engine, Index extra_bytes) const {
  // The pool's least size is the first thread's tile. Each further thread needs room for one more, and some slack.
  const Index spare = std::max<Index>(engine.pool().spare_bytes(), 0) - reserved_bytes(1, extra_bytes);
  if (spare < 0) return 0;
  return std::min(engine.threads(), 1 + spare / (tile_bytes_ + tile_bytes_ / 2 + kStripBytes + extra_bytes));
}

ThreadLease Sweep::lease_threads(Engine& engine, Index extra_bytes) const {
  // Another stream may take the room between the look and the reservation.
  for (Index threads = threads_with(engine, extra_bytes); threads > 0; threads /= 2) {
    const Index needed_bytes = reserved_bytes(threads, extra_bytes);
    if (needed_bytes == 0) return {};
    if (auto memory = engine.pool().reserve(needed_bytes)) return {threads, std::move(memory)};
  }
  fail(ErrorCode::memory,
       "a pass over the data needs {} more than the memory budget has left; raise memory.host by that much, "
       "or close a stream",
       format_setting(std::max(reserved_bytes(1, extra_bytes) - engine.pool().spare_bytes(), kMiB)));
}

}  // namespace gridstream
