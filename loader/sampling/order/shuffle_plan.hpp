#pragma once

#include "loader/sampling/sampler.hpp"

namespace gridstream {

/// A shuffle, and what it is expected to cost.
struct ShufflePlan {
  Shuffle shuffle;            ///< Never `automatic`.
  Index working_bytes = 0;    ///< What the pool must hold for each chunk to be decoded once in a block.
  bool all_fits = false;      ///< The pool can hold the whole split.
  bool little_reuse = false;  ///< Under a full shuffle, the pool would miss most of the time.
  double decoded_bytes = 0;   ///< Expected for each sample, in the long run.
};

/// Resolves `automatic` to the most random plan that the chunk shapes and `pool_bytes` can feed.
ShufflePlan plan_shuffle(const Shuffle& wanted, std::span<const Footprint> footprints, const Anchors& anchors,
                         const Sampler& sampler, Index batch, Index pool_bytes);

}  // namespace gridstream
