#pragma once

#include "gpu/cuda/kernel.hpp"

namespace gridstream::test {

/// Runs every thread of the real kernel on the host, over the geometry that a launch would use.
inline void replay_kernel(const FieldBuffers& buffers) {
  const kernel::Geometry geometry = kernel::geometry_for(buffers.format);
  const auto convert = kernel::is_wide(buffers.format)
                           ? [](const FieldBuffers& b, const kernel::Thread& t) { kernel::convert<true>(b, t); }
                           : +[](const FieldBuffers& b, const kernel::Thread& t) { kernel::convert<false>(b, t); };
  for (unsigned y = 0; y < geometry.blocks_y; ++y) {
    for (unsigned x = 0; x < geometry.blocks_x; ++x) {
      for (unsigned index = 0; index < kernel::kThreadsPerBlock; ++index) convert(buffers, {geometry, x, y, index});
    }
  }
}

}  // namespace gridstream::test
