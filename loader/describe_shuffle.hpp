#pragma once

#include "core/json.hpp"
#include "loader/sampling/plan.hpp"

namespace gridstream {

/// Adds to a split's report its shuffle plan for `world` ranks, how well that mixes, and what would be faster.
void describe_shuffle(Json& report, const Plan& plan, const SplitPlan& split, Index world, Reporter& reporter);

}  // namespace gridstream
