#pragma once

#include <bit>

#include "core/values/moments.hpp"
#include "readers/formats/zarr/chunks/chunks.hpp"
#include "readers/formats/zarr/store.hpp"

// The bytes of a shard: chunks and an index, as Zarr 3 defines them. In our caches, summaries of the values and a
// trailer lie between the two, where other readers never look. See docs/inside/formats.md.

namespace gridstream::zarr {

static_assert(std::endian::native == std::endian::little, "these structs are written as they are");

struct IndexEntry {
  Index offset = -1;
  Index size_bytes = -1;

  [[nodiscard]] bool is_empty() const { return offset == -1 && size_bytes == -1; }
};

using ShardIndex = std::vector<IndexEntry>;

/// The side of the squares of cells that a cache keeps scores for.
inline constexpr Index kScoreSquare = 16;

struct Trailer {
  static constexpr std::array<char, 8> kMagic{'g', 's', 'c', 'a', 'c', 'h', 'e', '1'};

  std::array<char, 8> magic = kMagic;
  Index run = 0;  ///< A digest of the conversion that wrote the shard.
  Index moment_count = 0;
  Index score_count = 0;
  std::uint32_t moment_checksum = 0;
  std::uint32_t score_checksum = 0;
};

/// For each map of a shard, in row-major order.
struct Summaries {
  std::vector<Moments> moments;
  std::vector<Score> scores;  ///< [maps][square rows][square columns]; empty if squares would straddle shards.
};

/// The key of a shard; of a chunk, where there are no shards.
std::string key_at(const Layout& layout, const Position& position);
/// The cells of a shard along each axis.
std::vector<Index> shard_shape(const Layout& layout);
Index index_bytes(const Layout& layout);

/// Every entry lies inside the object. Throws DamagedBytes.
ShardIndex read_index(const Object& shard, const Layout& layout);
/// Empty if another program wrote the shard.
std::optional<Trailer> read_trailer(const Object& shard, const Layout& layout);
/// Empty if there are none, or they are damaged.
std::optional<Summaries> read_summaries(const Object& shard, const Layout& layout, bool with_scores);
/// All zeros.
Summaries empty_summaries(const Layout& layout);

/// Writes all that follows the chunks, from `offset` on, and returns the shard's size.
Index finish_shard(const File& out, Index offset, const ShardIndex& index, const Summaries& summaries, Index run);

}  // namespace gridstream::zarr
