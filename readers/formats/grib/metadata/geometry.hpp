#pragma once

#include <memory>
#include <optional>

#include "core/numbers.hpp"
#include "readers/geometry/projections/grid_mapping.hpp"
#include "readers/geometry/projections/projection.hpp"

namespace gridstream::grib {

/// The bits of a StoredMap::order: how a message's cells lie, against the rows and columns of its variable.
enum CellOrder : std::uint8_t {
  kRowsAlternate = 16,  ///< Every second row runs backwards; or every second column, if those are consecutive.
  kColumnsConsecutive = 32,
  kRowsReversed = 64,  ///< The last row comes first.
  kColumnsReversed = 128,
};

/// Where the cells of a grid section lie. Its rows and columns begin at the message's first cell.
struct Geometry {
  int edition = 0;
  std::string section;
  std::string problem, remark;  ///< As in Array.

  Index rows = 1;
  Index columns = 0;
  bool is_flat = false;    ///< A list of cells, in one row.
  std::uint8_t order = 0;  ///< Only the first two of CellOrder.

  bool has_vectors_along_axes = false;  ///< Else their parts are eastward and northward.

  std::vector<double> y, x;  ///< Latitudes and longitudes unless there is a projection. Empty if it has no such axes.
  GridMapping mapping;
  /// Where it has a mapping and no axes: Projection::to_plane, from the numbers of its rows and columns.
  std::optional<std::array<double, 6>> to_plane;
  std::shared_ptr<const Projector> projector;  ///< Of that mapping.

  /// Otherwise, one of these may place its cells: whole circles of latitude, or each cell.
  struct Ring {
    Index first_cell = 0;
    Index cells = 0;
    Place first;
  };
  std::vector<Ring> rings;
  std::vector<double> latitudes, longitudes;

  [[nodiscard]] Index cells() const { return rows * columns; }

  [[nodiscard]] PlanePoint point_of(Index cell) const;

  /// Whether place_of() works. Not so where `y` and `x` say it all.
  [[nodiscard]] bool places_cells() const { return projector || !rings.empty() || !latitudes.empty(); }
  [[nodiscard]] Place place_of(Index cell) const;
  /// The latitudes or the longitudes of the cells from `first` on. Past the last cell, it repeats that.
  void read_degrees(Index first, bool is_latitude, std::span<double> degrees) const;

  /// The CellOrder that puts the cells of `other` on these. Empty if they are other cells.
  [[nodiscard]] std::optional<std::uint8_t> order_of(const Geometry& other) const;
};

/// `section` is empty for a grid that edition 1 gives only by its number. Throws DamagedBytes.
std::shared_ptr<const Geometry> geometry_of(int edition, std::string_view section);

}  // namespace gridstream::grib
