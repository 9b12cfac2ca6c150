#pragma once

#include <vector>

#include "gridstream/batch.hpp"
#include "loader/fields/points.hpp"
#include "loader/sampling/plan.hpp"

namespace gridstream {

/// Which samples a batch holds: all that undoing its transforms and stitching it need. It does not hold the slot.
struct PickedSamples {
  /// Throws unless they are samples of this job.
  PickedSamples(const Plan& plan, const SampleSet& set);

  Index split;
  std::vector<Pick> picks;
  std::vector<std::vector<std::vector<Point>>> points;  ///< [fields][samples]; empty for a field of whole patches.
};

/// For one field, [samples, rows, columns] or [samples, points]: 1 where a cell lies in its sample's core.
std::vector<std::uint8_t> core_mask_of(const PickedSamples& samples, const SplitPlan& split, Index field);

}  // namespace gridstream
