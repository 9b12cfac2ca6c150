#pragma once

#include <memory>
#include <vector>

#include "gpu/cell.hpp"
#include "loader/statistics/climatology.hpp"

namespace gridstream {

/// The first transforms of a field, or all of them, with their numbers known.
struct Program {
  std::vector<std::vector<Op>> ops;  ///< For each channel.
  std::shared_ptr<const Climatology> climatology;
  std::string digest;  ///< Changes if any number does.
};

/// Applies a program to the physical values of a window. `baseline` is working room, which grows as needed.
void apply_program(ChunkPool& pool, const Program& program, const MapWindow& window, std::span<float> cells,
                   std::vector<float>& baseline);

}  // namespace gridstream
