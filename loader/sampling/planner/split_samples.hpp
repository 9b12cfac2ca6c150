#pragma once

#include <span>

#include "loader/sampling/sampler.hpp"

namespace gridstream {

/// What planning a shuffle knows of a split.
struct SplitSamples {
  std::span<const Footprint> footprints;
  const Anchors& anchors;
  const Sampler& sampler;
  bool is_weighted = false;  ///< Picking a sample takes a table of weights.
};

}  // namespace gridstream
