#pragma once

#include <array>

#include "core/files/file.hpp"
#include "core/values/moments.hpp"
#include "gridstream/statistics.hpp"
#include "loader/hold/sweep.hpp"
#include "loader/sampling/weighting/score_maps.hpp"
#include "loader/statistics/passes/stretches.hpp"

namespace gridstream {

/// Where a pass writes scores.
struct ScoreOutput {
  const File& file;
  std::array<Index, 2> square;
};

/// Of the finite values among some cells, each of which has this weight.
Moments moments_of(std::span<const float> cells, double weight = 1);

/// By the weights of the input, if it has any.
void add_strip(Moments& moments, const Sweep::Strip& strip, const PassInput& input);

/// Adds a strip to the scores in the file. Tiles begin on the edges of squares, so no two threads share one.
void add_scores(const Sweep::Strip& strip, const Extent& extent, const ScoreOutput& out);

std::vector<ChannelStatistics> to_statistics(const Series& series, std::span<const Moments> channels);

/// How many Moments a part gives: one for each channel, and under statistics.steps that for each step.
Index count_moments(const PassInput& input, const PassPart& part);

/// Where a part's scores lie in `array`, which is null for a pass without them.
ScoreBytes scores_of(const PassInput& input, const PassPart& part, const File* array);

struct PartVisitor {
  /// Called for each part as soon as it and those before it are done.
  FunctionRef<void(Index part, std::span<const Moments> moments)> finished;
  /// Called now and then with the number of maps that have been read. It may throw.
  FunctionRef<void(Index maps)> poll;
};

/// Reads parts in parallel, through the input's program. Their scores are added to `array`.
void measure_parts(Engine& engine, const PassInput& input, std::span<const PassPart> parts, const File* array,
                   const PartVisitor& visitor);

}  // namespace gridstream
