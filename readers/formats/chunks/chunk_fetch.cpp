#include "readers/formats/chunks/chunk_fetch.hpp"

#include <algorithm>
#include <set>

#include "readers/codecs/blosc_blocks.hpp"
#include "storage/ranges.hpp"

namespace gridstream {

Index ChunkNeed::most_bytes() const {
  const Layout& layout = *source->layout;
  const Index block = block_bytes(layout);
  // The bands of a flat file lie end to end, so a gap between two is none, or too wide to be read along.
  if (layout.decoding() == Decoding::direct && layout.cells_bytes() > 2 * Joining{}.widest_gap_bytes &&
      !layout.scheme->traits().has_records)
    return layout.cells_bytes();
  if (block == 0) return Decoder::buffer_bytes(layout) + Joining{}.widest_gap_bytes;
  std::set<Index> blocks;
  for (const Range cells : ranges()) {
    for (Index number = cells.begin / block; number * block < cells.end; ++number) blocks.insert(number);
  }
  return std::ssize(blocks) * block + Joining{}.widest_gap_bytes;
}

ChunkFetch::ChunkFetch(ChunkReader& reader, const Source& source, std::vector<ChunkNeed> needs)
    : needs_(std::move(needs)), array_(reader.open(source, counters_)) {}

bool ChunkFetch::start_round(FetchedBytes::Allocate allocate, SetAside set_aside, const std::stop_token& stop,
                             const WhenDone& done) {
  if (next_ == Round::open) {
    next_ = Round::tables;
    std::vector<Position> chunks;
    chunks.reserve(needs_.size());
    for (const ChunkNeed& need : needs_) chunks.push_back(need.chunk);
    if (array_->start_opening(chunks, set_aside, stop, done)) return true;
  }
  while (next_ != Round::none) {
    const Round round = std::exchange(next_, next_ == Round::tables ? Round::cells : Round::none);
    for (const ChunkNeed& need : needs_) want_bytes(need, round);
    if (array_->fetched().start(array_->source().file->is_remote(), allocate, stop, done)) return true;
  }
  counters_ = {.fetch_ns = clock_.nanoseconds()};  // Tables are counted when decoding reads them again.
  return false;
}

void ChunkFetch::want_bytes(const ChunkNeed& need, Round round) {
  const Layout& layout = array_->layout();
  const Position stored_cells = layout.stored_cells(need.chunk);
  if (layout.decoding() == Decoding::library || product(std::span{stored_cells}.first(layout.rank())) == 0) return;
  const bool in_parts = block_bytes(layout) > 0;
  const bool decodes_itself = layout.scheme->traits().own_decoding.has_value();
  if (round == Round::tables && (!in_parts || layout.filters.empty() || decodes_itself)) return;
  const std::optional<StoredChunk> stored = array_->locate(need.chunk);
  if (!stored || stored->object == nullptr || stored->bytes.size() > Decoder::buffer_bytes(layout)) return;
  const auto want = [&](Range bytes) {
    const Index begin = stored->bytes.begin;
    array_->fetched().want(*stored->object, {begin + bytes.begin, std::min(begin + bytes.end, stored->bytes.end)});
  };

  const bool is_raw = layout.filters.empty() || (stored->skipped & 1U) != 0;
  if (round == Round::tables) {
    if (!is_raw) want({0, blosc_head_bytes(layout)});
  } else if (!in_parts) {
    want({0, stored->bytes.size()});
  } else if (decodes_itself) {
    for (const Range cells : need.ranges()) want(array_->stored_range(need.chunk, *stored, cells));
  } else if (is_raw) {
    for (const Range cells : need.ranges()) want(cells);
  } else {
    const auto read = [&](Index offset, std::span<std::byte> out) { array_->fetch(*stored, offset, out); };
    try {
      for (const Range bytes : blosc_stored_ranges(layout, stored->bytes.size(), read, need.ranges())) want(bytes);
    } catch (const DamagedBytes& damage) {
      array_->fail_damaged(need.chunk, damage.what());
    }
  }
}

}  // namespace gridstream
