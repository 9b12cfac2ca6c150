#pragma once

#include "loader/hold/engine.hpp"
#include "loader/statistics/passes/pass_input.hpp"
#include "loader/statistics/saved/result_file.hpp"

// Statistics of computed channels. They read nothing and are smooth, so a sample of steps is enough.

namespace gridstream {

inline constexpr Index kComputedSteps = 1000;

/// It computes one step, whose digest stands for the formula and the cells' positions.
PassRequest computed_request(const PassInput& input, Index channel);

ChannelStatistics computed_statistics(Engine& engine, const PassInput& input, Index channel);

}  // namespace gridstream
