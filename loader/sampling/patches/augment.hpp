#pragma once

#include <cstdint>

#include "loader/sampling/plan.hpp"

// A sample is flipped and turned first, and then sliced and subsampled. So its fields lie on each other as they always
// do: under a stride of 4, the first cell of an input is still the first of its target.

namespace gridstream {

/// Finds the vectors of a split's fields. Throws if its samples cannot be flipped or turned as it asks.
void plan_augmentation(const OpenedJob& opened, SplitPlan& split);

/// Each of the flips and turns that a split allows is equally likely. Those of a held-out split are the same in each
/// epoch.
Augmentation draw_augmentation(const Split& split, const Pick& pick, Index epoch);

/// Whether the split could have drawn it, or it changes nothing.
bool may_draw(const Split& split, Augmentation augmentation);

/// How a channel's window is turned as it is gathered. That of points is not, since only their coordinates move. Nor is
/// one that is interpolated from, since its positions are.
inline Orientation gathering_orientation(const FieldLayout& layout, Index channel, const Pick& pick) {
  const bool is_interpolated = layout.format.is_interpolated() && layout.kinds[channel] != Plane::Kind::in_place;
  return layout.format.points || is_interpolated ? Orientation{} : Orientation{pick.augmentation};
}

/// Where the cells of a sample lie in the window of an interpolated field, in the order in which a batch has them.
void write_turned_positions(const Footprint& footprint, const FieldLayout& layout, const Pick& pick,
                            std::uint32_t* out);

}  // namespace gridstream
