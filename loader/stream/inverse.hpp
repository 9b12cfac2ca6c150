#pragma once

#include "loader/engine/engine.hpp"
#include "loader/stream/sample_maps.hpp"

namespace gridstream {

/// Turns one channel of one sample back into physical units, time after time.
///
/// A difference from the previous time is added to the values that were undone last, and only the first to the data's.
/// So a forecast needs no truth for the times that it predicts.
class ChannelInverse {
 public:
  ChannelInverse(const SampleMaps& maps, const SampleChannel& of);

  /// The map of the next time, whose cells are `step` apart.
  void undo_next(Time time, float* values, Index step);

  /// The most that one of these holds.
  static Index working_bytes(const FieldFormat& format, Index patch_cells);

 private:
  const SampleMaps& maps_;
  SampleChannel of_;
  std::vector<float> reference_;
};

/// Turns values that are shaped like one field of a split's batches back into physical units. Thread-safe.
class Inverse {
 public:
  Inverse(Engine& engine, const SplitPlan& plan, Index field, const Program& program)
      : engine_(engine), patch_cells_(plan.footprints[field].cells()), maps_(engine.pool(), plan, field, program) {}

  /// The whole field, on the engine's threads.
  void invert(const PickedSamples& samples, std::span<float> values) const;

  /// The ops, baselines and references that it works from.
  [[nodiscard]] const SampleMaps& maps() const { return maps_; }

 private:
  Engine& engine_;
  Index patch_cells_;
  SampleMaps maps_;
};

}  // namespace gridstream
