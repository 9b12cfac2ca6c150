#include "loader/sampling/patches/patch_axis.hpp"

#include <algorithm>

namespace gridstream {

Index PatchAxis::origin(Index part, Index draw) const {
  if (core == 0) return mul_add_div(part, choices(), draw, parts) * align;
  return wraps ? part * core - halo : std::clamp<Index>(part * core - halo, 0, length - patch);
}

Range PatchAxis::reach(Range some_parts) const {
  const Index begin = origin(some_parts.begin, 0);
  return {begin, std::min(origin(some_parts.end - 1, choices() - 1) + patch, begin + length)};
}

Index PatchAxis::parts_in(Index cells) const {
  return std::clamp<Index>(mul_add_div(cells, parts, length - 1, length), 1, parts);
}
Index PatchAxis::cells_in(Index some_parts) const {
  return std::max<Index>(mul_add_div(some_parts, length, 0, parts), 1);
}

}  // namespace gridstream
