#pragma once

#include <array>
#include <filesystem>
#include <optional>

#include "loader/fields/footprint.hpp"
#include "loader/statistics/program.hpp"

namespace gridstream {

/// The values that one pass goes over.
struct PassInput {
  const Footprint* footprint = nullptr;
  Extent extent;  ///< The footprint's, without the steps that a sample leaves out.
  const Program* program = nullptr;
  Index transforms = 0;          ///< How many of the field's the program holds.
  std::vector<Index> variables;  ///< Those that are read, in order. The others' channels count no cells.
  SharedList<double> weights;    ///< Of each row of latitude, or else of each cell. Empty if all weigh the same.

  /// Under statistics.steps: the steps that are read, in order. Empty if all are.
  std::vector<Index> sample;
  Index split_steps = 0;  ///< How many there are to choose from.

  /// The size of a score's square, in rows and columns. Empty if the pass makes no scores.
  std::optional<std::array<Index, 2>> score_square;

  bool scores_job_cells = false;  ///< See Weights::scores_job_cells(). The squares are then those of the job's view.
  bool scores_intensity = false;  ///< Otherwise such scores may tell only what is missing.

  /// For the scores of `min_valid`, which are taken before a difference or an anomaly: a cell counts as missing if what
  /// those subtract from it is. For an anomaly, the program must have the climatology.
  bool needs_subtrahends = false;

  /// The dimensions along which channels share their statistics.
  std::vector<std::string> over;

  /// What the files' paths are saved relative to. Empty if they are saved in full.
  std::filesystem::path base;
  std::string task;  ///< For messages: "statistics of 'inputs' in 'train'".

  [[nodiscard]] const FieldData& field() const { return footprint->field(); }
  [[nodiscard]] const Series& series() const { return *extent.series; }
  [[nodiscard]] Extent scored_extent() const { return scores_job_cells ? footprint->given_extent() : extent; }
  [[nodiscard]] Index steps_read() const { return sample.empty() ? split_steps : std::ssize(sample); }
  [[nodiscard]] Index channels_read() const;

  /// Whether a climatology has each month's mean at another place than its stamp would give it.
  [[nodiscard]] bool files_means_earlier() const;

  /// Whether it takes every variable at every step as the files give it: with no sum, difference, derivation, stated
  /// packing or interpolation, and with statistics for each channel by itself.
  [[nodiscard]] bool is_plain() const;

  /// Those that are read, each by itself, except for neighbours that are slices of one array and share its chunks.
  [[nodiscard]] std::vector<Range> variables_by_array() const;
};

/// How many of some steps an extent has.
Index count_steps(const Extent& extent, Range steps);

/// Keeps `count` of the input's steps, spread evenly over the years, the seasons and the hours of the day. The choice
/// depends only on their times, and on which of them give values. It keeps all if no more than `count` do.
void take_sample(PassInput& input, Index count);

}  // namespace gridstream
