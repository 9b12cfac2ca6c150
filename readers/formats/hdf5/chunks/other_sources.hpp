#pragma once

#include <string>
#include <vector>

#include "readers/formats/hdf5/library.hpp"

namespace gridstream::hdf5 {

// Datasets whose cells lie in other files: behind an external link, in external storage, or in the sources of a
// virtual dataset. The library reads whatever is lost of the last two as fill, without a word. So we find those files
// ourselves, check them when the dataset opens, and watch their stamps afterwards.

/// Along one axis: `block` cells from each of `start`, `start + stride`, and so on, as far as `end`.
struct AxisCells {
  Index start = 0;
  Index stride = 1;
  Index block = 1;
  Index end = 0;

  [[nodiscard]] bool has(Index cell) const { return start <= cell && cell < end && (cell - start) % stride < block; }
  [[nodiscard]] Index count() const;
};

/// A file that holds some of a dataset's cells.
struct OtherFile {
  Location location;
  FileStamp stamp;
  std::vector<AxisCells> cells;  ///< Of a virtual dataset, the ones that it holds. Else empty.
};

struct OtherSources {
  std::vector<OtherFile> files;
  std::string external_folder;  ///< Where the library must look for external storage, if not where it would.
  bool has_gaps = false;        ///< Some cells of a virtual dataset have no source, or were never written in it.
};

/// The file that holds `object`, as the library named it when it opened it.
std::string path_of(hid_t object, const Checker& check);
OtherFile file_of(hid_t object, const Checker& check);

/// For a dataset of any layout. Throws ErrorCode::unsupported, worded for Array::problem, if a source is lost.
/// The caller holds the Lock.
OtherSources find_other_sources(hid_t dataset, const Checker& check);

}  // namespace gridstream::hdf5
