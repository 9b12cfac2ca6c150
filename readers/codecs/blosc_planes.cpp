#include "readers/codecs/blosc_planes.hpp"

#include <blosc.h>
#include <lz4.h>

#include <array>
#include <cstring>

#include "readers/codecs/bytes.hpp"
#include "readers/codecs/codecs.hpp"

namespace gridstream {
namespace {

static_assert(sizeof(BloscHeader) == BLOSC_MIN_HEADER_LENGTH);

constexpr unsigned kUnknownBloscFlag = 0x08;
constexpr unsigned kUnsplitFlag = 0x10;

int codec_of(const BloscHeader& header) { return header.flags >> 5U; }

/// The others, blosclz and snappy, exist only within the library.
bool has_our_codec(const BloscHeader& header) {
  const int codec = codec_of(header);
  return header.codec_version == 1 &&
         (codec == BLOSC_LZ4_FORMAT || codec == BLOSC_ZLIB_FORMAT || codec == BLOSC_ZSTD_FORMAT);
}

Index int32_at(std::span<const std::byte> bytes, Index at) {
  std::int32_t number = 0;
  if (at < 0 || at + Index{sizeof number} > std::ssize(bytes)) fail_corrupt_blosc();
  std::memcpy(&number, bytes.data() + at, sizeof number);
  return number;
}

/// Returns how much of `out` it filled.
Index undo_stream(int codec, std::span<const std::byte> in, std::span<std::byte> out, Decoder& decoder) {
  if (codec == BLOSC_LZ4_FORMAT) {
    return LZ4_decompress_safe(reinterpret_cast<const char*>(in.data()), reinterpret_cast<char*>(out.data()),
                               static_cast<int>(in.size()), static_cast<int>(out.size()));
  }
  return decoder.undo_bytes({.id = codec == BLOSC_ZSTD_FORMAT ? Filter::zstd : Filter::deflate, .name = "blosc"}, in,
                            out);
}

/// A block is one stream, or one for each byte of an element. Each is its length and its bytes, which are as they were
/// if the codec could not shrink them. `stored` may go on past the block.
void undo_streams(const BloscHeader& header, std::span<const std::byte> stored, std::span<std::byte> planes,
                  Decoder& decoder) {
  constexpr Index kMostStreams = 16;
  constexpr Index kLeastStreamBytes = 128;
  const bool is_split = (header.flags & kUnsplitFlag) == 0 && std::ssize(planes) == header.block_bytes &&
                        header.element_bytes <= kMostStreams &&
                        header.block_bytes / header.element_bytes >= kLeastStreamBytes;
  const Index size = std::ssize(planes) / (is_split ? header.element_bytes : 1);
  if (std::ssize(planes) % size != 0) fail_corrupt_blosc();
  for (; !planes.empty(); planes = planes.subspan(size)) {
    const Index length = int32_at(stored, 0);
    stored = stored.subspan(sizeof(std::int32_t));
    if (length < 0 || length > std::ssize(stored)) fail_corrupt_blosc();
    if (length == size) {
      std::memcpy(planes.data(), stored.data(), size);
    } else if (undo_stream(codec_of(header), stored.first(length), planes.first(size), decoder) != size) {
      fail_corrupt_blosc();
    }
    stored = stored.subspan(length);
  }
}

/// Has the library decompress `frame`, after writing `header` to its start with the shuffle turned off. The library
/// then never touches the buffers that it allocates for unshuffling, so they take no memory.
void undo_in_library(BloscHeader header, std::byte* frame, std::span<std::byte> planes) {
  header.flags &= ~(BLOSC_DOSHUFFLE | BLOSC_DOBITSHUFFLE);
  std::memcpy(frame, &header, sizeof header);
  if (blosc_decompress_ctx(frame, planes.data(), planes.size(), 1) != header.decoded_bytes) fail_corrupt_blosc();
}

/// Fills what `bytes`, which begin at `offset`, have of a part.
void copy_into_part(Index offset, std::span<const std::byte> bytes, const Part& part) {
  const Range both{std::max(part.offset, offset), std::min(part.bytes().end, offset + std::ssize(bytes))};
  if (both.size() > 0)
    std::memcpy(part.out.data() + (both.begin - part.offset), bytes.data() + (both.begin - offset), both.size());
}

/// For planes of bits, and for a part that cuts through elements. `part` counts from the block's first byte.
void unshuffle_in_strips(const std::byte* planes, bool are_bits, Index element_bytes, Index elements,
                         const Part& part) {
  constexpr Index kStripBytes = 8 * kKiB;
  std::array<std::byte, kStripBytes> byte_planes, strip;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const Index most = kStripBytes / element_bytes / 8 * 8;
  const Index end = std::min(round_up(ceil_div(part.bytes().end, element_bytes), 8), elements);
  for (Index first = part.offset / element_bytes / 8 * 8; first < end; first += most) {
    const Index count = std::min(most, end - first);
    if (are_bits) {
      for (Index byte = 0; byte < element_bytes; ++byte)
        unshuffle_bits(planes + byte * elements + first / 8, elements / 8, count, &byte_planes[byte * count]);
      unshuffle(byte_planes.data(), count, element_bytes, count, strip.data());
    } else {
      unshuffle(planes + first, elements, element_bytes, count, strip.data());
    }
    copy_into_part(first * element_bytes, std::span{strip}.first(count * element_bytes), part);
  }
}

}  // namespace

void fail_corrupt_blosc() { throw DamagedBytes{"its blosc data is corrupt or truncated"}; }

BloscHeader BloscHeader::of(std::span<const std::byte> start, Index frame_bytes) {
  BloscHeader header{};
  if (start.size() < sizeof header) fail_corrupt_blosc();
  std::memcpy(&header, start.data(), sizeof header);
  const bool is_sound = header.version == BLOSC_VERSION_FORMAT && (header.flags & kUnknownBloscFlag) == 0 &&
                        header.stored_bytes == frame_bytes && header.element_bytes > 0 && header.block_bytes > 0 &&
                        (header.is_raw() ? header.decoded_bytes == frame_bytes - Index{sizeof header}
                                         : header.decoded_bytes >= header.block_bytes);
  if (!is_sound) fail_corrupt_blosc();
  return header;
}

bool BloscHeader::is_raw() const { return (flags & BLOSC_MEMCPYED) != 0; }

void undo_blosc_block(const BloscHeader& header, std::span<std::byte> stored, std::span<std::byte> planes,
                      Index size_bytes, Decoder& decoder) {
  if (has_our_codec(header))
    return undo_streams(header, stored.subspan(kBloscRoomBytes), planes.first(size_bytes), decoder);
  // It becomes a frame of one block.
  BloscHeader lone = header;
  lone.decoded_bytes = static_cast<std::int32_t>(size_bytes);
  lone.stored_bytes = static_cast<std::int32_t>(stored.size());
  constexpr std::int32_t kStart = kBloscRoomBytes;
  std::memcpy(stored.data() + sizeof lone, &kStart, sizeof kStart);
  undo_in_library(lone, stored.data(), planes.first(header.block_bytes));
}

BloscHeader undo_blosc_frame(std::span<const std::byte> frame, std::span<std::byte> planes, std::span<std::byte> room,
                             Decoder& decoder) {
  const BloscHeader header = BloscHeader::of(frame, std::ssize(frame));
  if (header.decoded_bytes > std::ssize(planes) || frame.size() > room.size()) fail_corrupt_blosc();
  if (header.is_raw()) {
    std::memcpy(planes.data(), frame.data() + sizeof header, header.decoded_bytes);
  } else if (has_our_codec(header)) {
    for (Index number = 0; number < header.blocks(); ++number) {
      const Index start = int32_at(frame, Index{sizeof header} + number * Index{sizeof(std::int32_t)});
      if (start < kBloscRoomBytes || start > std::ssize(frame)) fail_corrupt_blosc();
      const Range block = header.block(number);
      undo_streams(header, frame.subspan(start), planes.subspan(block.begin, block.size()), decoder);
    }
  } else {
    std::memmove(room.data(), frame.data(), frame.size());
    undo_in_library(header, room.data(), planes);
  }
  return header;
}

void unshuffle_blosc_block(const BloscHeader& header, Range block, const std::byte* planes, const Part& part) {
  const Range both{std::max(part.offset, block.begin), std::min(part.bytes().end, block.end)};
  if (both.size() <= 0) return;
  const Part within{both.begin - block.begin, part.out.subspan(both.begin - part.offset, both.size())};
  const Index width = header.element_bytes;
  const Index elements = block.size() / width;
  const bool are_bytes = !header.is_raw() && (header.flags & BLOSC_DOSHUFFLE) != 0 && width > 1;
  if (are_bytes && within.offset % width == 0 && both.size() % width == 0)
    return unshuffle(planes + within.offset / width, elements, width, both.size() / width, within.out.data());
  // Blosc shuffles bits only where the elements come in eights. Bytes after the last whole element were not moved.
  const bool are_bits = !header.is_raw() && !are_bytes && (header.flags & BLOSC_DOBITSHUFFLE) != 0 && elements % 8 == 0;
  const Index shuffled_bytes = are_bytes || are_bits ? elements * width : 0;
  if (shuffled_bytes > 0) unshuffle_in_strips(planes, are_bits, width, elements, within);
  copy_into_part(shuffled_bytes, {planes + shuffled_bytes, planes + block.size()}, within);
}

void unshuffle_blosc_frame(const BloscHeader& header, const std::byte* planes, const Part& part) {
  for (Index number = part.offset / header.block_bytes; number * header.block_bytes < part.bytes().end; ++number) {
    const Range block = header.block(number);
    unshuffle_blosc_block(header, block, planes + block.begin, part);
  }
}

}  // namespace gridstream
