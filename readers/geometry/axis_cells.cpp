#include "readers/geometry/axis_cells.hpp"

#include <algorithm>

namespace gridstream {
namespace {

constexpr double kSpacingsInHole = 2.5;
constexpr double kSpacingsInHoleOfUnevenAxis = 10;

}  // namespace

AxisSpacing::AxisSpacing(std::span<const double> centres, bool is_longitude)
    : centres_(centres), is_longitude_(is_longitude) {
  Index rises = 0;
  for (Index cell = 0; cell < gaps(); ++cell) {
    const double step = centres[cell + 1] - centres[cell];
    rises += (is_longitude ? longitude_difference(0, step) : step) < 0 ? -1 : 1;
  }
  sign_ = rises < 0 ? -1 : 1;
  is_uneven_ = is_uneven_throughout();
}

/// Whether most distances differ from the next by over 60%, not counting the wide ones. Rounding does less to an
/// even axis: 0.025 at two decimals gives 0.02 and 0.03 in turn.
bool AxisSpacing::is_uneven_throughout() const {
  constexpr double kMostChange = 0.6;
  Index lead_of_uneven = 0;
  for (Index cell = 0; cell + 1 < gaps(); ++cell) {
    const auto [less, more] = std::minmax({std::abs(after(cell)), std::abs(after(cell + 1))});
    if (more - less <= kMostChange * less) {
      --lead_of_uneven;
    } else if (!is_wide_after(cell, kSpacingsInHole) && !is_wide_after(cell + 1, kSpacingsInHole)) {
      ++lead_of_uneven;
    }
  }
  return lead_of_uneven > 0;
}

double AxisSpacing::after(Index cell) const {
  const double step = sign_ * (centres_[cell + 1] - centres_[cell]);
  return is_longitude_ ? wrap_longitude(step, 0) : step;
}

bool AxisSpacing::has_hole_after(Index cell) const {
  return is_wide_after(cell, is_uneven_ ? kSpacingsInHoleOfUnevenAxis : kSpacingsInHole);
}

bool AxisSpacing::is_wide_after(Index cell, double spacings) const {
  if (cell < 1 || cell + 1 >= gaps()) return false;
  for (Index other = std::max<Index>(cell - 2, 0); other < std::min(cell + 3, gaps()); ++other) {
    if (other != cell && !(after(cell) > spacings * std::abs(after(other)))) return false;
  }
  return true;
}

std::optional<Index> AxisSpacing::first_hole() const {
  for (Index cell = 0; cell < gaps(); ++cell) {
    if (has_hole_after(cell)) return cell;
  }
  return std::nullopt;
}

std::array<double, 2> AxisSpacing::reach(Index cell) const {
  if (gaps() == 0) return {0, 0};
  const bool is_first = cell == 0 || has_hole_after(cell - 1);
  const bool is_last = cell == gaps() || has_hole_after(cell);
  const double back = std::abs(after(is_first ? cell : cell - 1)) / 2;
  const double on = std::abs(after(is_last ? cell - 1 : cell)) / 2;
  return ascends() ? std::array{back, on} : std::array{on, back};
}

std::shared_ptr<const Grid> in_one_piece(std::shared_ptr<const Grid> grid) {
  const SharedList<double>& stored = grid->x.values;
  if (!grid->x.geographic || grid->is_outline || stored.size() < 3) return grid;
  const AxisSpacing spacing{stored, true};
  Index widest = 0;
  double span = 0;
  for (Index cell = 0; cell + 1 < std::ssize(stored); ++cell) {
    span += spacing.after(cell);
    if (spacing.after(cell) > spacing.after(widest)) widest = cell;
  }
  // Its ends must be neighbours across the seam, where the widest gap's are not.
  const double across_seam = 360 - span;
  const double beside_seam = std::min(spacing.after(0), spacing.after(std::ssize(stored) - 2));
  const bool ends_meet = across_seam > beside_seam / 2 && across_seam < 1.5 * beside_seam;
  const bool is_at_end = widest == 0 || widest + 2 == std::ssize(stored);
  const bool has_hole =
      spacing.has_hole_after(widest) || (is_at_end && spacing.after(widest) > kSpacingsInHole * across_seam);
  if (!ends_meet || !has_hole) return grid;
  std::vector<double> turned = stored.to_vector();
  std::rotate(turned.begin(), turned.begin() + widest + 1, turned.end());
  auto joined = std::make_shared<Grid>(*grid);
  joined->x.values = std::move(turned);
  return joined;
}

}  // namespace gridstream
