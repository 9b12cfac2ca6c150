#include "readers/formats/zarr/changes/chunk_stamps.hpp"

#include "readers/formats/zarr/chunks/shard.hpp"

namespace gridstream::zarr {

bool add_chunk_stamps(const SourceFile& store, const Layout& layout, Index most, std::vector<FileStamp>& stamps) {
  if (layout.rank() > kMaxRank) return false;
  std::vector<Index> counts = shard_shape(layout);
  for (int axis = 0; axis < layout.rank(); ++axis) counts[axis] = ceil_div(layout.shape[axis], counts[axis]);
  if (std::ssize(stamps) + product(counts) > most) return false;
  for_each_position(counts, [&](const Position& position) {
    stamps.push_back(store.child(key_at(layout, position)).status().stamp);
  });
  return true;
}

}  // namespace gridstream::zarr
