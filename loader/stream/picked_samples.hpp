#pragma once

#include <vector>

#include "gridstream/batch.hpp"
#include "loader/sampling/plan.hpp"
#include "loader/sampling/points.hpp"

namespace gridstream {

/// Which samples a batch holds: all that undoing its transforms and stitching it need. It does not hold the slot.
struct PickedSamples {
  explicit PickedSamples(const Batch& batch);

  /// Throws unless they are samples of this job.
  PickedSamples(const OpenedJob& opened, const Plan& plan, const SampleSet& set);

  Index dataset_id;
  Index split;
  std::vector<Pick> picks;
  std::vector<std::vector<std::vector<Point>>> points;  ///< [fields][samples]; empty for a field of whole patches.
};

}  // namespace gridstream
