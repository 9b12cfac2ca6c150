#include "readers/formats/chunk_reader.hpp"

#include <algorithm>
#include <cstring>
#include <ctime>

#include "core/fail.hpp"
#include "core/hash.hpp"

namespace gridstream {
namespace {

void fill_missing(const Packing& packing, std::span<std::byte> cells) {
  const auto missing = missing_word(packing);
  if (!missing) fail(ErrorCode::bad_data, "a chunk has vanished");  // Arrays with holes were given such a value.
  visit_stored(packing.type, [&]<class T>(T /*tag*/) {
    std::fill_n(reinterpret_cast<T*>(cells.data()), cells.size() / sizeof(T), from_word<T>(*missing));
  });
}

/// In place, and so from the end.
void widen(const Layout& layout, std::span<std::byte> cells) {
  visit_stored(layout.stored_type, [&]<class T>(T narrow) {
    for (Index i = product(layout.chunk) - 1; i >= 0; --i) {
      std::memcpy(&narrow, cells.data() + i * sizeof(T), sizeof(T));
      const auto wide = static_cast<Wider<T>>(narrow);  // NOLINT(bugprone-signed-char-misuse): a number, not text
      std::memcpy(cells.data() + i * sizeof wide, &wide, sizeof wide);
    }
  });
}

void blank_past_extent(const Source& source, const Position& chunk, std::span<std::byte> cells) {
  const Layout& layout = *source.layout;
  const Position stored = layout.stored_cells(chunk);
  const Position strides = strides_of(layout.chunk);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == layout.extent[axis]) continue;
    const Index step = strides[axis] * size_bytes(layout.type);
    for (Index block = 0; block < std::ssize(cells); block += step * layout.chunk[axis]) {
      fill_missing(source.packing,
                   cells.subspan(block + stored[axis] * step, (layout.chunk[axis] - stored[axis]) * step));
    }
  }
}

/// Fills the missing cells of slice 0 of `into` from `slices` along the merge axis of `from`.
void merge_slices(const Source& source, Range slices, const std::byte* from, std::byte* into) {
  const Layout& layout = *source.layout;
  const Index inner = strides_of(layout.chunk)[layout.merge_axis];
  visit_stored(layout.type, [&]<class T>(T /*tag*/) {
    const Validity<T> valid{source.packing};
    for (Index block = 0; block < product(layout.chunk); block += inner * layout.chunk[layout.merge_axis]) {
      T* merged = reinterpret_cast<T*>(into) + block;
      for (Index slice = slices.begin; slice < slices.end; ++slice) {
        const T* other = reinterpret_cast<const T*>(from) + block + slice * inner;
        for (Index i = 0; i < inner; ++i) merged[i] = valid(merged[i]) ? merged[i] : other[i];
      }
    }
  });
}

/// False if the chunk's cells are all missing, in which case `parts` are untouched.
bool read_stored(ArrayReader& array, const Position& chunk, std::span<const Part> parts, Scratch* scratch) {
  const Layout& layout = array.layout();
  const Position cells = layout.stored_cells(chunk);
  if (product(std::span{cells}.first(layout.rank())) == 0) return false;
  std::optional<StoredChunk> stored;
  try {
    stored = array.locate(chunk);
    if (stored) array.decode(chunk, *stored, parts, scratch);
  } catch (const Error&) {
    array.vouch_for_reads();  // The better explanation, if it holds.
    throw;
  }
  array.vouch_for_reads();
  if (stored) return true;
  const std::optional<Word> absent = array.absent_cell();
  if (!absent) return false;
  for (const Part& part : parts) {
    fill_cells(part.out, layout.stored_type, *absent);
    array.counters().decoded_bytes += std::ssize(part.out);
  }
  return true;
}

void read_whole(ArrayReader& array, const Position& chunk, std::span<std::byte> out, Scratch* scratch) {
  const Layout& layout = array.layout();
  const Part stored{0, out.first(layout.cells_bytes())};
  if (!read_stored(array, chunk, {&stored, 1}, scratch)) {
    fill_missing(array.source().packing, out);
    return;
  }
  if (layout.type != layout.stored_type) widen(layout, out);
  blank_past_extent(array.source(), chunk, out);
  const Index cell_bytes = size_bytes(layout.type);
  array.visit_gaps(
      chunk, [&](Index cell) { fill_missing(array.source().packing, out.subspan(cell * cell_bytes, cell_bytes)); });
}

/// Visits the further chunks that a read of `chunk` merges into it.
void for_each_merged(const Layout& layout, Position chunk, FunctionRef<void(const Position&)> visit) {
  const int axis = layout.merge_axis;
  if (axis < 0) return;
  for (++chunk[axis]; chunk[axis] * layout.chunk[axis] < layout.shape[axis]; ++chunk[axis]) visit(chunk);
}

constexpr Index kLargestTileBytes = 256 * kKiB;

/// Room for the stored bytes of several tiles in a row.
Index run_bytes_for(const Layout& layout) {
  constexpr Index kUsualTilesInRun = 8;
  if (!can_read_in_passing(layout)) return 0;
  const Index one = Decoder::buffer_bytes(layout);
  return std::max(one, std::min(kUsualTilesInRun * one, kLargestTileBytes / 2));
}

}  // namespace

