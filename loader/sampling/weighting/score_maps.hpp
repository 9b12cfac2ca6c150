#pragma once

#include <array>
#include <vector>

#include "core/files/file.hpp"
#include "core/values/moments.hpp"
#include "loader/read/extent.hpp"

namespace gridstream {

/// How many squares of this size cover an extent, along y and x.
std::array<Index, 2> squares_of(const Extent& extent, std::array<Index, 2> square);

/// Coarse maps of a field, one for each step: Score[steps][rows][columns] in a file, and never all in memory.
struct ScoreMaps {
  ScoreMaps(const std::string& path, const Extent& extent, std::array<Index, 2> square);

  void add_to(std::vector<Score>& map, Index step) const;

  File file;
  Index first_step;
  std::array<Index, 2> squares;
};

}  // namespace gridstream
