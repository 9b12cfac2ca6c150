#pragma once

#include "loader/sampling/footprint.hpp"

namespace gridstream {

/// The times at which a split can take a sample: those where every field has all of its `times`, inside the split.
class Anchors {
 public:
  /// Throws if there is none, and notes if many are lost.
  Anchors(const OpenedJob& opened, const Split& split, std::vector<Footprint> footprints, Reporter& reporter);

  [[nodiscard]] Index count() const { return anchor_steps_.size(); }

  /// On the anchor field's time axis.
  [[nodiscard]] Index anchor_step(Index anchor) const { return anchor_steps_[anchor]; }

  /// The step of a field for one of its frames.
  [[nodiscard]] Index step(Index anchor, Index field, Index frame) const {
    return footprints_[field].step(anchor_steps_[anchor], frame);
  }

  /// The steps of a field's files that some anchors use, through any field. Sorted, and apart from each other.
  void steps_in_use(Range anchors, Index field, std::vector<Range>& out) const;

  /// Fields with the same number read the same files on the same time axis.
  [[nodiscard]] Index series_group(Index field) const { return series_groups_[field]; }

 private:
  std::vector<Footprint> footprints_;
  std::vector<Index> series_groups_;
  StridedList anchor_steps_;
};

}  // namespace gridstream
