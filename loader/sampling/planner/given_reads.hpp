#pragma once

#include "loader/sampling/plan.hpp"

namespace gridstream {

/// Plans how a stream reads the given samples of a split, so that those which lie close in its order and share a chunk
/// have it decoded once. Their order follows no shuffle plan, so samples are put into blocks by the chunks that they
/// read. Where the pool cannot hold those chunks, all the upcoming samples of a block are cut out together.
void plan_reads_of_given(Plan& plan, Index split);

}  // namespace gridstream
