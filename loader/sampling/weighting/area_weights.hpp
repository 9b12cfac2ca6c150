#pragma once

#include <vector>

#include "loader/fields/opened_job.hpp"
#include "loader/fields/view.hpp"
#include "loader/sampling/patches/patch_axis.hpp"

// What `weight = "area"` weighs cells and patches by.

namespace gridstream {

/// The cosine of each row's y, which is a latitude.
std::vector<double> row_areas(const View& view);

/// Whether the split weighs by area on a grid whose y is only nominally a latitude. A saved state that does not say
/// otherwise was weighed by the cosine of that y, and goes on so.
inline bool has_nominal_row_weights(const Split& split, const Grid& grid) {
  return split.weight == Split::Weight::area && grid.y.geographic && !grid.has_rows_of_latitude();
}

/// Throws for the job's `key` unless the series' grid tells the areas of its cells.
void require_areas(const OpenedJob& opened, const Series& series, const std::string& key);

/// The areas of a window's cells, in order. A cell that has no position has 0. Throws if all have.
void scan_cell_areas(const OpenedJob& opened, const Series& series, const CellWindow& window, const std::string& key,
                     CellVisitor<double> visit);

}  // namespace gridstream
