#pragma once

#include "core/values/random.hpp"
#include "gridstream/sample.hpp"

namespace gridstream {

/// A sample as the sampler picks it. Its Key says the same in terms of the whole series and grid.
struct Pick {
  Index anchor = 0;
  Index row = 0;  ///< In the view. With a slice, the stream moves them to its first cell; see PatchSlice.
  Index column = 0;
  Window core;
  double probability = 0;
  bool padding = false;
  Range anchors_nearby;  ///< See Visit.
  Index block = 0;
  Seed seed{0};               ///< For further choices within it.
  Augmentation augmentation;  ///< The other members say where it lies in place.
};

}  // namespace gridstream
