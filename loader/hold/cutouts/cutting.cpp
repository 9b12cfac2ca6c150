#include "loader/hold/cutouts/cutting.hpp"

#include <algorithm>
#include <map>

#include "loader/memory/piece_shape.hpp"

namespace gridstream {

Cutting::Cutting(std::span<const Cutout* const> cutouts) {
  std::map<Needs::Key, Unit> units;
  const auto add_map = [&](const MapWindow& window, std::byte* map) {
    const StoredWindow stored = stored_window(window);
    const Layout& layout = *stored.source->layout;
    const PieceShape piece{layout};
    for_each_chunk_part(stored, [&](const ChunkPart& part) {
      Range bytes{0, layout.chunk_bytes()};
      if (piece.decodes_alone) {
        bytes.begin = part.first_cell * size_bytes(layout.type) / piece.size_bytes * piece.size_bytes;
        bytes.end = bytes.begin + piece.size_bytes;
      }
      const ChunkNeed need{stored.source, part.chunk, bytes};
      Unit& unit = units.try_emplace(Needs::key_of(need), Unit{need}).first->second;
      unit.transfers.push_back({part.rect, part.first_cell, map, window.columns.count});
      return true;
    });
  };
  for (const Cutout* cutout : cutouts) cutout->for_each_map(add_map);

  Index item_bytes = 0;
  for (auto& [key, unit] : units) {
    if (items_.empty() || !goes_with(items_.back().back().need, item_bytes, unit.need)) {
      items_.emplace_back();
      item_bytes = 0;
    }
    item_bytes += unit.need.bytes.size();
    items_.back().push_back(std::move(unit));
  }
}

/// Then the decoder's last stage writes straight into the cutouts, and skips all other cells.
bool Cutting::goes_row_by_row(const Unit& unit) {
  if (!accepts_parts(*unit.need.source->layout)) return false;
  Index rows = 0;
  for (const Transfer& transfer : unit.transfers) {
    if (transfer.rect.column_step != 1) return false;
    rows += transfer.rect.rows.size();
  }
  // The list of rows lies outside the budget, so it must stay small beside the chunk.
  constexpr Index kListShare = 8;
  return rows * static_cast<Index>(sizeof(Part)) * kListShare <= unit.need.bytes.size();
}

void Cutting::announce(Index item, Needs& needs) const {
  for (const Unit& unit : items_[item]) {
    ChunkNeed need = unit.need;
    const Index cell_bytes = size_bytes(need.source->layout->type);
    for (const Transfer& transfer :
         std::span{unit.transfers}.first(goes_row_by_row(unit) ? unit.transfers.size() : 0)) {
      const Range cells = ChunkPart{.first_cell = transfer.first_cell, .rect = transfer.rect}.cells();
      need.only.push_back({cells.begin * cell_bytes, cells.end * cell_bytes});
    }
    needs.add(std::move(need));
  }
}

void Cutting::cut_rows(const Unit& unit, Decoders::Reading& reading) {
  const Index cell_bytes = size_bytes(unit.need.source->layout->type);
  std::vector<Part>& rows = reading.empty_parts();
  for (const Transfer& transfer : unit.transfers) {
    const Rect& rect = transfer.rect;
    for (Index row = 0; row < rect.rows.size(); ++row) {
      const Index to = (rect.rows.begin + row) * transfer.map_columns + rect.columns.begin;
      rows.push_back({(transfer.first_cell + row * rect.row_step) * cell_bytes,
                      {transfer.map + to * cell_bytes, static_cast<std::size_t>(rect.columns.size() * cell_bytes)}});
    }
  }
  std::sort(rows.begin(), rows.end(), [](const Part& a, const Part& b) { return a.offset < b.offset; });
  reading.decode(unit.need.chunk, rows);
}

void Cutting::cut_from_whole(const Unit& unit, Decoders::Reading& reading, std::span<std::byte> cells) {
  const Range bytes = unit.need.bytes;
  const Part whole{bytes.begin, cells};
  reading.decode(unit.need.chunk, {&whole, 1});
  for (const Transfer& transfer : unit.transfers) {
    Rect rect = transfer.rect;
    rect.data = cells.data() + (transfer.first_cell * size_bytes(unit.need.source->layout->type) - bytes.begin);
    copy_rect(rect, transfer.map, transfer.map_columns);
  }
}

void Cutting::run(Index item, PieceCache& pieces, ReadCounters& counters) const {
  const Source& source = *items_[item][0].need.source;
  pieces.reader().verify(*source.file);
  Decoders::Reading reading{pieces.decoders(), source, counters};
  Buffer cells;  // The units of one source have one size, so one loan serves them all.
  const auto give_back = [&pieces](Buffer* buffer) { pieces.pool().give_back(std::move(*buffer)); };
  const std::unique_ptr<Buffer, decltype(give_back)> loan{&cells, give_back};
  for (const Unit& unit : items_[item]) {
    if (goes_row_by_row(unit)) {
      cut_rows(unit, reading);
    } else {
      if (cells.data() == nullptr) cells = pieces.pool().lend(unit.need.bytes.size(), &counters.stalled_ns);
      cut_from_whole(unit, reading, cells.span());
    }
  }
}

}  // namespace gridstream
