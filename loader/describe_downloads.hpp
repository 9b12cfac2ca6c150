#pragma once

#include "core/json.hpp"
#include "core/threads/reporter.hpp"
#include "loader/sampling/plan.hpp"

namespace gridstream {

/// About what an epoch of a split downloads, on all ranks together. Null if its sources are local. It looks up the
/// stored size of a few chunks.
Json describe_downloads(const SplitPlan& split, const ShufflePlan& shuffle, const Reporter& reporter);

}  // namespace gridstream
