#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/numbers.hpp"
#include "readers/cf/projection.hpp"

namespace gridstream {

struct GridAxis {
  std::string name;
  std::vector<double> values;  ///< Cell centres; 0, 1, 2... where the file gives none.
  bool has_coordinates = false;
  bool geographic = false;  ///< True latitudes or longitudes, not rotated or projected ones.
  std::string units;        ///< Of other coordinates than those.

  [[nodiscard]] Index size() const { return std::ssize(values); }

  /// How far two coordinates may differ and still be the same cell.
  [[nodiscard]] double tolerance() const;
};

struct Grid {
  GridAxis y, x;

  /// Curvilinear and projected grids: the variables that hold each cell's latitude and longitude, and a few of
  /// their values in pairs, enough to tell one grid from another.
  std::string latitude_variable, longitude_variable;
  std::vector<double> coordinate_samples;

  std::map<std::string, double> projection;  ///< The numbers of the grid mapping.
  Projection crs;                            ///< What they, or the text of a projection, mean.

  /// Whether the columns go once round the globe, so that the last is the first one's neighbour.
  [[nodiscard]] bool is_global() const;
  [[nodiscard]] std::string_view kind() const;
};

/// Cell i of one axis is cell (first + step * i) mod length of another.
struct AxisMap {
  Index first = 0;
  Index step = 1;
  Index length = 1;

  Index operator()(Index i) const { return floor_mod(first + step * i, length); }

  /// Applies `inner`, then this. Where `inner` wraps round, both have one length.
  [[nodiscard]] AxisMap after(const AxisMap& inner) const { return {(*this)(inner.first), step * inner.step, length}; }
};

struct GridMap {
  AxisMap y, x;
};

/// b - a, the short way round.
double longitude_difference(double a, double b);

/// Finds the cells of `wanted` in `grid`, flipped or rotated if need be. `grid` may hold more.
/// On failure, returns nothing and says in `difference` how `grid` differs.
std::optional<GridMap> find_cells(const Grid& wanted, const Grid& grid, std::string& difference);

/// "721 x 1440".
std::string format_shape(const Grid& grid);

}  // namespace gridstream
