#pragma once

#include <optional>
#include <span>

#include "loader/fields/footprint.hpp"

// Fields whose points keep off those of another, by `subsample.apart_from`.

namespace gridstream {

/// That other field, if there is one.
std::optional<Index> field_kept_apart_from(std::span<const Footprint> footprints, Index field);

/// Throws unless each such pair of fields draws from the same cells.
void require_points_of_same_cells(std::span<const Footprint> footprints, const JobOrigin& origin);

}  // namespace gridstream
