#pragma once

#include "gridstream/dataset.hpp"
#include "loader/statistics/calibration.hpp"
#include "loader/stream/inverse.hpp"

namespace gridstream {

/// A dataset's parts, each of which is built from those before it. Thread-safe.
class Dataset::Impl {
 public:
  Impl(Job job, Hooks hooks);

  [[nodiscard]] const OpenedJob& opened() const { return opened_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] Engine& engine() { return engine_; }

  /// Computes or loads the statistics that it needs.
  [[nodiscard]] Inverse inverse(Index split, Index field);

 private:
  friend class Dataset;

  Reporter reporter_;
  const OpenedJob opened_;
  const Plan plan_;
  Engine engine_;
  Calibrator calibrator_;
  Budget device_budget_;
};

}  // namespace gridstream
