#include "readers/formats/hdf5/chunks/written_cells.hpp"

#include "core/fail.hpp"
#include "core/threads/interruption.hpp"
#include "readers/codecs/positions.hpp"
#include "readers/formats/hdf5/chunks/addresses.hpp"

namespace gridstream::hdf5 {

std::optional<Handle> written_cells(hid_t dataset, const Checker& check) {
  constexpr Index kMostChunksToAsk = Index{1} << 22;
  const Handle creation = check.own(H5Dget_create_plist(dataset));
  const H5D_layout_t kind = check(H5Pget_layout(creation));
  Handle space = check.own(H5Dget_space(dataset));
  const int rank = check(H5Sget_simple_extent_ndims(space));
  if (kind == H5D_CONTIGUOUS && rank > 0 && check(H5Pget_external_count(creation)) == 0 &&
      H5Dget_storage_size(dataset) == 0) {
    check(H5Sselect_none(space));
    return space;
  }
  if (kind != H5D_CHUNKED) return std::nullopt;

  std::vector<hsize_t> extent(rank), chunk(rank);
  check(H5Sget_simple_extent_dims(space, extent.data(), nullptr));
  check(H5Pget_chunk(creation, rank, chunk.data()));
  std::vector<Index> chunks(rank);
  for (int axis = 0; axis < rank; ++axis) {
    const hsize_t count = extent[axis] == 0 ? 0 : (extent[axis] - 1) / std::max<hsize_t>(chunk[axis], 1) + 1;
    chunks[axis] = static_cast<Index>(std::min<hsize_t>(count, kHuge));
  }
  hsize_t written = 0;
  check(H5Dget_num_chunks(dataset, space, &written));
  if (static_cast<Index>(written) >= product(chunks)) return std::nullopt;
  if (rank > kMaxRank || product(chunks) > kMostChunksToAsk) {
    fail(ErrorCode::unsupported,
         "is a virtual dataset whose source is partly unwritten, and too large to tell where; name that source itself");
  }

  check(H5Sselect_none(space));
  std::vector<hsize_t> start(rank), size(rank);
  for_each_position(chunks, [&](const Position& at) {
    Interruptible::poll();
    for (int axis = 0; axis < rank; ++axis) {
      start[axis] = static_cast<hsize_t>(at[axis]) * chunk[axis];
      size[axis] = std::min(chunk[axis], extent[axis] - start[axis]);
    }
    if (written > 0 && stored_size(dataset, start, check) > 0)
      check(H5Sselect_hyperslab(space, H5S_SELECT_OR, start.data(), nullptr, size.data(), nullptr));
  });
  return space;
}

}  // namespace gridstream::hdf5
