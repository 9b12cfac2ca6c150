#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gridstream/export.hpp"
#include "gridstream/hooks.hpp"
#include "gridstream/job.hpp"
#include "gridstream/reader.hpp"
#include "gridstream/statistics.hpp"
#include "gridstream/stream.hpp"

namespace gridstream {

/// A job, opened: its files indexed, and its memory and shuffles planned. All its streams share one budget and one
/// set of threads. Thread-safe; copies refer to the same dataset. It does not survive fork().
class GRIDSTREAM_API Dataset {
 public:
  /// Reads metadata only. Throws if the job does not fit the data or the budget.
  explicit Dataset(Job job, Hooks hooks = {});

  /// Computes or loads the statistics that the job needs, and allocates a ring. Default: the first split.
  [[nodiscard]] Stream stream(std::string_view split = {}, const StreamOptions& options = {}) const;

  /// Over the training split, after the transforms that precede `normalise`. Default: the first field.
  [[nodiscard]] std::vector<ChannelStatistics> statistics(std::string_view field = {}) const;

  /// Turns host `values`, shaped like a field of `batch`, back into physical units. It undoes every transform
  /// but clip and fill, which have no inverse.
  void invert(const Batch& batch, std::string_view field, std::span<float> values) const;
  void invert(const SampleSet& samples, std::string_view field, std::span<float> values) const;

  /// A field's computed channels for some samples, subsampled and transformed, at any offsets from their anchors, with
  /// or without data there: [samples, times, computed channels, rows, columns], or for points with the channels last.
  [[nodiscard]] std::vector<float> computed(const SampleSet& samples, std::string_view field,
                                            std::span<const TimeOffset> times) const;

  /// Windows of a field's physical values, within this dataset's budget. Defaults: the first field and split.
  [[nodiscard]] Reader reader(std::string_view field = {}, std::string_view split = {}) const;

  /// Shapes, epochs, shuffle plans, the memory plan and the notes so far, as `gridstream check --json` prints them.
  [[nodiscard]] std::string describe() const;
  /// The same for `world` ranks, which have fewer batches each, and may have another shuffle plan.
  [[nodiscard]] std::string describe(std::int64_t world) const;

  class GRIDSTREAM_HIDDEN Impl;

 private:
  friend class Writer;
  std::shared_ptr<Impl> impl_;
};

}  // namespace gridstream
