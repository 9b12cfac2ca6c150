#pragma once

#include <span>

#include "core/numbers.hpp"

namespace gridstream {

/// The count, sum, sum of squared deviations and range of the finite values among some cells.
struct Summary {
  Index count = 0;
  double sum = 0;
  double squares = 0;
  float min = 0;
  float max = 0;
};

Summary summarise(std::span<const float> cells);

}  // namespace gridstream
