#pragma once

#include "core/hash.hpp"
#include "loader/sampling/opened_job.hpp"
#include "loader/sampling/view.hpp"

namespace gridstream {

/// A box of one series: some steps of a window of its grid.
struct Extent {
  const Series* series = nullptr;
  Range steps;
  GridMap cells;  ///< From the window to the series' grid.
  Index rows = 0;
  Index columns = 0;

  std::shared_ptr<const std::vector<bool>> kept;  ///< For each step of the series. Null if none is left out.

  [[nodiscard]] bool has(Index step) const { return steps.contains(step) && (!kept || (*kept)[step]); }
  /// Of the times of its steps.
  [[nodiscard]] Digest digest_of_times() const;

  static Extent whole(const Series& series);
};

/// The part of the data that a split covers.
struct Selection {
  View view;
  std::vector<Extent> fields;
};

/// Applies the split's times and region, and matches every field to them by its coordinates.
Selection select(Context& context, const Split& split);

/// The anchor field's grid, turned as the job asks and cut to the split's region.
View view_of(Context& context, const Split& split);

/// The whole grid, at the split's times. It may have no step.
Extent steps_in(const Context& context, const Split& split, const Series& series);

/// The 2-D latitudes and longitudes of a series that has them, as a series of two channels.
Series open_coordinates(const Series& series);

/// The cosine of each row's latitude. Throws, at `key`, where rows have none.
std::vector<double> row_areas(const Context& context, const View& view, const std::string& key);

}  // namespace gridstream
