#pragma once

#include "core/threads/reporter.hpp"
#include "gridstream/plan_report.hpp"
#include "loader/sampling/plan.hpp"

namespace gridstream {

/// About what an epoch of a split downloads, on all ranks together. None if its sources are local. It looks up the
/// stored size of a few chunks.
std::optional<DownloadsReport> describe_downloads(const SplitPlan& split, const ShufflePlan& shuffle,
                                                  const Reporter& reporter);

}  // namespace gridstream
