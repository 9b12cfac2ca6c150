#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gridstream/dataset.hpp"
#include "gridstream/export.hpp"

namespace gridstream {

struct WriterOptions {
  std::string like;  ///< The field whose shape, variables and transforms the values have. Default: the first.
  /// Where halos overlap, fade from one tile into the next, in place of cropping each to its core.
  bool blend = false;
  bool restore_missing = true;  ///< Cells that the field lacks are missing in the output too.

  /// Makes it a forecast for these offsets from the anchor, which need no data. It then holds just the anchors that
  /// were written, on the split's region if the samples are its tiles, and else on the one patch that they share.
  std::vector<TimeOffset> leads;
  std::optional<std::int64_t> members;  ///< Gives the values and the output an axis of ensemble members.
  bool physical = false;                ///< The values are in physical units already.
  std::map<std::string, std::variant<std::string, std::vector<double>>> attributes;  ///< Of the file.

  /// For several ranks: a text that they share and that no earlier run had, so that tiles left by one that was killed
  /// are not used. Under srun, Open MPI's mpirun and Cray's PALS it is not needed. Elsewhere, write() throws without
  /// it.
  std::string run;
};

/// Which values one call of Writer::write brings, where it is not all of them.
struct WriteOptions {
  std::vector<std::int64_t> shape;  ///< As ValueOptions::shape.
  std::optional<TimeOffset> lead;   ///< Only this one.
  std::optional<std::int64_t> member;
};

/// Stitches a model's values for the tiles of one split into one dataset in physical units: CF NetCDF-4, or Zarr if
/// the path ends in ".zarr". It works within the dataset's budget, keeping the tiles on disk beside the output.
/// Nothing appears unless publish() succeeds. Use it from one thread at a time.
///
/// Where the batches are one rank's share of a stream, each rank has a writer for the same path on a shared file
/// system.
class GRIDSTREAM_API Writer {
 public:
  Writer(const Dataset& data, const std::filesystem::path& path, const WriterOptions& options = {});

  /// `values` are in host memory: [samples, members if any, leads, channels, rows, columns]. Batches may come in any
  /// order, from one split. A Batch may stand for its samples.
  void write(const SampleSet& samples, std::span<const float> values, const WriteOptions& options = {});

  /// Replaces an earlier output, and no other file. Throws ErrorCode::misuse if a tile is missing; a lone writer may be
  /// given more then. Each rank hands in its tiles without waiting, and only the last publishes: the result is true for
  /// that one.
  bool publish();

 private:
  class GRIDSTREAM_HIDDEN Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace gridstream
