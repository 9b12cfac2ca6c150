#pragma once

#include <array>

#include "core/file.hpp"
#include "core/moments.hpp"
#include "gridstream/dataset.hpp"
#include "loader/sampling/selection.hpp"
#include "loader/statistics/program.hpp"

namespace gridstream {

/// Coarse maps of a field, one for each step: Score[steps][rows][columns] in a file, and never all in memory.
struct ScoreMaps {
  ScoreMaps(const std::string& path, const Extent& extent, std::array<Index, 2> square);

  void add_to(std::vector<Score>& map, Index step) const;

  File file;
  Index first_step;
  std::array<Index, 2> squares;
};

/// Where a pass writes scores.
struct ScoreOutput {
  const File& file;
  std::array<Index, 2> square;
};

/// Of the finite values among some cells, each of which has this weight.
Moments moments_of(std::span<const float> cells, double weight = 1);

std::vector<ChannelStatistics> to_statistics(const Series& series, std::span<const Moments> channels);

/// What compute_statistics() would find with no program and no weights, from the summaries that caches keep. Empty,
/// with nothing written, unless the extent is whole maps of caches.
std::optional<std::vector<ChannelStatistics>> statistics_from_summaries(Context& context, const Extent& extent,
                                                                        const ScoreOutput* scores);

/// One parallel pass over an extent, through a program. `row_weights` may be empty, and `scores` null.
std::vector<ChannelStatistics> compute_statistics(Context& context, const Extent& extent, const Program& program,
                                                  std::span<const double> row_weights, const ScoreOutput* scores,
                                                  std::string_view task);

}  // namespace gridstream
