#pragma once

#include "loader/sampling/plan.hpp"
#include "loader/statistics/program.hpp"
#include "loader/stream/picked_samples.hpp"

namespace gridstream {

/// Turns values that are shaped like one field of a split's batches back into physical units. Thread-safe.
class Inverse {
 public:
  Inverse(Engine& engine, const SplitPlan& plan, Index field, const Program& program)
      : engine_(engine), plan_(plan), field_(field), program_(program) {}

  /// The whole field, on the engine's threads.
  void invert(const PickedSamples& samples, std::span<float> values) const;

  /// One plane, whose values are `step` apart, on this thread.
  void invert_plane(const PickedSamples& samples, Index plane, float* values, Index step) const;

  /// The cells under one plane, at the field's stride.
  [[nodiscard]] MapWindow window_under(const PickedSamples& samples, Index plane) const;

 private:
  [[nodiscard]] const FieldFormat& format() const { return plan_.fields[field_].format; }
  [[nodiscard]] Index sample_of(Index plane) const;
  [[nodiscard]] std::vector<float> baseline_of(const PickedSamples& samples, Index plane) const;

  Engine& engine_;
  const SplitPlan& plan_;
  Index field_;
  const Program& program_;
};

}  // namespace gridstream
