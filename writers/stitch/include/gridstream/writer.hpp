#pragma once

#include <filesystem>

#include "gridstream/dataset.hpp"
#include "gridstream/export.hpp"

namespace gridstream {

struct WriterOptions {
  std::string like;  ///< The field whose shape, variables and transforms the values have. Default: the first.
  /// Where halos overlap, fade from one tile into the next, in place of cropping each to its core.
  bool blend = false;
  bool restore_missing = true;  ///< Cells that the field lacks are missing in the output too.
};

/// Stitches a model's values for the tiles of one epoch into one dataset in physical units: CF NetCDF-4, or Zarr if
/// the path ends in ".zarr". It works within the dataset's budget, keeping the tiles on disk beside the output.
/// Nothing appears unless publish() succeeds. Use it from one thread at a time.
class GRIDSTREAM_API Writer {
 public:
  Writer(const Dataset& data, const std::filesystem::path& path, const WriterOptions& options = {});

  /// `values` are in host memory, and shaped like the field. Batches may come in any order, from one split of tiles.
  void write(const Batch& batch, std::span<const float> values);
  void write(const SampleSet& samples, std::span<const float> values);

  /// Replaces any earlier output. Throws ErrorCode::misuse if a tile is missing; more may be written then.
  void publish();

 private:
  class GRIDSTREAM_HIDDEN Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace gridstream
