#pragma once

#include <span>
#include <vector>

#include "loader/stream/assembly/sample_maps.hpp"

namespace gridstream {

/// Undoes or applies the transforms of one channel of one sample on the host, time after time.
///
/// A difference from the previous time uses the values that came last, and only the first uses the reference. So a
/// forecast needs no truth for the times that it predicts.
class ChannelTransform {
 public:
  /// `reference` is what the difference subtracts from the first time, after the ops before it.
  ChannelTransform(const SampleMaps& maps, const SampleChannel& of, std::vector<float> reference)
      : maps_(maps), of_(of), reference_(std::move(reference)) {}

  /// Each takes the map of the next time.
  void undo_next(Time time, std::span<float> map);
  void apply_next(Time time, std::span<float> map);

  /// The most that one of these holds, with the map that it works on.
  static Index working_bytes(const SampleMaps& maps);

 private:
  [[nodiscard]] bool chains() const { return maps_.format().reference == FieldFormat::Reference::previous; }

  const SampleMaps& maps_;
  SampleChannel of_;
  std::vector<float> reference_;
};

}  // namespace gridstream
