#pragma once

#include <array>

#include "core/file.hpp"
#include "gridstream/dataset.hpp"
#include "loader/program.hpp"
#include "loader/selection.hpp"

namespace gridstream {

/// Of one square of cells at one step, summed over channels.
struct Score {
  float missing = 0;
  float intensity = 0;
};

/// Coarse maps of a field, one for each step: Score[steps][rows][columns] in a file, and never all in memory.
struct Scores {
  Scores(const std::string& path, const Extent& extent, std::array<Index, 2> square);

  void add_to(std::vector<Score>& map, Index step) const;

  File file;
  Index first_step;
  std::array<Index, 2> squares;
};

/// Where a survey writes scores.
struct ScoreOutput {
  const File& file;
  std::array<Index, 2> square;
};

/// One parallel pass over an extent, through a program. `row_weights` may be empty, and `scores` null.
std::vector<ChannelStatistics> survey(Context& context, const Extent& extent, const Program& program,
                                      std::span<const double> row_weights, const ScoreOutput* scores,
                                      std::string_view task);

}  // namespace gridstream
