#include "readers/formats/chunks/array_reader.hpp"

#include <algorithm>
#include <cstring>

#include "core/advice.hpp"
#include "core/fail.hpp"
#include "core/values/hash.hpp"
#include "readers/codecs/blosc_blocks.hpp"
#include "storage/source_stamp.hpp"

namespace gridstream {
namespace {

/// Cells that no filter has touched can be read in runs of any size. This one makes a read's fixed cost small.
constexpr Index kRawBlockBytes = 128 * kKiB;

/// The size of each of the two buffers in a Scratch.
Index buffer_bytes_for(const Layout& layout) {
  const bool by_blocks = layout.decoding() == Decoding::parallel && blosc_block_bytes(layout) > 0;
  return by_blocks ? blosc_buffer_bytes(layout) : Decoder::buffer_bytes(layout);
}

}  // namespace

Index decoding_bytes(const Layout& layout) {
  if (const auto own = layout.scheme->traits().own_decoding)
    return own->working_bytes + own->working_chunks * layout.cells_bytes();
  // Where a library decodes, these go unused, and stand for the buffers that it allocates.
  return layout.decoding() == Decoding::direct ? 0 : 2 * buffer_bytes_for(layout);
}

Index unused_decoding_bytes(const Layout& layout) { return buffer_bytes_for(layout) / 2; }

bool decoding_allocates(const Layout& layout) {
  const ChunkScheme::Traits traits = layout.scheme->traits();
  return traits.decoding == Decoding::library || (traits.own_decoding && traits.own_decoding->uses_library);
}

bool accepts_parts(const Layout& layout) { return layout.decoding() == Decoding::parallel && layout.is_plain(); }

Index block_bytes(const Layout& layout) {
  if (!accepts_parts(layout)) return 0;
  if (const auto own = layout.scheme->traits().own_decoding) return own->block_bytes;
  if (layout.filters.empty()) return layout.cells_bytes() >= 2 * kRawBlockBytes ? kRawBlockBytes : 0;
  return blosc_block_bytes(layout);
}

void fill_cells(std::span<std::byte> cells, DType type, Word cell) {
  visit_stored(type, [&]<class T>(T value) {
    std::memcpy(&value, &cell, sizeof value);
    std::fill_n(reinterpret_cast<T*>(cells.data()), cells.size() / sizeof value, value);
  });
}

void ArrayReader::fetch(const StoredChunk& stored, Index offset, std::span<std::byte> out) const {
  const Index begin = stored.bytes.begin + offset;
  counters().read_bytes += std::ssize(out);
  if (const std::byte* held = fetched_.find(*stored.object, {begin, begin + std::ssize(out)})) {
    std::memcpy(out.data(), held, out.size());
    return;
  }
  ++reads_;
  counters().read_ns += context_.caches.pace().time(std::ssize(out), [&] { stored.object->read(begin, out); });
}

void ArrayReader::fetch_wanted(std::span<std::byte> room) {
  ++reads_;
  counters().read_ns += fetched_.read_into(room);
}

Index ArrayReader::undo_filters(const StoredChunk& stored, std::span<const Part> parts, Scratch& scratch) const {
  const Layout& own = layout();
  const Index stored_bytes = stored.bytes.size();
  const Index room = buffer_bytes_for(own);
  const std::span buffer = scratch.memory.span().first(room);
  const std::span spare = scratch.memory.span().subspan(room, room);
  const auto read = [&](Index offset, std::span<std::byte> out) { fetch(stored, offset, out); };
  if (stored_bytes > Decoder::buffer_bytes(own))
    throw DamagedBytes{fmt::format("it claims to take {} bytes", stored_bytes)};

  const bool is_raw = own.filters.empty() || (own.filters.size() == 1 && (stored.skipped & 1U) != 0);
  if (is_raw) {
    if (stored_bytes != own.cells_bytes()) {
      throw DamagedBytes{fmt::format("it has {} bytes, not {}", stored_bytes, own.cells_bytes())};
    }
    const Index read_bytes = read_raw_parts(read, buffer, parts);
    to_host_order(own, parts);
    return read_bytes;
  }
  if (blosc_block_bytes(own) > 0)
    return decode_blosc_blocks(own, stored_bytes, read, buffer, spare.first(room - unused_decoding_bytes(own)), parts,
                               scratch.decoder);
  const std::byte* bytes = fetched_.find(*stored.object, stored.bytes);
  if (bytes != nullptr) {
    counters().read_bytes += stored_bytes;
  } else {
    read(0, buffer.first(stored_bytes));
    bytes = buffer.data();
  }
  scratch.decoder.decode(own, stored.skipped, {bytes, static_cast<std::size_t>(stored_bytes)}, buffer, spare, parts);
  return own.chunk_bytes();
}

void ArrayReader::decode(const Position& chunk, const StoredChunk& stored, std::span<const Part> parts,
                         Scratch* scratch) {
  ReadCounters& cost = counters();
  const Index read_ns_before = cost.read_ns;
  const Stopwatch clock;
  try {
    cost.decoded_bytes += undo_filters(stored, parts, *scratch);
  } catch (const DamagedBytes& damage) {
    fail_damaged(chunk, damage.what());
  }
  cost.decode_ns += clock.nanoseconds() - (cost.read_ns - read_ns_before);
}

void ArrayReader::fail_damaged(const Position& chunk, std::string_view cause) const {
  throw Error{ErrorCode::bad_data,
              explain(chunk, fmt::format("chunk {} is damaged: {}", layout().chunk_number(chunk), cause))};
}

Index FileArrayReader::edition(const Position& chunk) {
  const SourceFile& own = *source().file;
  Digest digest = Digest{}.add(source_stamp_of(own.stamp).strict_digest()).add(own.fingerprint);
  // Which of a file's maps a name stands for may depend on tables outside it.
  if (const auto& table = source().maps) digest.add(table->maps[layout().chunk_number(chunk)].begin);
  return digest.value();
}

void FileArrayReader::vouch_for_reads() const {
  require_same_stamp(*source().file, source().file->stamp, file_->current_stamp());
}

std::string FileArrayReader::explain(const Position& /*chunk*/, std::string_view fault) const {
  return fmt::format("{}: {}; {}", subject_of(source()), fault, advice_on_damage(source().file->shown));
}

}  // namespace gridstream
