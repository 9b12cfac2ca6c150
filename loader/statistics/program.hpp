#pragma once

#include <memory>
#include <vector>

#include "gpu/cell.hpp"
#include "loader/engine/gather.hpp"

namespace gridstream {

class Climatology;

/// The first transforms of a field, or all of them, with their numbers known.
struct Program {
  std::vector<std::vector<Op>> ops;  ///< For each channel.
  std::shared_ptr<const Climatology> climatology;
  std::string digest;  ///< Changes if any number does.
};

/// Reads a window's values through a program. `baseline` is room of the same size, used only for anomalies.
void read_transformed(ChunkPool& pool, const MapWindow& window, const Program& program, std::span<float> out,
                      float* baseline);

}  // namespace gridstream
