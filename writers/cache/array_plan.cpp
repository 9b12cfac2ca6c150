#include "writers/cache/array_plan.hpp"

#include <algorithm>

#include "readers/formats/zarr/chunks/shard.hpp"
#include "readers/formats/zarr/metadata/metadata.hpp"

namespace gridstream::cache {
namespace {

/// Shards grow in time to about this many tiles: few files, yet an index that is quick to read.
constexpr Index kUsualTiles = 4096;
/// They shrink in space to this, so that one thread's share stays small and a kill loses little.
constexpr Index kMostTiles = 4 * kUsualTiles;
constexpr Index kMostShardBytes = 256 * kMiB;

}  // namespace

std::vector<Index> choose_shard(const OutMaps& maps, const std::vector<Index>& tile) {
  const Variable& variable = maps.source();
  const Layout& stored = variable.description->layout;
  const int y = maps.rank() - 2;
  const Index tile_bytes = product(tile) * size_bytes(maps.type);
  const Index most = std::clamp<Index>(kMostShardBytes / tile_bytes, 1, kMostTiles);
  std::vector<Index> shard(maps.rank(), 1);
  Index room = most;
  for (int axis = 0; axis < y; ++axis) {
    const int from = maps.has_steps ? axis - 1 : axis;
    const Index chunk = from < 0 ? stored.chunk_steps() : stored.chunk[variable.description->channel_axes[from].axis];
    shard[axis] = std::min({chunk, maps.shape[axis], room});
    room /= shard[axis];
  }
  for (const int axis : {y + 1, y}) {
    const Index tiles = ceil_div(maps.shape[axis], tile[axis]);
    shard[axis] = ceil_div(tiles, ceil_div(tiles, room));
    room /= shard[axis];
  }
  if (maps.has_steps) {
    Index factor =
        std::clamp<Index>(std::min(kUsualTiles, most / 4 + 1) / product(shard), 1, ceil_div(maps.shape[0], shard[0]));
    // If shards end where files do, an append of whole files touches no old one.
    const Index per_file = ceil_div(stored.steps(), shard[0]);
    for (Index even = factor; 2 * even > factor; --even) {
      if (per_file % even != 0 && even % per_file != 0) continue;
      factor = even;
      break;
    }
    shard[0] *= factor;
  }
  for (int axis = y; axis < maps.rank(); ++axis) shard[axis] *= tile[axis];
  return shard;
}

ArrayPlan plan_array(OutMaps maps, const Json& document, Index kept_steps) {
  ArrayPlan plan{.layout = zarr::array_from_v3(maps.name + "/", document).layout,
                 .encoder = {codec_of(document), size_bytes(maps.type)},
                 .kept_steps = kept_steps};
  const std::vector<Index> shard = zarr::shard_shape(plan.layout);
  for (int axis = 0; axis < maps.rank(); ++axis) plan.shards.push_back(ceil_div(maps.shape[axis], shard[axis]));
  plan.shards[0] -= kept_steps / shard[0];
  plan.maps = std::move(maps);
  return plan;
}

Position ArrayPlan::shard_at(Index number) const {
  Position position{};
  for (int axis = layout.rank() - 1; axis >= 0; --axis) {
    position[axis] = number % shards[axis];
    number /= shards[axis];
  }
  position[0] += kept_steps / zarr::shard_shape(layout)[0];
  return position;
}

std::vector<Range> ArrayPlan::cells_of(const Position& shard) const {
  const std::vector<Index> shape = zarr::shard_shape(layout);
  std::vector<Range> cells(layout.rank());
  for (int axis = 0; axis < layout.rank(); ++axis)
    cells[axis] = {shard[axis] * shape[axis], std::min((shard[axis] + 1) * shape[axis], layout.shape[axis])};
  cells[0].begin = std::max(cells[0].begin, kept_steps);
  return cells;
}

Index ArrayPlan::cell_bytes_of(const Position& shard) const {
  Index bytes = encoder.cell_bytes;
  for (const Range cells : cells_of(shard)) bytes *= cells.size();
  return bytes;
}

}  // namespace gridstream::cache
