#include "loader/engine/sweep.hpp"

#include "loader/engine/memory_plan.hpp"

namespace gridstream {
namespace {

/// Stays in the second-level cache between the stages that work on it.
constexpr Index kStripCells = 16 * kKiB;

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

}  // namespace

Sweep::Sweep(const Extent& extent, std::array<Index, 2> alignment) : extent_(extent) {
  const auto layout_at_start = [&](const Variable& variable) -> const Layout& {
    return *variable.locate(extent.steps.begin).segment->source.layout;
  };
  const Variable& largest = *std::max_element(extent.series->variables.begin(), extent.series->variables.end(),
                                              [&](const Variable& a, const Variable& b) {
                                                return std::pair{!a.is_static, layout_at_start(a).chunk_bytes()} <
                                                       std::pair{!b.is_static, layout_at_start(b).chunk_bytes()};
                                              });
  const Segment& segment = *largest.locate(extent.steps.begin).segment;
  const Layout& layout = *segment.source.layout;
  const Index chunk_bytes = PieceShape{layout}.cost_bytes() * PieceShape{layout}.count;
  tile_bytes_ = std::max(chunk_bytes, kSweepTileBytes);

  // Small chunks are joined along x, then along y, then in time.
  const Walk rows{extent.cells.y, extent.rows};
  const Walk columns{extent.cells.x, extent.columns};
  const Index along_x = tile_bytes_ / chunk_bytes;
  const Index along_y = along_x / chunks_touched(segment, columns, false);
  const Index along_time = along_y / chunks_touched(segment, rows, true) / std::ssize(extent.series->channels);
  const GridMap& stored = segment.placement->cells;
  columns_ =
      cut_axis({stored.x.after(columns.cells), columns.count}, layout.chunk[layout.x_axis], along_x, alignment[1]);
  rows_ = cut_axis({stored.y.after(rows.cells), rows.count}, layout.chunk[layout.y_axis], std::max<Index>(along_y, 1),
                   alignment[0]);
  Index taken = 0;
  for (Index step = extent.steps.begin; step < extent.steps.end;) {
    if (taken++ % std::max<Index>(along_time, 1) == 0) steps_.push_back(step);
    const Variable::Location at = largest.locate(step);
    const Index length = at.segment->source.layout->chunk_steps();
    step += std::min(at.remaining, length - at.index % length);
  }
  steps_.push_back(extent.steps.end);
}

Sweep::Tile Sweep::tile(Index number) const {
  const Index across = std::ssize(columns_) - 1;
  const auto range = [](const std::vector<Index>& cuts, Index i) { return Range{cuts[i], cuts[i + 1]}; };
  return {range(steps_, number / windows()), range(rows_, number % windows() / across),
          range(columns_, number % across)};
}

void Sweep::read(ChunkPool& pool, const Tile& tile, const Workers::Stop& stop,
                 FunctionRef<void(const Strip&)> visit) const {
  const Index strip_rows = std::clamp<Index>(kStripCells / tile.columns.size(), 1, tile.rows.size());
  std::vector<float> cells(strip_rows * tile.columns.size());

  for (Index channel = 0; channel < std::ssize(extent_.series->channels); ++channel) {
    for (Index step = tile.steps.begin; step < tile.steps.end; ++step) {
      for (Index row = tile.rows.begin; extent_.has(step) && row < tile.rows.end; row += strip_rows) {
        if (stop) return;
        const Range rows{row, std::min(row + strip_rows, tile.rows.end)};
        const std::span strip = std::span{cells}.first(rows.size() * tile.columns.size());
        const MapWindow window{extent_.series,
                               step,
                               channel,
                               Walk::over(extent_.cells.y, rows),
                               Walk::over(extent_.cells.x, tile.columns),
                               {&tile.steps, 1}};
        read_window(pool, window, strip.data());
        visit({step, channel, rows, tile.columns, window, strip});
      }
    }
  }
}

ThreadLease Sweep::lease_threads(Engine& engine, Index extra_bytes) const {
  constexpr Index kStripBytes = 2 * kStripCells * sizeof(float);
  // The pool's least size is the first thread's tile. Each further thread needs room for one more, and some slack.
  const Index spare = std::max<Index>(engine.pool().spare_bytes() - extra_bytes, 0);
  const Index threads =
      std::min(engine.threads(), 1 + spare / (tile_bytes_ + tile_bytes_ / 2 + kStripBytes + extra_bytes));
  return {threads, engine.pool().reserve((threads - 1) * kStripBytes + threads * extra_bytes)};
}

}  // namespace gridstream
