#pragma once

#include <vector>

#include "loader/sampling/plan.hpp"
#include "loader/statistics/program.hpp"
#include "loader/stream/picked_samples.hpp"

namespace gridstream {

/// One channel of one sample of a batch.
struct SampleChannel {
  const PickedSamples& samples;
  Index sample;
  Index channel;
};

/// Single maps of a batch's samples, made on the calling thread, on the cells that the batch has for a field: strided,
/// averaged, or at its points, and flipped and turned. Thread-safe.
class SampleMaps {
 public:
  SampleMaps(PieceCache& pieces, const SplitPlan& plan, Index field, const Program& program)
      : pieces_(pieces), plan_(plan), footprint_(plan.footprints[field]), field_(field), program_(program) {}

  [[nodiscard]] const FieldData& field() const { return footprint_.field(); }
  [[nodiscard]] const FieldFormat& format() const { return plan_.fields[field_].format; }
  [[nodiscard]] const std::vector<Op>& ops(Index channel) const { return program_.ops[channel]; }
  /// Before subsampling; or if it is more, after interpolation, with their positions.
  [[nodiscard]] Index patch_cells() const {
    return std::max(footprint_.cells(), format().is_interpolated() ? 3 * footprint_.count_given_cells() : 0);
  }

  /// The date at an offset from the anchor, with or without data there. Throws for steps that have no length.
  [[nodiscard]] Time time_at(const SampleChannel& of, const TimeOffset& offset) const;

  /// The date of one of the field's frames, and the cells under it at the field's stride.
  [[nodiscard]] Time time_of(const SampleChannel& of, Index frame) const;
  [[nodiscard]] MapWindow window_of(const SampleChannel& of, Index frame) const;

  /// One of the field's frames, before any op. An output has the values of its twin at that time, or throws.
  [[nodiscard]] std::vector<float> physical(const SampleChannel& of, Index frame) const;

  /// Makes the cells of a map missing where one of the field's frames is.
  void restore_missing(const SampleChannel& of, Index frame, std::span<float> map) const;

  /// What the anomaly subtracts at any time. Empty for a channel without one.
  [[nodiscard]] std::vector<float> baseline(const SampleChannel& of, Time time) const;

  /// What the difference subtracts from the first time: the data's own values, after the ops before it. Empty for a
  /// channel without one.
  [[nodiscard]] std::vector<float> reference(const SampleChannel& of) const;

  /// A computed channel at any time, after all its ops, of which none may be a difference.
  [[nodiscard]] std::vector<float> computed(const SampleChannel& of, Time time) const;

  /// These list what physical() will read for a frame, and baseline() for a time.
  void announce_physical(const SampleChannel& of, Index frame, Needs& needs) const;
  void announce_baseline(const SampleChannel& of, Time time, Needs& needs) const;

  /// The channel that an augmented sample has the values of.
  [[nodiscard]] SignedChannel source_of(const SampleChannel& of) const;

  /// From a channel's physical values as a batch has them, to those of source_of() in place.
  [[nodiscard]] std::vector<float> put_back(const SampleChannel& of, std::vector<float> map) const;

 private:
  [[nodiscard]] bool has_data(Index channel) const;
  /// For a channel without data: its twin's values at the time of a frame; or with `or_last`, else at the twin's last
  /// time. Empty if there are none.
  [[nodiscard]] std::vector<float> of_twin(const SampleChannel& of, Index frame, bool or_last) const;
  /// The cells of a window with the sign, and in the order, that the assembler stages them in.
  [[nodiscard]] std::vector<float> as_staged(const SampleChannel& of, const MapWindow& window,
                                             std::vector<float> cells) const;
  [[nodiscard]] std::vector<float> read(const SampleChannel& of, const MapWindow& window, Time time) const;
  /// `cells` are those of a window. If their `baseline` is given, this gives the baseline's cells in place of theirs.
  [[nodiscard]] std::vector<float> subsample(const SampleChannel& of, std::vector<float> cells,
                                             const float* baseline = nullptr) const;

  PieceCache& pieces_;
  const SplitPlan& plan_;
  const Footprint& footprint_;
  Index field_;
  const Program& program_;
};

}  // namespace gridstream
