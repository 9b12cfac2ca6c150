#pragma once

#include "gridstream/values.hpp"
#include "loader/hold/engine.hpp"
#include "loader/stream/values/channel_transform.hpp"
#include "loader/stream/values/value_layout.hpp"

namespace gridstream {

/// What an array of a model's values means for one field of some samples: its layout, its times, and what its
/// differences are taken from. It refers to its arguments. Thread-safe.
class FieldValues {
 public:
  /// Throws if the options do not fit the field, or the given number of members.
  FieldValues(const SampleMaps& maps, const PickedSamples& samples, const ValueOptions& options,
              std::optional<Index> members = std::nullopt);

  [[nodiscard]] const ValueLayout& layout() const { return layout_; }

  /// These throw unless the options tell which times an anomaly is for, and what a difference is taken from.
  void require_known_times() const;
  void require_known_reference() const;
  void require_size(Index values) const;

  /// kNoTime if the options do not tell.
  [[nodiscard]] Time time(Index sample, Index time) const;
  /// That of the values which the first time's difference is taken from.
  [[nodiscard]] Time reference_time(Index sample) const;

  /// The values of one channel of one member of one sample make a series over the times. `item` counts those series
  /// among the first `channels`.
  [[nodiscard]] MapPlace series(Index item, Index channels) const;
  [[nodiscard]] ChannelTransform transform_of(const MapPlace& place) const;

  /// Whether a channel has a fill or a mask, and so showed a model which cells were missing.
  [[nodiscard]] bool marks_missing(Index channel) const;
  /// For such a channel: makes the cells of a map missing where the data is.
  void restore_missing(const MapPlace& place, std::span<float> map) const;

  enum class Restoring { nothing, marked_channels, all_channels };

  /// Lists what a series will read: for its transform, and to restore missing cells. Empty if that is nothing.
  [[nodiscard]] ReadWork::Announce announcer(Index channels, bool transforms, Restoring restoring) const;

  /// How many may work on series at once.
  [[nodiscard]] Index threads(const Engine& engine) const;

  /// In place, on the engine's threads.
  void invert(Engine& engine, std::span<float> values) const {
    run(engine, values, &ChannelTransform::undo_next, false);
  }
  void transform(Engine& engine, std::span<float> values) const {
    run(engine, values, &ChannelTransform::apply_next, options_.restore_missing);
  }

 private:
  using Step = void (ChannelTransform::*)(Time, std::span<float>);

  void run(Engine& engine, std::span<float> values, Step step, bool restores) const;
  [[nodiscard]] Index frame_under(const MapPlace& place) const;
  [[nodiscard]] std::vector<float> given_reference(const MapPlace& place) const;
  [[nodiscard]] bool starts_with_field() const;

  const SampleMaps& maps_;
  const PickedSamples& samples_;
  const ValueOptions& options_;
  ValueLayout layout_;
  ValueLayout previous_layout_;
};

}  // namespace gridstream
