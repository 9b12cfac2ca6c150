#pragma once

#include "gpu/cuda/kernel.hpp"

namespace gridstream::test {

/// Runs every thread of the real kernel on the host, over the geometry that a launch would use.
inline void replay_kernel(const FieldBuffers& buffers) {
  const kernel::Geometry geometry = kernel::geometry_for(buffers.format);
  using kernel::Variant;
  const Variant variant = kernel::variant_for(buffers.format);
  const auto convert = [&](const kernel::Thread& thread) {
    if (variant == Variant::wide) kernel::convert<Variant::wide>(buffers, thread);
    if (variant == Variant::by_cell) kernel::convert<Variant::by_cell>(buffers, thread);
    if (variant == Variant::subtracting) kernel::convert<Variant::subtracting>(buffers, thread);
    if (variant == Variant::interpolating) kernel::convert<Variant::interpolating>(buffers, thread);
  };
  for (unsigned y = 0; y < geometry.blocks_y; ++y) {
    for (unsigned x = 0; x < geometry.blocks_x; ++x) {
      for (unsigned index = 0; index < kernel::kThreadsPerBlock; ++index) convert({geometry, x, y, index});
    }
  }
}

}  // namespace gridstream::test
