#include "readers/codecs/blosc_blocks.hpp"

#include <blosc.h>
#include <fmt/format.h>
#include <lz4.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/memory.hpp"
#include "readers/codecs/bytes.hpp"
#include "readers/codecs/codecs.hpp"
#include "storage/ranges.hpp"

namespace gridstream {
namespace {

/// What blosc chooses for lz4 on float32 at its default level, and the most that it chooses for anything.
constexpr Index kUsualBlockBytes = 512 * kKiB;
constexpr Index kLargestChosenBlockBytes = kMiB;
/// Smaller parts are not worth a read of their own.
constexpr Index kLeastBlockBytes = 64 * kKiB;
/// Below this, a block would be smaller than blosc ever writes.
constexpr Index kImpossibleBlockBytes = 32;

struct FrameHeader {
  std::uint8_t version, codec_version, flags, element_bytes;
  std::int32_t decoded_bytes, block_bytes, stored_bytes;
};
static_assert(sizeof(FrameHeader) == BLOSC_MIN_HEADER_LENGTH);

/// What is put before one block to make it a frame of its own, which the library can then decode.
struct LoneBlockHeader {
  FrameHeader header;
  std::int32_t start = sizeof(LoneBlockHeader);
};

constexpr Index kFrameHeaderBytes = sizeof(FrameHeader);
constexpr Index kLoneHeaderBytes = sizeof(LoneBlockHeader);
constexpr Index kStartBytes = sizeof(std::int32_t);

struct Block {
  Range stored, decoded;
  std::span<const Part> parts;  ///< All that touch it, and perhaps a few that do not.
};

[[noreturn]] void fail_corrupt_frame() { throw DamagedBytes{"its blosc data is corrupt or truncated"}; }

Index likely_head_bytes(Index decoded_bytes) {
  return kFrameHeaderBytes + ceil_div(decoded_bytes, kLeastBlockBytes) * kStartBytes;
}

/// Zarr 2's default, and our caches'. The library takes a third longer over such a block than LZ4 and unshuffle() do:
/// it allocates for each, and unshuffles all of it.
bool is_shuffled_lz4(const FrameHeader& header, Index cell_bytes) {
  constexpr unsigned kUnsplit = 0x10;
  return header.version == 2 && header.codec_version == BLOSC_LZ4_VERSION_FORMAT &&
         (header.flags & ~kUnsplit) == (BLOSC_LZ4_FORMAT << 5 | BLOSC_DOSHUFFLE) &&
         header.element_bytes == cell_bytes && cell_bytes > 1 && header.block_bytes % cell_bytes == 0;
}

/// A block is one stream, or one for each byte plane. Each is its length and its bytes, which are as they were if LZ4
/// could not shrink them.
void undo_lz4_block(const FrameHeader& header, std::span<const std::byte> stored, std::span<std::byte> planes) {
  constexpr Index kLeastSplitCells = 128;
  const bool is_split = (header.flags & 0x10U) == 0 && std::ssize(planes) == header.block_bytes &&
                        header.block_bytes / header.element_bytes >= kLeastSplitCells;
  const int size = static_cast<int>(planes.size()) / (is_split ? header.element_bytes : 1);
  for (; !planes.empty(); planes = planes.subspan(size)) {
    std::int32_t length = 0;
    if (stored.size() < sizeof length) fail_corrupt_frame();
    std::memcpy(&length, stored.data(), sizeof length);
    stored = stored.subspan(sizeof length);
    if (length < 0 || length > std::ssize(stored)) fail_corrupt_frame();
    if (length == size) {
      std::memcpy(planes.data(), stored.data(), size);
    } else if (LZ4_decompress_safe(reinterpret_cast<const char*>(stored.data()), reinterpret_cast<char*>(planes.data()),
                                   length, size) != size) {
      fail_corrupt_frame();
    }
    stored = stored.subspan(length);
  }
}

class Frame {
 public:
  /// Reads the header and the table: in one go, unless the blocks are unusually small.
  Frame(Index stored_bytes, Index decoded_bytes, ReadStored read) : read_(read) {
    if (stored_bytes < kFrameHeaderBytes) fail_corrupt_frame();
    std::vector<std::byte> head(std::min(stored_bytes, likely_head_bytes(decoded_bytes)));
    read(0, head);
    std::memcpy(&header_, head.data(), sizeof header_);
    if (header_.stored_bytes != stored_bytes) fail_corrupt_frame();
    if (header_.decoded_bytes != decoded_bytes) {
      throw DamagedBytes{fmt::format("it decodes to {} bytes, not {}", header_.decoded_bytes, decoded_bytes)};
    }
    if (is_raw()) {
      if (stored_bytes != kFrameHeaderBytes + decoded_bytes) fail_corrupt_frame();
      return;
    }
    if (header_.block_bytes < kImpossibleBlockBytes || header_.block_bytes > decoded_bytes) fail_corrupt_frame();

    const Index count = ceil_div(decoded_bytes, header_.block_bytes);
    const Index table_end = kFrameHeaderBytes + count * kStartBytes;
    if (table_end > stored_bytes) fail_corrupt_frame();
    if (const Index known = std::ssize(head); known < table_end) {
      head.resize(table_end);
      read(known, std::span{head}.subspan(known));
    }
    starts_.resize(count);
    std::memcpy(starts_.data(), head.data() + kFrameHeaderBytes, count * kStartBytes);
    sorted_starts_ = starts_;
    sorted_starts_.push_back(header_.stored_bytes);
    std::sort(sorted_starts_.begin(), sorted_starts_.end());
    const bool distinct = std::adjacent_find(sorted_starts_.begin(), sorted_starts_.end()) == sorted_starts_.end();
    if (!distinct || sorted_starts_.front() < table_end || sorted_starts_.back() != stored_bytes) fail_corrupt_frame();
  }

