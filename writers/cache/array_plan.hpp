#pragma once

#include <vector>

#include "readers/formats/layout.hpp"
#include "writers/output/zarr_output.hpp"

namespace gridstream::cache {

/// One array of maps, and its shards.
struct ArrayPlan {
  OutMaps maps;
  Layout layout;  ///< As a reader will find it.
  ChunkEncoder encoder;
  Index kept_steps = 0;       ///< That the cache has already.
  std::vector<Index> shards;  ///< To be written, along each axis.

  [[nodiscard]] Index shard_count() const { return product(shards); }
  [[nodiscard]] Position shard_at(Index number) const;
  /// The cells of a shard that are to be written, along each axis.
  [[nodiscard]] std::vector<Range> cells_of(const Position& shard) const;
  [[nodiscard]] Index cell_bytes_of(const Position& shard) const;
};

/// The cells of a shard along each axis.
/// Shards follow the source's chunks in time and channels, so that no two need the same chunk at length.
std::vector<Index> choose_shard(const OutMaps& maps, const std::vector<Index>& tile);

/// `document` is the array's "zarr.json".
ArrayPlan plan_array(OutMaps maps, const Json& document, Index kept_steps);

}  // namespace gridstream::cache
