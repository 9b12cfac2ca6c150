#pragma once

#include "gridstream/stream.hpp"
#include "loader/statistics/calibration.hpp"

namespace gridstream {

/// The parts of a dataset that its streams use. They stay valid while `owner` is held.
struct StreamSources {
  std::shared_ptr<const void> owner;
  const OpenedJob& opened;
  const Plan& plan;
  Engine& engine;
  Calibrator& calibrator;
  Budget device_budget;
};

/// Empty if an epoch of the split has a batch for each of `world` ranks. Otherwise the message that refuses it.
std::string shortage_of_samples(const Plan& plan, const SplitPlan& split, Index world);

/// Computes or loads the statistics that the split needs, and allocates a ring.
Stream open_stream(const StreamSources& sources, Index split, const StreamOptions& options);

}  // namespace gridstream