  /// Blosc keeps what it cannot shrink as it is, with no table.
  [[nodiscard]] bool is_raw() const { return (header_.flags & BLOSC_MEMCPYED) != 0; }

  /// Returns how many bytes it decoded.
  [[nodiscard]] Index decode(Index cell_bytes, std::span<const Part> parts, std::span<std::byte> buffer,
                             std::span<std::byte> spare) const {
    const std::vector<Block> blocks = blocks_under(parts);
    Index largest = 0;
    for (const Block& block : blocks) largest = std::max(largest, kLoneHeaderBytes + block.stored.size());
    Buffer larger;  // Only for blocks that are larger than the array's metadata lets one expect.
    if (largest > std::ssize(buffer) || header_.block_bytes > std::ssize(spare)) {
      larger = Buffer{largest + header_.block_bytes};
      buffer = larger.span().first(largest);
      spare = larger.span().last(header_.block_bytes);
    }

    Index decoded_bytes = 0;
    const auto stored_of = [&](Index i) { return blocks[i].stored; };
    const Joining adjacent{.widest_gap_bytes = 0, .longest_bytes = std::ssize(buffer) - kLoneHeaderBytes};
    join_ranges(std::ssize(blocks), stored_of, adjacent, [&](Range run, Range numbers) {
      read_(run.begin, buffer.subspan(kLoneHeaderBytes, run.size()));
      for (const Block& block : std::span{blocks}.subspan(numbers.begin, numbers.size())) {
        // Its header overwrites the end of the block before it, which is done with.
        std::byte* lone_frame = buffer.data() + (block.stored.begin - run.begin);
        if (is_shuffled_lz4(header_, cell_bytes)) {
          unshuffle_block(block, lone_frame + kLoneHeaderBytes, spare.first(block.decoded.size()));
        } else {
          decode_block(block, lone_frame, spare);
        }
        decoded_bytes += block.decoded.size();
      }
    });
    return decoded_bytes;
  }

  /// Adds the stored bytes that these decoded ones come from.
  void add_stored_ranges(Range decoded, std::vector<Range>& stored) const {
    if (is_raw()) return stored.push_back({kFrameHeaderBytes + decoded.begin, kFrameHeaderBytes + decoded.end});
    const Index size = header_.block_bytes;
    const Index end = std::min(ceil_div(decoded.end, size), std::ssize(starts_));
    for (Index number = decoded.begin / size; number < end; ++number) stored.push_back(stored_block(number));
  }

 private:
  /// A writer with several threads stores blocks as they finish, so a block ends at the next larger offset of the
  /// table, and not at the next one.
  [[nodiscard]] Range stored_block(Index number) const {
    return {starts_[number], *std::upper_bound(sorted_starts_.begin(), sorted_starts_.end(), starts_[number])};
  }

  /// In their stored order.
  [[nodiscard]] std::vector<Block> blocks_under(std::span<const Part> parts) const {
    std::vector<Block> blocks;
    const Index size = header_.block_bytes;
    Index number = 0;
    for (auto part = parts.begin(); part != parts.end(); ++part) {
      // No earlier part reaches the blocks that this one is the first to touch.
      for (number = std::max(number, part->offset / size); number * size < part->bytes().end; ++number) {
        const Range decoded{number * size, std::min<Index>((number + 1) * size, header_.decoded_bytes)};
        const auto beyond =
            std::partition_point(part, parts.end(), [&](const Part& one) { return one.offset < decoded.end; });
        blocks.push_back({stored_block(number), decoded, {part, beyond}});
      }
    }
    std::sort(blocks.begin(), blocks.end(),
              [](const Block& a, const Block& b) { return a.stored.begin < b.stored.begin; });
    return blocks;
  }

