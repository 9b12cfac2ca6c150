#include "readers/formats/chunks/chunk_reader.hpp"

#include <algorithm>
#include <cstring>
#include <ctime>

#include "core/fail.hpp"
#include "core/values/hash.hpp"
#include "readers/formats/chunks/off_disc.hpp"
#include "storage/background.hpp"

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
    const auto decode = [&] { array.decode(chunk, *stored, parts, scratch); };
    if (stored && scratch != nullptr && scratch->is_shared && decoding_allocates(layout)) {
      run_on_allocating_thread(decode);
    } else if (stored) {
      decode();
    }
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
  blank_off_disc(array.source(), chunk, out);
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

/// Room for the cells of one tile, and the stored bytes of several in a row.
Index run_bytes_for(const Layout& layout) {
  constexpr Index kUsualTilesInRun = 8;
  if (!is_tiled(layout)) return 0;
  const Index one = Decoder::buffer_bytes(layout);
  return std::max(one, std::min(kUsualTilesInRun * one, kLargestTileBytes / 2));
}

}  // namespace

bool is_tiled(const Layout& layout) {
  return layout.scheme->traits().has_tiles && layout.is_plain() && layout.chunk_bytes() <= kLargestTileBytes &&
         product(layout.chunk) == layout.chunk_rows() * layout.chunk[layout.x_axis];
}

bool PassingRoom::suits(const Layout& layout) {
  if (is_tiled(layout)) return true;
  const Index block = block_bytes(layout);
  return block > 0 && !layout.scheme->traits().own_decoding && block % size_bytes(layout.type) == 0 &&
         block <= unused_decoding_bytes(layout);
}

PassingRoom::PassingRoom(const Layout& layout, const Scratch& scratch) {
  const Index end = decoding_bytes(layout);
  if (is_tiled(layout)) {
    const std::span room = scratch.memory.span().subspan(end, run_bytes_for(layout));
    cells = room.first(layout.chunk_bytes());
    stored = room.subspan(cells.size());
    return;
  }
  // blosc's own choice of block divides this, so none is decoded in two halves.
  const Index block = block_bytes(layout);
  const Index size = std::min(std::max(kMiB, block), unused_decoding_bytes(layout)) / block * block;
  cells = scratch.memory.span().subspan(end - size, size);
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

}  // namespace gridstream
