#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/containers/shared_list.hpp"
#include "core/numbers.hpp"
#include "readers/geometry/projections/projection.hpp"

namespace gridstream {

struct GridAxis {
  std::string name;
  SharedList<double> values;  ///< Cell centres; 0, 1, 2... where the file gives none.
  bool has_coordinates = false;
  bool geographic = false;  ///< Latitudes or longitudes, not rotated or projected ones. They may be only nominal.
  std::string units;        ///< Of other coordinates than those.

  [[nodiscard]] Index size() const { return std::ssize(values); }

  /// How far two coordinates may differ and still be the same cell.
  [[nodiscard]] double tolerance() const;
};

/// What a flat grid says of its cells as sites: stations, gauges or plants.
struct SiteList {
  bool are_marked = false;         ///< Its file says that they are sites, and not the cells of a mesh.
  std::vector<std::string> names;  ///< One for each cell. Empty if they have only their numbers.
  std::string name_variable;
};

struct Grid {
  GridAxis y, x;

  /// Curvilinear and projected grids: the variables that hold each cell's latitude and longitude, and their values in
  /// pairs at the sampled_cells() of each axis, enough to tell one grid from another. They win over the axes.
  std::string latitude_variable, longitude_variable;
  std::vector<double> coordinate_samples;
  bool moves = false;  ///< Those variables differ between steps.

  Projection projection;
  /// The numbers by which its file places it, under their names there. They tell grids apart where PROJ cannot.
  std::map<std::string, double> mapping_numbers;

  /// A flat grid is a list of cells: reduced Gaussian, HEALPix or a mesh. It is one row, and `x` numbers its cells in
  /// ascending order. Each list has a value for every cell, or is empty if the file does not say. A grid of rows that
  /// has no file may list its positions too, row after row.
  bool is_flat = false;
  SharedList<double> latitudes, longitudes;  ///< In degrees.
  SharedList<float> areas;                   ///< In any unit.
  SiteList sites;

  /// The chunks and the decoder that reading the cells' positions takes: row by row, if there are rows.
  Index reading_bytes = 0;
  /// The budget had no room for it, so its lists have only their sizes. It serves to tell what the job would need.
  bool is_outline = false;

  /// Whether each row has one latitude and each column one longitude, and its axes give them.
  [[nodiscard]] bool is_rectilinear() const {
    return y.geographic && x.geographic && coordinate_samples.empty() && latitudes.empty();
  }
  /// Whether its positions are 2-D coordinates in its file.
  [[nodiscard]] bool has_stored_positions() const { return !coordinate_samples.empty() && latitudes.empty(); }
  [[nodiscard]] bool is_rotated() const { return mapping_numbers.contains("grid_north_pole_latitude"); }
  /// Whether its y is a latitude, rotated or not, so that the cosine of it weighs a row.
  [[nodiscard]] bool has_rows_of_latitude() const {
    return y.geographic ? coordinate_samples.empty() && latitudes.empty() : is_rotated() && y.has_coordinates;
  }

  /// Whether the columns go once round the globe, so that the last is the first one's neighbour.
  [[nodiscard]] bool is_global() const;
  [[nodiscard]] std::string_view kind() const;
  /// Of a cell of a flat grid: its name, or else its number.
  [[nodiscard]] std::string site_name(Index cell) const;
};

/// Some cells of a flat grid, in ascending order.
struct CellList {
  SharedList<Index> cells;
  Index jumps = 0;  ///< How many do not follow the one before.
  Index digest = 0;
};

/// Cell i of one axis is cell (first + step * i) mod length of another, or the cell at that place in a list.
struct AxisMap {
  Index first = 0;
  Index step = 1;
  Index length = 1;
  std::shared_ptr<const CellList> listed;  ///< With it the step is positive, and nothing wraps round.

  /// Onto some of the `length` cells of an axis: at least one, in ascending order. Only scattered ones are listed.
  static AxisMap onto(SharedList<Index> cells, Index length);

  [[nodiscard]] Index place(Index i) const { return floor_mod(first + step * i, length); }
  Index operator()(Index i) const { return listed ? listed->cells[place(i)] : place(i); }

  /// No cell that it gives is this or later.
  [[nodiscard]] Index end() const { return listed ? listed->cells.back() + 1 : length; }
  [[nodiscard]] Index count_jumps() const { return listed ? listed->jumps : 0; }

  /// The same, beginning at its cell i.
  [[nodiscard]] AxisMap from(Index i) const { return {place(i), step, length, listed}; }

  /// Applies `inner`, then this. Where `inner` wraps round, both have one length. Where it is listed, this must change
  /// nothing, which holds because all files of a flat grid have its cells in one order.
  [[nodiscard]] AxisMap after(const AxisMap& inner) const {
    return inner.listed ? inner : AxisMap{place(inner.first), step * inner.step, length, listed};
  }
};

struct GridMap {
  AxisMap y, x;
};

/// The first, the middle and the last.
inline std::array<Index, 3> sampled_cells(Index length) { return {0, length / 2, length - 1}; }

/// "721 x 1440".
std::string format_shape(const Grid& grid);

}  // namespace gridstream
