#include "loader/engine/pool_gather.hpp"

namespace gridstream {

bool PoolGather::operator()(const StoredWindow& window, FunctionRef<void(const Rect&)> visit) const {
  const Source& source = *window.source;
  const Layout& layout = *source.layout;
  const Index cell_bytes = size_bytes(layout.type);
  // Listed cells come back to a tile many times.
  if (once && can_read_in_passing(layout) && !window.columns.cells.listed) {
    ChunkPool::Bypass tiles{pool, source, counters};
    return for_each_chunk_part(window, [&](const ChunkPart& part) {
      Rect rect = part.rect;
      rect.data = tiles.read(part.chunk, part.chunks_ahead) + part.first_cell * cell_bytes;
      visit(rect);
      return true;
    });
  }
  const PieceShape shape{layout};
  const Index first_step =
      layout.time_axis < 0 ? 0 : window.map[layout.time_axis] / layout.chunk_steps() * layout.chunk_steps();
  const auto also_keep = [&](Index piece) {
    const Index step = first_step + piece * shape.steps;
    return step < layout.steps() && is_worth_keeping({step, step + shape.steps});
  };
  return for_each_chunk_part(window, [&](const ChunkPart& part) {
    const Index offset_bytes = part.first_cell * cell_bytes;
    const ChunkPool::Pin pin =
        pool.acquire({source, part.chunk, offset_bytes / shape.size_bytes, also_keep}, wait, counters);
    if (!pin) return false;
    Rect rect = part.rect;
    rect.data = pin.data() + offset_bytes % shape.size_bytes;
    visit(rect);
    return true;
  });
}

}  // namespace gridstream
