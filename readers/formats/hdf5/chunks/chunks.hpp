#pragma once

#include <vector>

#include "readers/formats/hdf5/chunks/other_sources.hpp"
#include "readers/formats/source.hpp"

namespace gridstream::hdf5 {

inline constexpr std::string_view kFormatName = "hdf5";

/// How to read an HDF5 dataset whose cells do not simply lie in one piece. Source::offset is the root of its
/// ChunkTree, or -1 if the library must find the chunks.
class Scheme final : public ChunkScheme {
 public:
  std::string link;  ///< The dataset's name, byte for byte.
  Decoding decoding = Decoding::library;
  bool is_chunked = false;
  bool raw_edges = false;  ///< Chunks that overhang the extent skipped the filters.
  bool is_linked = false;  ///< The dataset itself lies in the first of the other files.
  Index user_block_bytes = 0;
  OtherSources others;

  static std::shared_ptr<const Scheme> load(const SavedScheme& saved);

  [[nodiscard]] Traits traits() const override { return {.decoding = decoding}; }
  [[nodiscard]] SavedScheme save() const override;
  [[nodiscard]] std::unique_ptr<ArrayReader> open(const ReadContext& context) const override;
  void visit_other_files(const ArrayCells& cells, FileVisitor visit) const override;

  /// The caller holds the Lock.
  [[nodiscard]] Handle open_dataset(hid_t file, const Checker& check) const;
};

/// The first of the layout's filters that the library lacks; null if it has all. The caller holds the Lock.
const Filter* missing_filter(const Layout& layout);

/// "needs HDF5 filter 307 (bzip2), which is not installed; ...".
std::string describe_missing(const Filter& filter);

}  // namespace gridstream::hdf5
