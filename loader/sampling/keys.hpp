#pragma once

#include "loader/sampling/plan.hpp"

namespace gridstream {

/// The sample of a split that `key` names, whether or not an epoch holds it. If it is a tile it has that tile's core.
/// Throws ErrorCode::not_found if its step is no anchor, or if its patch leaves the split's region.
Pick pick_at(const SplitPlan& split, const Key& key);

}  // namespace gridstream
