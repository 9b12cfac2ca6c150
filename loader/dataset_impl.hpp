#pragma once

#include "gridstream/dataset.hpp"
#include "loader/engine/gather.hpp"
#include "loader/statistics/calibration.hpp"
#include "loader/stream/ring.hpp"

namespace gridstream {

class Dataset::Impl {
 public:
  Impl(Job job, Hooks hooks);

  Context context;
  const Plan plan;
  Calibrator calibrator;
  Budget device_budget;
};

Stream open_stream(std::shared_ptr<Dataset::Impl> dataset, Index split, const StreamOptions& options);

std::string describe_plan(const Context& context, const Plan& plan);

/// The cells under one plane of a slot, at the field's stride.
MapWindow window_under(const Context& context, const SplitPlan& plan, const Slot& slot, Index field, Index plane);

/// Inverts one plane, whose values are `step` apart.
void invert_plane(Context& context, const SplitPlan& plan, const Program& program, const Slot& slot, Index field,
                  Index plane, float* values, Index step);

/// See Dataset::invert.
void invert_field(Context& context, const SplitPlan& plan, const Program& program, const Slot& slot, Index field,
                  std::span<float> values);

}  // namespace gridstream
