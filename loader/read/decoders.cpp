#include "loader/read/decoders.hpp"

#include <algorithm>

#include "gpu/device.hpp"

namespace gridstream {
namespace {

/// Of its chunk: the bytes from a part's first cell to its last, in whole blocks unless `block_bytes` is 0.
Range bytes_under(const Layout& layout, const ChunkPart& part, Index block_bytes) {
  const Index cell_bytes = size_bytes(layout.type);
  const Index unit = std::max(block_bytes, cell_bytes);
  const Range cells = part.cells();
  return {cells.begin * cell_bytes / unit * unit,
          std::min(round_up(cells.end * cell_bytes, unit), layout.chunk_bytes())};
}

}  // namespace

Decoders::Reading::Reading(Decoders& decoders, const Source& source, ReadCounters& counters)
    : decoders_(decoders), source_(source), counters_(counters) {
  if (Scratch::bytes_for(*source.layout) > 0) desk_ = &*seat_.emplace(decoders.desks_, counters);
}

ArrayReader& Decoders::Reading::own_array() {
  if (!array_) array_ = decoders_.reader_.open(source_, counters_);
  return *array_;
}

Scratch* Decoders::Reading::scratch() {
  if (desk_ == nullptr) return nullptr;
  if (desk_->scratch.memory.data() == nullptr) desk_->scratch.memory = Buffer{decoders_.sizes_.scratch_bytes};
  desk_->scratch.is_shared = decoders_.sizes_.threads_share_decoders;
  return &desk_->scratch;
}

std::vector<Part>& Decoders::Reading::empty_parts() {
  std::vector<Part>& parts = desk_ != nullptr ? desk_->parts : own_parts_;
  parts.clear();
  return parts;
}

void Decoders::Reading::decode(const Position& chunk, std::span<const Part> parts) {
  const TraceRange range{"gridstream read and decode"};
  if (desk_ != nullptr) desk_->passed_bytes = {};
  if (!Needs::decode_fetched(source_, chunk, parts, scratch(), counters_))
    ChunkReader::read(own_array(), chunk, parts, scratch());
}

/// One read for the tiles that follow each other in a shard.
void Decoders::Reading::fetch_together(std::span<const ChunkPart> parts, std::span<std::byte> room) {
  const Layout& layout = *source_.layout;
  if (parts.size() < 2 || layout.scheme->traits().has_object_per_chunk) return;
  if (Needs::is_announced(source_, parts[0].chunk, parts[0].first_cell * size_bytes(layout.type))) return;
  ArrayReader& array = own_array();
  const Index most_bytes = Decoder::buffer_bytes(layout);
  for (const ChunkPart& part : parts) {
    const std::optional<StoredChunk> stored = array.locate(part.chunk);
    if (stored && stored->bytes.size() <= most_bytes) array.fetched().want(*stored->object, stored->bytes);
  }
  desk_->passed_bytes = {};
  try {
    array.fetch_wanted(room);
  } catch (const Error&) {
    array.vouch_for_reads();  // The better explanation, if it holds.
    throw;
  }
}

void Decoders::Reading::pass_part(const ChunkPart& part, Range bytes, std::span<std::byte> room,
                                  FunctionRef<void(const Rect&)> visit) {
  const Layout& layout = *source_.layout;
  const Index cell_bytes = size_bytes(layout.type);
  const std::tuple chunk{source_.file.get(), &layout, part.chunk};
  Range& held = desk_->passed_bytes;
  for (Index at = bytes.begin; at < bytes.end; at = held.end) {
    if (!held.contains(at) || desk_->passed_chunk != chunk) {
      const Index end = std::min(round_up(at + 1, std::ssize(room)), bytes.end);
      const Part next{at, room.first(end - at)};
      decode(part.chunk, {&next, 1});
      desk_->passed_chunk = chunk;
      held = next.bytes();
    }
    for_each_part_within(part, {at / cell_bytes, held.end / cell_bytes}, [&](const ChunkPart& within) {
      Rect rect = within.rect;
      rect.data = room.data() + (within.first_cell * cell_bytes - held.begin);
      visit(rect);
    });
  }
}

void Decoders::Reading::pass(const StoredWindow& window, FunctionRef<void(const Rect&)> visit) {
  const Layout& layout = *source_.layout;
  const PassingRoom room{layout, *scratch()};
  const Index block = block_bytes(layout);
  const std::size_t most = std::max<Index>(std::ssize(room.stored) / Decoder::buffer_bytes(layout), 1);
  std::vector<ChunkPart> row;
  const auto pass_row = [&] {
    fetch_together(row, room.stored);
    for (const ChunkPart& part : row) pass_part(part, bytes_under(layout, part, block), room.cells, visit);
    row.clear();
  };
  for_each_chunk_part(window, [&](const ChunkPart& part) {
    if (row.size() == most || (!row.empty() && row[0].rect.rows != part.rect.rows)) pass_row();
    row.push_back(part);
    return true;
  });
  pass_row();
}

void announce_passing(const StoredWindow& window, Needs& needs) {
  const Layout& layout = *window.source->layout;
  const Index block = block_bytes(layout);
  for_each_chunk_part(window, [&](const ChunkPart& part) {
    needs.add(
        {window.source, part.chunk, block > 0 ? bytes_under(layout, part, block) : Range{0, layout.chunk_bytes()}});
    return true;
  });
}

}  // namespace gridstream
