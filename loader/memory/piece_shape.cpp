#include "loader/memory/piece_shape.hpp"

#include "core/memory.hpp"
#include "readers/codecs/blosc_blocks.hpp"
#include "readers/formats/chunks/array_reader.hpp"

namespace gridstream {
namespace {

/// Smaller pieces would spend more on bookkeeping than they save.
constexpr Index kLeastPieceBytes = 64 * kKiB;
constexpr Index kEntryBytes = 192;

}  // namespace

Index pool_cost(Index size_bytes) { return Buffer::footprint(size_bytes) + kEntryBytes; }

PieceShape::PieceShape(const Layout& layout) : steps(layout.chunk_steps()), size_bytes(layout.chunk_bytes()) {
  if (size_bytes < kLeastPieceBytes || !accepts_parts(layout)) return;
  const Index maps = product(layout.chunk) / (layout.chunk_rows() * layout.chunk[layout.x_axis]);
  const bool maps_lie_whole =
      (layout.y_axis < 0 || layout.y_axis == layout.rank() - 2) && layout.x_axis == layout.rank() - 1;
  // A map that is smaller than a block would decode that block again for each of its neighbours.
  if (const Index block = block_bytes(layout); maps_lie_whole && block > 0 && size_bytes / maps >= block) {
    steps = 1;
    count = maps;
    size_bytes /= maps;
    decodes_alone = true;
    return;
  }
  if (layout.time_axis != 0 || steps == 1) return;
  const Index step_bytes = size_bytes / steps;
  count = ceil_div(steps, ceil_div(kLeastPieceBytes, step_bytes));
  steps = ceil_div(steps, count);
  count = ceil_div(layout.chunk_steps(), steps);
  size_bytes = steps * step_bytes;
}

PieceShape PieceShape::in_pool(const Source& source) {
  constexpr Index kLeastBlocks = 8;  // So that the unused end of the last one hardly counts.
  const Layout& layout = *source.layout;
  PieceShape shape{layout};
  const bool has_long_chunks = layout.y_axis < 0 || layout.holds_variables;
  if (!has_long_chunks || !accepts_parts(layout) || layout.x_axis != layout.rank() - 1) return shape;
  const Index block = blosc_block_bytes(layout);
  const bool has_blocks =
      block > 0 && block % gridstream::size_bytes(layout.type) == 0 && layout.chunk_bytes() >= kLeastBlocks * block;
  if (!has_blocks || source.file->is_remote()) return shape;
  shape.count = ceil_div(layout.chunk_bytes(), block);
  shape.size_bytes = block;
  shape.decodes_alone = shape.is_block = true;
  return shape;
}

}  // namespace gridstream
