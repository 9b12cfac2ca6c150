#pragma once

#include <array>

#include "core/file.hpp"
#include "core/moments.hpp"
#include "gridstream/statistics.hpp"
#include "loader/engine/engine.hpp"
#include "loader/sampling/score_maps.hpp"
#include "loader/statistics/program.hpp"

namespace gridstream {

/// Where a pass writes scores.
struct ScoreOutput {
  const File& file;
  std::array<Index, 2> square;
};

/// Of the finite values among some cells, each of which has this weight.
Moments moments_of(std::span<const float> cells, double weight = 1);

std::vector<ChannelStatistics> to_statistics(const Series& series, std::span<const Moments> channels);

/// One parallel pass over an extent, through a program. `row_weights` may be empty, and `scores` null.
std::vector<ChannelStatistics> compute_statistics(Engine& engine, const Extent& extent, const Program& program,
                                                  std::span<const double> row_weights, const ScoreOutput* scores,
                                                  std::string_view task);

}  // namespace gridstream
