#include "loader/sampling/patches/points_apart.hpp"

#include <fmt/format.h>

#include "config/validate.hpp"

namespace gridstream {

std::optional<Index> field_kept_apart_from(std::span<const Footprint> footprints, Index field) {
  const std::string& name = footprints[field].field().spec->subsample.apart_from;
  for (Index other = 0; other < std::ssize(footprints) && !name.empty(); ++other) {
    if (footprints[other].field().spec->name == name) return other;
  }
  return std::nullopt;
}

void require_points_of_same_cells(std::span<const Footprint> footprints, const JobOrigin& origin) {
  for (Index field = 0; field < std::ssize(footprints); ++field) {
    const std::optional<Index> other = field_kept_apart_from(footprints, field);
    if (!other || footprints[*other].own_grid() == footprints[field].own_grid()) continue;
    fail_at(origin, key_of(*footprints[field].field().spec, "subsample.apart_from"),
            fmt::format("field '{}' draws from other cells; give both the same grid and margin, or remove it",
                        footprints[*other].field().spec->name));
  }
}

}  // namespace gridstream
