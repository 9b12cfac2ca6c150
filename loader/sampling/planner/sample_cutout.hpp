#pragma once

#include <span>

#include "loader/hold/cutouts/cutout.hpp"
#include "loader/sampling/anchors.hpp"

namespace gridstream {

/// Room for all that a sample reads of the variables that change with time.
CutoutShape cutout_shape(std::span<const Footprint> footprints, const Anchors& anchors);

/// Tells a cutout of that shape which steps and cells it is to hold.
void place_cutout(Cutout& cutout, std::span<const Footprint> footprints, const Anchors& anchors, const Pick& pick);

}  // namespace gridstream
