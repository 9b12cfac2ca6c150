#include "readers/codecs/blosc_blocks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/memory.hpp"
#include "readers/codecs/blosc_planes.hpp"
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

constexpr Index kFrameHeaderBytes = sizeof(BloscHeader);
constexpr Index kStartBytes = sizeof(std::int32_t);

struct Block {
  Range stored, decoded;
  std::span<const Part> parts;  ///< All that touch it, and perhaps a few that do not.
};

Index likely_head_bytes(Index decoded_bytes) {
  return kFrameHeaderBytes + ceil_div(decoded_bytes, kLeastBlockBytes) * kStartBytes;
}

class Frame {
 public:
  /// Reads the header and the table: in one go, unless the blocks are unusually small.
  Frame(Index stored_bytes, Index decoded_bytes, ReadStored read) : read_(read) {
    if (stored_bytes < kFrameHeaderBytes) fail_corrupt_blosc();
    std::vector<std::byte> head(std::min(stored_bytes, likely_head_bytes(decoded_bytes)));
    read(0, head);
    header_ = BloscHeader::of(head, stored_bytes);
    if (header_.decoded_bytes != decoded_bytes) {
      throw DamagedBytes{fmt::format("it decodes to {} bytes, not {}", header_.decoded_bytes, decoded_bytes)};
    }
    if (is_raw()) return;
    if (header_.block_bytes < kImpossibleBlockBytes) fail_corrupt_blosc();

    const Index count = header_.blocks();
    const Index table_end = kFrameHeaderBytes + count * kStartBytes;
    if (table_end > stored_bytes) fail_corrupt_blosc();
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
    if (!distinct || sorted_starts_.front() < table_end || sorted_starts_.back() != stored_bytes) fail_corrupt_blosc();
  }

  [[nodiscard]] bool is_raw() const { return header_.is_raw(); }

  /// Returns how many bytes it decoded.
  [[nodiscard]] Index decode(std::span<const Part> parts, std::span<std::byte> buffer, std::span<std::byte> spare,
                             Decoder& decoder) const {
    const std::vector<Block> blocks = blocks_under(parts);
    Index largest = 0;
    for (const Block& block : blocks) largest = std::max(largest, kBloscRoomBytes + block.stored.size());
    Buffer larger;  // Only for blocks that are larger than the array's metadata lets one expect.
    if (largest > std::ssize(buffer) || header_.block_bytes > std::ssize(spare)) {
      larger = Buffer{largest + header_.block_bytes};
      buffer = larger.span().first(largest);
      spare = larger.span().last(header_.block_bytes);
    }

    Index decoded_bytes = 0;
    const auto stored_of = [&](Index i) { return blocks[i].stored; };
    const Joining adjacent{.widest_gap_bytes = 0, .longest_bytes = std::ssize(buffer) - kBloscRoomBytes};
    join_ranges(std::ssize(blocks), stored_of, adjacent, [&](Range run, Range numbers) {
      read_(run.begin, buffer.subspan(kBloscRoomBytes, run.size()));
      for (const Block& block : std::span{blocks}.subspan(numbers.begin, numbers.size())) {
        // The room before it is the end of the block before it, which is done with.
        const std::span stored = buffer.subspan(block.stored.begin - run.begin, kBloscRoomBytes + block.stored.size());
        undo_blosc_block(header_, stored, spare, block.decoded.size(), decoder);
        for (const Part& part : block.parts) unshuffle_blosc_block(header_, block.decoded, spare.data(), part);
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
        const Range decoded = header_.block(number);
        const auto beyond =
            std::partition_point(part, parts.end(), [&](const Part& one) { return one.offset < decoded.end; });
        blocks.push_back({stored_block(number), decoded, {part, beyond}});
      }
    }
    std::sort(blocks.begin(), blocks.end(),
              [](const Block& a, const Block& b) { return a.stored.begin < b.stored.begin; });
    return blocks;
  }

  ReadStored read_;
  BloscHeader header_{};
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

Index blosc_head_bytes(const ChunkCoding& coding) { return likely_head_bytes(coding.cells_bytes()); }

std::vector<Range> blosc_stored_ranges(const ChunkCoding& coding, Index stored_bytes, ReadStored read,
                                       std::span<const Range> decoded) {
  const Frame frame{stored_bytes, coding.cells_bytes(), read};
  std::vector<Range> stored;
  for (const Range bytes : decoded) frame.add_stored_ranges(bytes, stored);
  return stored;
}

Index decode_blosc_blocks(const ChunkCoding& coding, Index stored_bytes, ReadStored read, std::span<std::byte> buffer,
                          std::span<std::byte> spare, std::span<const Part> parts, Decoder& decoder) {
  const Frame frame{stored_bytes, coding.cells_bytes(), read};
  const auto read_raw = [&](Index offset, std::span<std::byte> out) { read(kFrameHeaderBytes + offset, out); };
  const Index decoded_bytes =
      frame.is_raw() ? read_raw_parts(read_raw, buffer, parts) : frame.decode(parts, buffer, spare, decoder);
  to_host_order(coding, parts);
  return decoded_bytes;
}

}  // namespace gridstream
