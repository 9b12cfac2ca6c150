#include "readers/formats/zarr/chunks/shard.hpp"

#include "readers/codecs/checksums.hpp"

namespace gridstream::zarr {
namespace {

static_assert(sizeof(Trailer) == 40 && sizeof(Moments) == 48 && sizeof(Score) == 8, "part of the cache's format");

constexpr Index kChecksumBytes = 4;

template <class Item>
std::span<std::byte> room_in(std::vector<Item>& items) {
  return std::as_writable_bytes(std::span{items});
}

Index trailer_offset(const Object& shard, const Layout& layout) {
  return shard.size_bytes() - index_bytes(layout) - static_cast<Index>(sizeof(Trailer));
}

/// How many moments and scores a shard of a cache has.
std::pair<Index, Index> summary_counts(const Layout& layout) {
  const std::vector<Index> cells = shard_shape(layout);
  const Index maps = product(std::span{cells}.first(cells.size() - 2));
  Index scores = maps;
  for (const int axis : {layout.rank() - 2, layout.rank() - 1}) {
    const bool aligned = cells[axis] % kScoreSquare == 0 || cells[axis] >= layout.shape[axis];
    scores = saturating_mul(scores, aligned ? ceil_div(cells[axis], kScoreSquare) : 0);
  }
  return {maps, scores};
}

}  // namespace

std::string key_at(const Layout& layout, const Position& position) {
  std::string key = scheme_of(layout).prefix;
  const int stored_rank = layout.rank() - (scheme_of(layout).has_added_axis ? 1 : 0);
  for (int axis = 0; axis < stored_rank; ++axis) {
    if (axis > 0) key += scheme_of(layout).separator;
    key += std::to_string(position[axis]);
  }
  return key;
}

std::vector<Index> shard_shape(const Layout& layout) {
  std::vector<Index> cells = layout.chunk;
  for (std::size_t axis = 0; axis < scheme_of(layout).shard.size(); ++axis)
    cells[axis] *= scheme_of(layout).shard[axis];
  return cells;
}

Index index_bytes(const Layout& layout) {
  return product(scheme_of(layout).shard) * static_cast<Index>(sizeof(IndexEntry)) +
         (scheme_of(layout).index_checksum ? kChecksumBytes : 0);
}

ShardIndex read_index(const Object& shard, const Layout& layout) {
  const Index size = shard.size_bytes();
  const Index bytes = index_bytes(layout);
  if (size < bytes) throw DamagedBytes{"it is too short for its index"};
  ShardIndex index(product(scheme_of(layout).shard) + 1);  // The last entry is room for the checksum.
  const std::span stored = room_in(index).first(bytes);
  shard.read(scheme_of(layout).index_first ? 0 : size - bytes, stored);
  if (scheme_of(layout).index_checksum && !ends_in_crc32c(stored))
    throw DamagedBytes{"its index fails its checksum, as that of a truncated file does"};
  index.pop_back();
  for (const IndexEntry& entry : index) {
    if (!entry.is_empty() && (entry.offset < 0 || entry.size_bytes < 0 || entry.size_bytes > size - entry.offset))
      throw DamagedBytes{"its index points past its end"};
  }
  return index;
}

std::optional<Trailer> read_trailer(const Object& shard, const Layout& layout) {
  Trailer trailer;
  if (trailer_offset(shard, layout) < 0) return std::nullopt;
  shard.read(trailer_offset(shard, layout), std::as_writable_bytes(std::span{&trailer, 1}));
  const bool ours = trailer.magic == Trailer::kMagic &&
                    std::pair{trailer.moment_count, trailer.score_count} == summary_counts(layout);
  return ours ? std::optional{trailer} : std::nullopt;
}

Summaries empty_summaries(const Layout& layout) {
  const auto [moments, scores] = summary_counts(layout);
  return {std::vector<Moments>(moments), std::vector<Score>(scores)};
}

std::optional<Summaries> read_summaries(const Object& shard, const Layout& layout, bool with_scores) {
  const auto trailer = read_trailer(shard, layout);
  if (!trailer) return std::nullopt;
  const Index scores_at = trailer_offset(shard, layout) - saturating_mul(trailer->score_count, sizeof(Score));
  const Index moments_at = scores_at - saturating_mul(trailer->moment_count, sizeof(Moments));
  if (moments_at < 0) return std::nullopt;
  Summaries summaries{std::vector<Moments>(trailer->moment_count),
                      std::vector<Score>(with_scores ? trailer->score_count : 0)};
  shard.read(moments_at, room_in(summaries.moments));
  shard.read(scores_at, room_in(summaries.scores));
  const bool sound = crc32c(room_in(summaries.moments)) == trailer->moment_checksum &&
                     (!with_scores || crc32c(room_in(summaries.scores)) == trailer->score_checksum);
  return sound ? std::optional{std::move(summaries)} : std::nullopt;
}

Index finish_shard(const File& out, Index offset, const ShardIndex& index, const Summaries& summaries, Index run) {
  const auto moments = std::as_bytes(std::span{summaries.moments});
  const auto scores = std::as_bytes(std::span{summaries.scores});
  const auto entries = std::as_bytes(std::span{index});
  const Trailer trailer{.run = run,
                        .moment_count = std::ssize(summaries.moments),
                        .score_count = std::ssize(summaries.scores),
                        .moment_checksum = crc32c(moments),
                        .score_checksum = crc32c(scores)};
  const std::uint32_t checksum = crc32c(entries);
  for (const std::span<const std::byte> part : {moments, scores, std::as_bytes(std::span<const Trailer>{&trailer, 1}),
                                                entries, std::as_bytes(std::span<const std::uint32_t>{&checksum, 1})}) {
    out.write(offset, part);
    offset += std::ssize(part);
  }
  return offset;
}

}  // namespace gridstream::zarr
