#pragma once

#include <vector>

#include "readers/formats/layout.hpp"
#include "storage/storage.hpp"

namespace gridstream::hdf5 {

struct ChunkAddress {
  Range bytes;           ///< Empty for a chunk that was never written.
  unsigned skipped = 0;  ///< Bit i: filter i was not applied.
};

/// The index of one dataset's chunks, in the form that netCDF-C and h5py write by default: a B-tree of version 1, with
/// addresses of 8 bytes.
///
/// The library could walk it, but only for one thread at a time, and only after opening the file and the dataset. On an
/// archive of daily files at 1 degree, that was an eighth of all the work, and so a limit at 8 cores.
struct ChunkTree {
  const Object& file;
  Index root = 0;   ///< From the file's first byte.
  Index base = 0;   ///< From which its addresses count: the size of the user block.
  Index lanes = 1;  ///< How many nodes may be read at once.

  /// Of the chunks that have these numbers, of which there must be some. Throws DamagedBytes.
  [[nodiscard]] std::vector<ChunkAddress> addresses(const Layout& layout, Range numbers) const;
};

}  // namespace gridstream::hdf5
