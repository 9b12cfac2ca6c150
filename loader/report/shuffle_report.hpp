#pragma once

#include "gridstream/plan_report.hpp"
#include "loader/sampling/plan.hpp"

namespace gridstream {

/// Adds to a split's report its shuffle plan for `world` ranks, how well that mixes, and what would be faster.
void describe_shuffle(SplitReport& report, const Plan& plan, const SplitPlan& split, Index world, Reporter& reporter);

}  // namespace gridstream
