#include "loader/hold/gather.hpp"

#include <algorithm>

#include "loader/hold/cutouts/cutout.hpp"
#include "loader/hold/disk/disk_pool.hpp"
#include "loader/memory/piece_shape.hpp"
#include "loader/read/in_place.hpp"

namespace gridstream {
namespace {

/// Whether a window's cells go straight into place. Tiles do, and blocks where the window takes most of a large map.
bool is_passed(const MapWindow& window, const StoredWindow& stored) {
  const Layout& layout = *stored.source->layout;
  // Listed cells come back to a tile many times.
  if (!window.once || window.disk != nullptr || stored.columns.cells.listed || !PassingRoom::suits(layout))
    return false;
  if (is_tiled(layout)) return true;
  const Index map_cells = layout.chunk_rows() * layout.chunk[layout.x_axis];
  return PieceShape{layout}.decodes_alone && map_cells * size_bytes(layout.type) >= 2 * block_bytes(layout) &&
         2 * stored.rows.count * stored.columns.count >= map_cells;
}

/// Its rectangles have the packing of their source.
bool gather_stored(PieceCache& pieces, const MapWindow& window, bool wait, ReadCounters& counters,
                   FunctionRef<void(const Rect&)> visit) {
  if (const auto cells = window.cutout != nullptr ? window.cutout->find(window) : std::nullopt) {
    visit(*cells);
    return true;
  }
  const StoredWindow stored = stored_window(window);
  if (is_used_in_place(*stored.source)) {
    visit_in_place(stored, visit);
    return true;
  }
  pieces.reader().verify(*stored.source->file);
  if (is_passed(window, stored)) {
    Decoders::Reading{pieces.decoders(), *stored.source, counters}.pass(stored, visit);
    return true;
  }
  const int time_axis = stored.source->layout->time_axis;
  const Index to_series = window.step - (time_axis < 0 ? 0 : stored.map[time_axis]);
  const auto is_worth_keeping = [&](Range steps) {
    return std::any_of(window.steps_to_keep.begin(), window.steps_to_keep.end(), [&](Range kept) {
      return kept.overlaps({steps.begin + to_series, steps.end + to_series});
    });
  };
  const PieceCache::Gathering gathering{counters, is_worth_keeping, wait};
  return window.disk != nullptr ? window.disk->gather(stored, gathering, visit)
                                : pieces.gather(stored, gathering, visit);
}

}  // namespace

bool gather(PieceCache& pieces, const MapWindow& window, bool wait, ReadCounters& counters,
            FunctionRef<void(const Rect&)> visit) {
  if (window.factor == 1 && !window.source().packs_each_map())
    return gather_stored(pieces, window, wait, counters, visit);
  const Packing own = window.packing();
  return gather_stored(pieces, window, wait, counters, [&](Rect rect) {
    rect.packing = &own;
    visit(rect);
  });
}

void announce(PieceCache& pieces, const MapWindow& window, Needs& needs) {
  if (window.cutout != nullptr && window.cutout->find(window)) return;
  const StoredWindow stored = stored_window(window);
  if (is_used_in_place(*stored.source)) return;
  if (window.disk != nullptr) return window.disk->announce(stored, needs);
  if (is_passed(window, stored)) return announce_passing(stored, needs);
  pieces.announce(stored, needs);
}

void read_window(PieceCache& pieces, const MapWindow& window, float* out) {
  ReadCounters unused;
  gather(pieces, window, true, unused,
         [&](const Rect& rect) { convert_rect(rect, {.cells = out, .columns = window.columns.count}); });
}

Index chunks_touched(const Segment& segment, const Walk& walk, bool along_y) {
  const Layout& layout = *segment.source.layout;
  const GridMap& placed = segment.placement->cells;
  if (along_y) return walk.through(placed.y).parts_touched(layout.chunk_rows());
  return walk.through(placed.x).parts_touched(layout.chunk[layout.x_axis]);
}

}  // namespace gridstream
