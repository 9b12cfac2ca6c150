#pragma once

#include "loader/context.hpp"
#include "loader/view.hpp"

namespace gridstream {

/// A box of one series: some steps of a window of its grid.
struct Extent {
  const Series* series = nullptr;
  Range steps;
  GridMap cells;  ///< From the window to the series' grid.
  Index rows = 0;
  Index columns = 0;

  static Extent whole(const Series& series);
};

/// The part of the data that a split covers.
struct Selection {
  View view;
  std::vector<Extent> fields;
};

/// Applies the split's times and region, and matches every field to them by its coordinates.
Selection select(Context& context, const Split& split);

/// The cosine of each row's latitude. Throws, at `key`, where rows have none.
std::vector<double> row_areas(const Context& context, const View& view, const std::string& key);

}  // namespace gridstream
