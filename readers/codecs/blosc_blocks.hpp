#pragma once

#include <span>

#include "readers/codecs/codecs.hpp"
#include "readers/codecs/raw_parts.hpp"

namespace gridstream {

// A blosc frame is a header, a table of offsets, and blocks that were compressed one by one. So some of a large
// chunk costs only the blocks that hold it, and all of it needs memory for only a few blocks at a time.

/// The usual decoded size of a block, if blosc is the only filter and a chunk has several blocks; else 0.
Index blosc_block_bytes(const ChunkCoding& coding);

/// The size of each of the two buffers that decode_blosc_blocks() needs.
Index blosc_buffer_bytes(const ChunkCoding& coding);

/// Reads and decodes the blocks that `parts` touch, in a frame of `stored_bytes`. Returns their decoded size.
/// The parts ascend, and may overlap. Throws DamagedBytes.
Index decode_blosc_blocks(const ChunkCoding& coding, Index stored_bytes, ReadStored read, std::span<std::byte> buffer,
                          std::span<std::byte> spare, std::span<const Part> parts, Decoder& decoder);

/// How many of a chunk's first bytes hold the table of its blocks, unless those are unusually small.
Index blosc_head_bytes(const ChunkCoding& coding);

/// The stored bytes that decoding these bytes of a chunk needs. It reads only the table. Throws DamagedBytes.
std::vector<Range> blosc_stored_ranges(const ChunkCoding& coding, Index stored_bytes, ReadStored read,
                                       std::span<const Range> decoded);

}  // namespace gridstream
