#include "loader/hold/piece_cache.hpp"

#include "loader/memory/piece_shape.hpp"

namespace gridstream {
namespace {

PieceTable::Key key_of_piece(const Source& source, const PieceShape& shape, const Position& chunk, Index piece) {
  const Index unit = source.layout->chunk_number(chunk) * shape.count + (shape.decodes_alone ? piece : 0);
  return {source.file.get(), source.layout.get(), unit, piece};
}

Range bytes_of_piece(const Layout& layout, const PieceShape& shape, Index piece) {
  return {piece * shape.size_bytes, std::min((piece + 1) * shape.size_bytes, layout.chunk_bytes())};
}

/// Visits the parts of a window that each lie in one piece, until `visit` returns false.
bool for_each_piece_part(const StoredWindow& window, const PieceShape& shape,
                         FunctionRef<bool(const ChunkPart&, Index piece)> visit) {
  const Index piece_cells = shape.size_bytes / size_bytes(window.source->layout->type);
  return for_each_chunk_part(window, [&](const ChunkPart& part) {
    if (!shape.is_block) return visit(part, part.first_cell / piece_cells);
    const Range cells = part.cells();
    bool goes_on = true;
    for (Index piece = cells.begin / piece_cells; piece * piece_cells < cells.end; ++piece) {
      for_each_part_within(part, {piece * piece_cells, (piece + 1) * piece_cells},
                           [&](const ChunkPart& within) { goes_on = goes_on && visit(within, piece); });
    }
    return goes_on;
  });
}

/// Rings reserve their share as their streams open; until then the pool may use it.
Budget budget_under(const MemoryPlan& plan, Index threads) {
  return std::make_shared<Room>(plan.budget_bytes - plan.index_bytes - plan.sizes.address_bytes -
                                plan.scratch_bytes(plan.decoders_for(threads)) - plan.disk_buffer_bytes());
}

}  // namespace

PieceCache::PieceCache(Budget budget, const PoolSizes& sizes, std::function<void()> poll)
    : pool_(
          std::move(budget), sizes, [this] { return table_.take_oldest(); }, std::move(poll)),
      decoders_(sizes) {}

PieceCache::PieceCache(const MemoryPlan& plan, Index threads, std::function<void()> poll)
    : PieceCache(budget_under(plan, threads), plan.sizes_for(threads), std::move(poll)) {}

/// Fills the pinned piece, and those of the other claimed ones that fit.
void PieceCache::load(const Source& source, const Position& chunk, const PieceTable::Found& found,
                      ReadCounters& counters) {
  const PieceShape shape = PieceShape::in_pool(source);
  try {
    Decoders::Reading reading{decoders_, source, counters};
    found.pinned->buffer = pool_.lend(shape.size_bytes, &counters.stalled_ns);
    std::vector<Part> parts;
    for (PieceTable::Entry* entry : found.claimed) {
      if (entry != found.pinned) entry->buffer = pool_.lend(shape.size_bytes, nullptr);
      const Range bytes = bytes_of_piece(*source.layout, shape, entry->key.piece);
      if (entry->buffer.data() != nullptr) parts.push_back({bytes.begin, entry->buffer.span().first(bytes.size())});
    }
    reading.decode(chunk, parts);
  } catch (...) {
    for (PieceTable::Entry* entry : found.claimed) pool_.give_back(std::move(entry->buffer));
    table_.publish(found);
    throw;
  }
  table_.publish(found);
  pool_.note_unpinned();
}

bool PieceCache::gather(const StoredWindow& window, const Gathering& gathering, FunctionRef<void(const Rect&)> visit) {
  const Source& source = *window.source;
  const Layout& layout = *source.layout;
  const PieceShape shape = PieceShape::in_pool(source);
  const Index cell_bytes = size_bytes(layout.type);
  const Index first_step =
      layout.time_axis < 0 ? 0 : window.map[layout.time_axis] / layout.chunk_steps() * layout.chunk_steps();
  const auto also_keep = [&](Index piece) {
    const Index step = first_step + piece * shape.steps;
    return step < layout.steps() && gathering.is_worth_keeping({step, step + shape.steps});
  };
  const auto unpin = [this](PieceTable::Entry* entry) {
    if (PieceTable::unpin(*entry)) pool_.note_unpinned();
  };
  return for_each_piece_part(window, shape, [&](const ChunkPart& part, Index piece) {
    const Range together = shape.decodes_alone ? Range{piece, piece + 1} : Range{0, shape.count};
    const PieceTable::Found found = table_.pin(key_of_piece(source, shape, part.chunk, piece), together, also_keep,
                                               gathering.wait ? &gathering.counters.stalled_ns : nullptr);
    if (found.pinned == nullptr) return false;
    if (!found.claimed.empty()) load(source, part.chunk, found, gathering.counters);
    const std::unique_ptr<PieceTable::Entry, decltype(unpin)> pinned{found.pinned, unpin};
    Rect rect = part.rect;
    rect.data = pinned->buffer.data() + (part.first_cell * cell_bytes - piece * shape.size_bytes);
    visit(rect);
    return true;
  });
}

void PieceCache::announce(const StoredWindow& window, Needs& needs) {
  const Source& source = *window.source;
  if (!needs.covers(source)) return;
  const PieceShape shape = PieceShape::in_pool(source);
  for_each_piece_part(window, shape, [&](const ChunkPart& part, Index piece) {
    const PieceTable::Key key = key_of_piece(source, shape, part.chunk, piece);
    const Layout& layout = *source.layout;
    const Range bytes = shape.decodes_alone ? bytes_of_piece(layout, shape, piece) : Range{0, layout.chunk_bytes()};
    if (!table_.announce_use(key))
      needs.add({&source, part.chunk, bytes}, [this, key] { return table_.announce_use(key); });
    return true;
  });
}

}  // namespace gridstream
