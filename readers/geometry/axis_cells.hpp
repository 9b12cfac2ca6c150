#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "readers/geometry/grid.hpp"

// The cells along one axis: how far they reach, and where some are left out.

namespace gridstream {

/// The distances from each centre to the next, all positive if the axis keeps to one direction. Longitudes go on past
/// the seam, so 358, 0, 20, 340 gives 2, 20, 320.
class AxisSpacing {
 public:
  AxisSpacing(std::span<const double> centres, bool is_longitude);

  [[nodiscard]] bool ascends() const { return sign_ > 0; }
  [[nodiscard]] double after(Index cell) const;

  /// Whether cells are left out there: the distance is over 2.5 times each of the two before it and the two after.
  /// On an axis that is uneven throughout, it must be over 10 times.
  [[nodiscard]] bool has_hole_after(Index cell) const;
  [[nodiscard]] std::optional<Index> first_hole() const;

  /// How far a cell reaches towards lower coordinates, and towards higher ones: halfway to its neighbours. At an end or
  /// a hole it reaches as far outwards as inwards. The only cell of an axis reaches nowhere.
  [[nodiscard]] std::array<double, 2> reach(Index cell) const;

 private:
  [[nodiscard]] Index gaps() const { return std::ssize(centres_) - 1; }
  [[nodiscard]] bool is_wide_after(Index cell, double spacings) const;
  [[nodiscard]] bool is_uneven_throughout() const;

  std::span<const double> centres_;
  bool is_longitude_;
  double sign_ = 1;
  bool is_uneven_ = false;
};

/// A mask that cuts Europe from 0..360 leaves the columns 0..20, and then 340..358. This gives the grid that has
/// 340..358 first; or the same grid, if its columns are not two such parts.
std::shared_ptr<const Grid> in_one_piece(std::shared_ptr<const Grid> grid);

}  // namespace gridstream
