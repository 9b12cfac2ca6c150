#include "readers/formats/chunk_reader.hpp"

#include <algorithm>
#include <cstring>
#include <ctime>

#include "core/fail.hpp"
#include "core/stopwatch.hpp"
#include "readers/cf/packing_rules.hpp"
#include "readers/codecs/bytes.hpp"
#include "readers/formats/zarr/cache_marks.hpp"

namespace gridstream {
namespace {

void require_unchanged(const SourceFile& source, const File& file) {
  const auto stamp = file.stamp();
  if (stamp == source.stamp) return;
  const char* what = "changed";
  if (!stamp) what = "deleted or replaced";
  if (stamp && stamp->size_bytes < source.stamp.size_bytes) what = "truncated";
  fail(ErrorCode::bad_data, "{}: was {} while it was being read; put it back, then open the dataset again",
       source.shown, what);
}

void fill_missing(const Packing& packing, std::span<std::byte> cells) {
  const auto missing = missing_word(packing);
  if (!missing) fail(ErrorCode::bad_data, "a chunk has vanished");  // Arrays with holes were given such a value.
  visit_stored(packing.type, [&]<class T>(T /*tag*/) {
    std::fill_n(reinterpret_cast<T*>(cells.data()), cells.size() / sizeof(T), from_word<T>(*missing));
  });
}

void read_band(const Source& source, const File& file, const Position& chunk, std::span<std::byte> out,
               ReadCounters& counters) {
  const Layout& layout = *source.layout;
  const Index cell_bytes = size_bytes(layout.stored_type);
  const Position count = layout.stored_cells(chunk);
  const Position in_chunk = strides_of(layout.chunk);
  Position in_file = strides_of(layout.extent);
  for (Index& stride : in_file) stride *= cell_bytes;
  if (layout.record_bytes > 0) in_file[0] = layout.record_bytes;

  // One read covers the innermost axes that the chunk spans fully, and the one outside them.
  int outer = layout.rank() - 1;
  while (outer > 0 && layout.chunk[outer] == layout.extent[outer]) --outer;
  const Index run_bytes = count[outer] * in_chunk[outer] * cell_bytes;
  for_each_position(std::span{count}.first(outer), [&](const Position& at) {
    Index from = source.offset;
    Index to = 0;
    for (int axis = 0; axis <= outer; ++axis) {
      from += (chunk[axis] * layout.chunk[axis] + at[axis]) * in_file[axis];
      to += at[axis] * in_chunk[axis] * cell_bytes;
    }
    {
      const TimedRead timed{counters, run_bytes};
      file.read(from, out.subspan(to, run_bytes));
    }
    if (layout.swapped) swap_byte_order(out.subspan(to, run_bytes), cell_bytes);
    counters.decoded_bytes += run_bytes;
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

Index decoder_bytes(const Layout& layout) {
  // On the library's path these go unused, and stand for the buffers that the library allocates.
  return layout.path == ReadPath::bands ? 0 : 2 * Decoder::buffer_bytes(layout);
}

constexpr Index kLargestTileBytes = 256 * kKiB;

/// Room for the stored bytes of several tiles in a row.
Index run_bytes_for(const Layout& layout) {
  const Index one = Decoder::buffer_bytes(layout);
  return can_read_in_passing(layout) ? std::max(one, std::min(8 * one, kLargestTileBytes / 2)) : 0;
}

}  // namespace

bool can_read_in_passing(const Layout& layout) {
  return layout.path == ReadPath::zarr && layout.is_plain() && layout.chunk_bytes() <= kLargestTileBytes &&
         product(layout.chunk) == layout.chunk[layout.y_axis] * layout.chunk[layout.x_axis];
}

Index Scratch::bytes_for(const Layout& layout) {
  return decoder_bytes(layout) + run_bytes_for(layout) + (layout.merge_axis >= 0 ? layout.chunk_bytes() : 0);
}

std::shared_ptr<const File> ChunkReader::open(const SourceFile& file) {
  {
    const std::scoped_lock lock{mutex_};
    if (const auto* known = files_.find(&file)) return *known;
  }
  auto opened = std::make_shared<const File>(file.path);
  const std::scoped_lock lock{mutex_};
  return files_.insert(&file, std::move(opened));
}

void ChunkReader::verify(const SourceFile& file) {
  constexpr Index kSecondNs = 1'000'000'000;
  timespec clock{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &clock);
  const Index now = clock.tv_sec * kSecondNs + clock.tv_nsec;
  if (now - file.verified_ns.load(std::memory_order_relaxed) < kSecondNs) return;
  if (file.store) {
    zarr::require_same_store(file);
  } else {
    require_unchanged(file, *open(file));
  }
  file.verified_ns.store(now, std::memory_order_relaxed);
}

bool ChunkReader::read_filtered(const Source& source, const File& file, const Position& chunk,
                                std::span<const Part> parts, Scratch& scratch, ReadCounters& counters) {
  const Layout& layout = *source.layout;
  const Index room = Decoder::buffer_bytes(layout);
  const auto buffer = scratch.memory.span().first(room);
  const Stopwatch reading;
  StoredChunk stored = layout.addressable ? hdf5_.locate(source, chunk) : hdf5_.read_stored(source, chunk, buffer);
  if (stored.size_bytes == 0) return false;
  counters.read_ns += reading.nanoseconds();
  if (layout.addressable && stored.size_bytes <= room) {
    const TimedRead timed{counters, stored.size_bytes};
    file.read(stored.address, buffer.first(stored.size_bytes));
  } else {
    counters.read_bytes += stored.size_bytes;
  }

  const Position cells = layout.stored_cells(chunk);
  if (layout.raw_edges && !std::equal(layout.chunk.begin(), layout.chunk.end(), cells.begin())) stored.skipped = ~0U;
  const Stopwatch decoding;
  try {
    if (stored.size_bytes > room) fail(ErrorCode::bad_data, "it claims to take {} bytes", stored.size_bytes);
    scratch.decoder.decode(layout, stored.skipped, stored.size_bytes, buffer, scratch.memory.span().subspan(room, room),
                           parts);
  } catch (const Error& cause) {
    fail(ErrorCode::bad_data, "{}: chunk {} is damaged: {}; download the file again", subject_of(source),
         layout.chunk_number(chunk), cause.what());
  }
  counters.decode_ns += decoding.nanoseconds();
  counters.decoded_bytes += layout.chunk_bytes();
  return true;
}

void ChunkReader::read_zarr(const Source& source, const Position& chunk, std::span<const Part> parts, Scratch& scratch,
                            ReadCounters& counters) {
  const Layout& layout = *source.layout;
  const Index room = Decoder::buffer_bytes(layout);
  zarr::Chunks::Cursor cursor{scratch.memory.span().first(room)};
  const auto stored = zarr_.fetch(source, chunk, 0, cursor, counters);
  const Stopwatch decoding;
  try {
    if (stored)
      scratch.decoder.decode(layout, 0, std::ssize(*stored), cursor.room, scratch.memory.span().subspan(room, room),
                             parts);
  } catch (const Error& cause) {
    zarr::fail_damaged(source, chunk, cause.what());
  }
  for (const Part& part : stored ? parts.first(0) : parts) zarr::fill_absent(layout, part.out);
  counters.decode_ns += decoding.nanoseconds();
  counters.decoded_bytes += layout.chunk_bytes();
}

const std::byte* ChunkReader::read_in_passing(const Source& source, const Position& chunk, Index ahead,
                                              Scratch& scratch, zarr::Chunks::Cursor& cursor, ReadCounters& counters) {
  const Layout& layout = *source.layout;
  const Index room = Decoder::buffer_bytes(layout);
  const std::span memory = scratch.memory.span();
  cursor.room = memory.subspan(2 * room, run_bytes_for(layout));
  const auto stored = zarr_.fetch(source, chunk, ahead, cursor, counters);
  counters.decoded_bytes += layout.chunk_bytes();
  if (!stored) {
    zarr::fill_absent(layout, memory.first(layout.chunk_bytes()));
    return memory.data();
  }
  try {
    const Stopwatch decoding;
    const std::byte* cells =
        scratch.decoder.decode_in_passing(layout, *stored, memory.first(room), memory.subspan(room, room));
    counters.decode_ns += decoding.nanoseconds();
    return cells;
  } catch (const Error& cause) {
    zarr::fail_damaged(source, chunk, cause.what());
  }
}

bool ChunkReader::read_stored(const Source& source, const Position& chunk, std::span<const Part> parts,
                              Scratch* scratch, ReadCounters& counters) {
  const Layout& layout = *source.layout;
  const Position cells = layout.stored_cells(chunk);
  if (product(std::span{cells}.first(layout.rank())) == 0) return false;
  if (layout.path == ReadPath::zarr) {
    read_zarr(source, chunk, parts, *scratch, counters);
    return true;
  }
  const auto file = open(*source.file);
  bool written = true;
  try {
    const Stopwatch clock;
    if (layout.path == ReadPath::chunks) {
      written = read_filtered(source, *file, chunk, parts, *scratch, counters);
    } else if (layout.path == ReadPath::library) {
      written = hdf5_.read_decoded(source, chunk, parts[0].out);
      counters.decode_ns += clock.nanoseconds();
      counters.decoded_bytes += layout.chunk_bytes();
    } else {
      written = source.offset >= 0;
      if (written) read_band(source, *file, chunk, parts[0].out, counters);
    }
  } catch (const Error&) {
    require_unchanged(*source.file, *file);  // The better explanation, if it holds.
    throw;
  }
  // Afterwards, so that it vouches for the bytes just read. HDF5 itself reads past a file's new end as zeros.
  require_unchanged(*source.file, *file);
  return written;
}

void ChunkReader::read_whole(const Source& source, const Position& chunk, std::span<std::byte> out, Scratch* scratch,
                             ReadCounters& counters) {
  const Layout& layout = *source.layout;
  const Part stored{0, out.first(product(layout.chunk) * size_bytes(layout.stored_type))};
  if (!read_stored(source, chunk, {&stored, 1}, scratch, counters)) return fill_missing(source.packing, out);
  if (layout.type != layout.stored_type) widen(layout, out);
  blank_past_extent(source, chunk, out);
}

void ChunkReader::read(const Source& source, const Position& chunk, std::span<const Part> parts, Scratch* scratch,
                       ReadCounters& counters) {
  const Layout& layout = *source.layout;
  if (layout.is_plain()) {
    if (read_stored(source, chunk, parts, scratch, counters)) return;
    for (const Part& part : parts) fill_missing(source.packing, part.out);
    return;
  }
  const std::span out = parts[0].out;
  read_whole(source, chunk, out, scratch, counters);
  if (layout.merge_axis < 0) return;
  const int axis = layout.merge_axis;
  const auto other = scratch->memory.span().subspan(decoder_bytes(layout), layout.chunk_bytes());
  merge_slices(source, {1, layout.stored_cells(chunk)[axis]}, out.data(), out.data());
  for (Position next = chunk; ++next[axis] * layout.chunk[axis] < layout.shape[axis];) {
    read_whole(source, next, other, scratch, counters);
    merge_slices(source, {0, layout.stored_cells(next)[axis]}, other.data(), out.data());
  }
}

}  // namespace gridstream
