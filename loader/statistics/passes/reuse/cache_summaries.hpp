#pragma once

#include <optional>

#include "loader/statistics/passes/reading/statistics_pass.hpp"

namespace gridstream {

/// Whether the extent is whole maps of caches whose summaries could give its statistics, and scores of this square.
bool has_summaries(const Extent& extent, const std::optional<std::array<Index, 2>>& square);

/// What a pass would find with no program and no weights, from the summaries that caches keep. Empty,
/// with nothing written, if a shard lacks them. has_summaries() must hold.
std::optional<std::vector<ChannelStatistics>> statistics_from_summaries(const Reporter& reporter, const Extent& extent,
                                                                        const ScoreOutput* scores);

}  // namespace gridstream