  void unshuffle_block(const Block& block, const std::byte* stored, std::span<std::byte> planes) const {
    undo_lz4_block(header_, {stored, static_cast<std::size_t>(block.stored.size())}, planes);
    const Index cell_bytes = header_.element_bytes;
    for (const Part& part : block.parts) {
      const Range both{std::max(part.offset, block.decoded.begin), std::min(part.bytes().end, block.decoded.end)};
      if (both.size() <= 0) continue;
      unshuffle(planes.data() + (both.begin - block.decoded.begin) / cell_bytes, std::ssize(planes) / cell_bytes,
                cell_bytes, both.size() / cell_bytes, part.out.data() + (both.begin - part.offset));
    }
  }

  /// `lone_frame` has room for a LoneBlockHeader, and then the block's bytes.
  void decode_block(const Block& block, std::byte* lone_frame, std::span<std::byte> spare) const {
    const std::span<const Part> parts = block.parts;
    LoneBlockHeader lone{header_};
    lone.header.decoded_bytes = static_cast<std::int32_t>(block.decoded.size());
    lone.header.stored_bytes = static_cast<std::int32_t>(kLoneHeaderBytes + block.stored.size());
    std::memcpy(lone_frame, &lone, sizeof lone);

    // The library wants room for a whole block, even for the short one at the end.
    const auto home = std::find_if(parts.begin(), parts.end(), [&](const Part& part) {
      return part.offset <= block.decoded.begin && block.decoded.begin + header_.block_bytes <= part.bytes().end;
    });
    std::byte* cells = home != parts.end() ? home->out.data() + (block.decoded.begin - home->offset) : spare.data();
    if (blosc_decompress_ctx(lone_frame, cells, header_.block_bytes, 1) != block.decoded.size()) fail_corrupt_frame();
    for (auto part = parts.begin(); part != parts.end(); ++part) {
      if (part == home || !part->bytes().overlaps(block.decoded)) continue;
      const Range both{std::max(part->offset, block.decoded.begin), std::min(part->bytes().end, block.decoded.end)};
      std::memcpy(part->out.data() + (both.begin - part->offset), cells + (both.begin - block.decoded.begin),
                  both.size());
    }
  }

  ReadStored read_;
  FrameHeader header_{};
  std::vector<std::int32_t> starts_;
  std::vector<std::int32_t> sorted_starts_;  ///< With the frame's end.
};

}  // namespace

Index blosc_block_bytes(const ChunkCoding& coding) {
  if (coding.filters.size() != 1 || coding.filters[0].id != Filter::blosc) return 0;
  const Index chosen = coding.filters[0].block_bytes;
  const Index usual = chosen > 0 ? std::max(chosen, kLeastBlockBytes) : kUsualBlockBytes;
  return coding.cells_bytes() / 2 >= usual ? usual : 0;
}

Index blosc_buffer_bytes(const ChunkCoding& coding) {
  // Twice a block leaves room for one that grew, and lets a read take several that shrank.
  return std::min(Decoder::buffer_bytes(coding), 2 * std::max(blosc_block_bytes(coding), kLargestChosenBlockBytes));
}

bool undo_blosc_to_planes(const ChunkCoding& coding, std::span<const std::byte> frame, std::span<std::byte> planes) {
  LoneBlockHeader lone;
  if (std::ssize(frame) < kLoneHeaderBytes) return false;
  std::memcpy(&lone.header, frame.data(), sizeof lone.header);
  std::memcpy(&lone.start, frame.data() + kFrameHeaderBytes, sizeof lone.start);
  const FrameHeader& header = lone.header;
  if (!is_shuffled_lz4(header, size_bytes(coding.stored_type)) || header.decoded_bytes != coding.cells_bytes() ||
      header.block_bytes != header.decoded_bytes || header.stored_bytes != std::ssize(frame) ||
      lone.start != kLoneHeaderBytes) {
    return false;
  }
  undo_lz4_block(header, frame.subspan(kLoneHeaderBytes), planes.first(header.decoded_bytes));
  return true;
}

Index blosc_head_bytes(const ChunkCoding& coding) { return likely_head_bytes(coding.cells_bytes()); }

std::vector<Range> blosc_stored_ranges(const ChunkCoding& coding, Index stored_bytes, ReadStored read,
                                       std::span<const Range> decoded) {
  const Frame frame{stored_bytes, coding.cells_bytes(), read};
  std::vector<Range> stored;
  for (const Range bytes : decoded) frame.add_stored_ranges(bytes, stored);
  return stored;
}

Index decode_blosc_blocks(const ChunkCoding& coding, Index stored_bytes, ReadStored read, std::span<std::byte> buffer,
                          std::span<std::byte> spare, std::span<const Part> parts) {
  const Frame frame{stored_bytes, coding.cells_bytes(), read};
  const auto read_raw = [&](Index offset, std::span<std::byte> out) { read(kFrameHeaderBytes + offset, out); };
  const Index decoded_bytes = frame.is_raw() ? read_raw_parts(read_raw, buffer, parts)
                                             : frame.decode(size_bytes(coding.stored_type), parts, buffer, spare);
  to_host_order(coding, parts);
  return decoded_bytes;
}

}  // namespace gridstream
