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

}  // namespace gridstream