bool can_read_in_passing(const Layout& layout) {
  return layout.scheme->traits().has_tiles && layout.is_plain() && layout.chunk_bytes() <= kLargestTileBytes &&
         product(layout.chunk) == layout.chunk_rows() * layout.chunk[layout.x_axis];
}

Index Scratch::bytes_for(const Layout& layout) {
  return decoding_bytes(layout) + run_bytes_for(layout) + (layout.merge_axis >= 0 ? layout.chunk_bytes() : 0);
}

void ChunkReader::verify(const SourceFile& file) {
  constexpr Index kSecondNs = 1'000'000'000;
  timespec clock{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &clock);
  const Index now = clock.tv_sec * kSecondNs + clock.tv_nsec;
  if (now - file.verified_ns.load(std::memory_order_relaxed) < kSecondNs) return;
  if (file.is_remote()) {
    // Each answer vouches for itself, and what is at hand should serve during an outage.
  } else if (file.store) {
    file.store->require_unchanged();
  } else {
    require_same_stamp(file, file.stamp, caches_.open(file)->current_stamp());
  }
  file.verified_ns.store(now, std::memory_order_relaxed);
}

void ChunkReader::read(const Source& source, const Position& chunk, std::span<const Part> parts, Scratch* scratch,
                       ReadCounters& counters) {
  read(*open(source, counters), chunk, parts, scratch);
}

void ChunkReader::read(ArrayReader& array, const Position& chunk, std::span<const Part> parts, Scratch* scratch) {
  const Source& source = array.source();
  const Layout& layout = *source.layout;
  if (accepts_parts(layout)) {
    if (read_stored(array, chunk, parts, scratch)) return;
    for (const Part& part : parts) fill_missing(source.packing, part.out);
    return;
  }
  const std::span out = parts[0].out;
  read_whole(array, chunk, out, scratch);
  if (layout.merge_axis < 0) return;
  const auto other = scratch->memory.span().subspan(decoding_bytes(layout), layout.chunk_bytes());
  merge_slices(source, {1, layout.stored_cells(chunk)[layout.merge_axis]}, out.data(), out.data());
  for_each_merged(layout, chunk, [&](const Position& next) {
    read_whole(array, next, other, scratch);
    merge_slices(source, {0, layout.stored_cells(next)[layout.merge_axis]}, other.data(), out.data());
  });
}

Index ChunkReader::edition(const Source& source, const Position& chunk) {
  ReadCounters unused;
  const auto array = open(source, unused);
  Digest digest;
  digest.add(array->edition(chunk));
  for_each_merged(*source.layout, chunk, [&](const Position& next) { digest.add(array->edition(next)); });
  return digest.value();
}

bool TileReader::fetch_run(const Position& tile, Index ahead, std::span<std::byte> room) {
  count_ = 0;
  const std::optional<StoredChunk> first = array_->locate(tile);
  if (!first) return false;
  if (first->bytes.size() > std::ssize(room)) {
    array_->fail_damaged(tile, fmt::format("it claims to take {} bytes", first->bytes.size()));
  }
  const int last_axis = array_->layout().rank() - 1;
  const Index most = std::min(1 + std::min(ahead, first->followers), kMostTilesInRun);
  Range bytes = first->bytes;
  run_[0] = *first;
  Index count = 1;
  for (Position next = tile; count < most; ++count) {
    ++next[last_axis];
    const std::optional<StoredChunk> stored = array_->locate(next);
    if (!stored || stored->bytes.begin != bytes.end || bytes.size() + stored->bytes.size() > std::ssize(room)) break;
    run_[count] = *stored;
    bytes.end = stored->bytes.end;
  }
  array_->fetch(*first, 0, room.first(bytes.size()));
  array_->vouch_for_reads();
  first_ = tile;
  count_ = count;
  return true;
}

const std::byte* TileReader::read(const Position& tile, Index ahead) {
  const Layout& layout = array_->layout();
  const Index room = Decoder::buffer_bytes(layout);
  const std::span buffer = scratch_.memory.span().first(room);
  const std::span spare = scratch_.memory.span().subspan(room, room);
  const std::span stored = scratch_.memory.span().subspan(2 * room, run_bytes_for(layout));
  ReadCounters& counters = array_->counters();
  counters.decoded_bytes += layout.chunk_bytes();

  const int last_axis = layout.rank() - 1;
  Index place = tile[last_axis] - first_[last_axis];
  if (place < 0 || place >= count_ || !std::equal(tile.begin(), tile.begin() + last_axis, first_.begin())) {
    place = 0;
    if (!fetch_run(tile, ahead, stored)) {
      const std::span cells = buffer.first(layout.chunk_bytes());
      if (const auto absent = array_->absent_cell()) {
        fill_cells(cells, layout.stored_type, *absent);
      } else {
        fill_missing(array_->source().packing, cells);
      }
      return cells.data();
    }
  }
  const StoredChunk& own = run_[place];
  try {
    const Stopwatch decoding;
    const std::byte* cells = scratch_.decoder.decode_in_passing(
        layout, own.skipped, stored.subspan(own.bytes.begin - run_[0].bytes.begin, own.bytes.size()), buffer, spare);
    counters.decode_ns += decoding.nanoseconds();
    return cells;
  } catch (const DamagedBytes& damage) {
    array_->fail_damaged(tile, damage.what());
  }
}

}  // namespace gridstream
