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
  /// For each channel of a field in float16: the pass before a stream cannot rule out a value that is too large. Empty
  /// for other fields.
  std::vector<bool> may_overflow;
};

}  // namespace gridstream
