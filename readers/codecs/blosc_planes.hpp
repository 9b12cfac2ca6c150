#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "readers/codecs/coding.hpp"

namespace gridstream {

// Blosc shuffles each block into planes of bytes or bits, and compresses those. We undo the two steps apart, in our own
// buffers, and put together only the cells that are wanted. The library would allocate three blocks for each call,
// which malloc then keeps: up to 5 MiB for each thread. All of this throws DamagedBytes.

class Decoder;

struct BloscHeader {
  std::uint8_t version, codec_version, flags, element_bytes;
  std::int32_t decoded_bytes, block_bytes, stored_bytes;

  /// From the first bytes of a frame that has `frame_bytes` in all.
  static BloscHeader of(std::span<const std::byte> start, Index frame_bytes);

  /// Blosc keeps what it cannot shrink as it is, with no table of blocks.
  [[nodiscard]] bool is_raw() const;
  [[nodiscard]] Index blocks() const { return ceil_div(decoded_bytes, block_bytes); }
  /// Of the decoded bytes.
  [[nodiscard]] Range block(Index number) const {
    return {number * block_bytes, std::min<Index>((number + 1) * block_bytes, decoded_bytes)};
  }
};

/// What undo_blosc_block() may overwrite before a block.
inline constexpr Index kBloscRoomBytes = sizeof(BloscHeader) + sizeof(std::int32_t);

[[noreturn]] void fail_corrupt_blosc();

/// Decompresses the block that follows the first kBloscRoomBytes of `stored`, into the first `size_bytes` of `planes`.
/// Those must have room for a whole block, even for the short one at the end.
void undo_blosc_block(const BloscHeader& header, std::span<std::byte> stored, std::span<std::byte> planes,
                      Index size_bytes, Decoder& decoder);

/// Decompresses all blocks of a frame into `planes`. It may overwrite `room`, in which the frame may lie.
BloscHeader undo_blosc_frame(std::span<const std::byte> frame, std::span<std::byte> planes, std::span<std::byte> room,
                             Decoder& decoder);

/// Fills what one block has of a part.
void unshuffle_blosc_block(const BloscHeader& header, Range block, const std::byte* planes, const Part& part);

/// Fills a part from the planes of all blocks.
void unshuffle_blosc_frame(const BloscHeader& header, const std::byte* planes, const Part& part);

}  // namespace gridstream
