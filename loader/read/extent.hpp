#pragma once

#include <memory>
#include <vector>

#include "core/values/hash.hpp"
#include "readers/catalogue/series.hpp"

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
  /// Sets `kept`, and shortens `steps` to the first and the last of those.
  void keep(std::vector<bool> marked);
  /// Of the times of its steps.
  [[nodiscard]] Digest digest_of_times() const;

  static Extent whole(const Series& series);
};

}  // namespace gridstream
