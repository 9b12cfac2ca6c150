#pragma once

#include <optional>

#include "loader/statistics/statistics_pass.hpp"

namespace gridstream {

/// What compute_statistics() would find with no program and no weights, from the summaries that caches keep. Empty,
/// with nothing written, unless the extent is whole maps of caches.
std::optional<std::vector<ChannelStatistics>> statistics_from_summaries(const Reporter& reporter, const Extent& extent,
                                                                        const ScoreOutput* scores);

}  // namespace gridstream
