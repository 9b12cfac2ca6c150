#include "loader/fields/grids/cell_match.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/fail.hpp"
#include "core/threads/interruption.hpp"
#include "loader/fields/series_geometry.hpp"
#include "readers/geometry/place_finder.hpp"

namespace gridstream {
namespace {

Place place_of_cell(const Geometry& geometry, Index row, Index column, GridMemory& memory) {
  const Grid& grid = geometry.grid();
  Place place;
  geometry.scan_places({{{row, 1, grid.y.size()}, {column, 1, grid.x.size()}}, 1, 1}, memory,
                       [&](Index /*row*/, Index /*column*/, std::span<const Place> places) { place = places[0]; });
  return place;
}

/// Whether the rows of a view run northwards, as judged by the middle column of its whole grid. The ends of a
/// satellite's image lie off the globe, so there it goes by the middle half.
bool runs_north(const Geometry& geometry, const View& view, GridMemory& memory) {
  const Index last = geometry.grid().y.size() - 1;
  if (last == 0) return true;
  const auto rise_within = [&](Index rim) {
    const Index column = geometry.grid().x.size() / 2;
    return place_of_cell(geometry, last - rim, column, memory).latitude -
           place_of_cell(geometry, rim, column, memory).latitude;
  };
  const double rise = rise_within(0);
  return ((std::isnan(rise) ? rise_within(last / 4) : rise) < 0) == (view.y.cells.step < 0);
}

/// Whether the last column of a curvilinear grid lies beside its first, as in a global ocean model. Some repeat a
/// column or two there.
bool closes_round_globe(const Geometry& geometry, GridMemory& memory) {
  constexpr Index kLeastColumns = 8;
  constexpr double kMostCellsApart = 2.5;
  const Grid& grid = geometry.grid();
  if (grid.is_flat || grid.x.size() < kLeastColumns) return false;
  const auto place = [&](Index column) { return place_of_cell(geometry, grid.y.size() / 2, column, memory); };
  const Place first = place(0);
  return chord_between(first, place(grid.x.size() - 1)) <= kMostCellsApart * chord_between(first, place(1));
}

/// Rows run the same way as the job's, and columns eastwards.
std::array<AxisMatch, 2> axes_of_plane(const Grid& grid, bool northwards) {
  using Kind = AxisLocator::Kind;
  if (grid.is_rectilinear()) {
    return {AxisMatch{{grid.y, Kind::latitude, northwards, grid.is_global()}},
            AxisMatch{{grid.x, Kind::longitude, true, grid.is_global()}}};
  }
  const std::array<double, 6>& to_plane = grid.projection.to_plane;
  return {AxisMatch{{grid.y, Kind::plain, northwards == (to_plane[5] >= 0), false}},
          AxisMatch{{grid.x, Kind::plain, to_plane[1] >= 0, false}}};
}

std::array<AxisMatch, 2> axes_as_stored(const Geometry& geometry, GridMemory& memory) {
  const auto whole = [](const GridAxis& axis) { return ViewAxis{{0, 1, axis.size()}, axis.values}; };
  return {AxisMatch{AxisLocator{whole(geometry.grid().y)}},
          AxisMatch{AxisLocator{whole(geometry.grid().x), closes_round_globe(geometry, memory)}}};
}

/// Adds places to the tables of a match.
class CellPlacer {
 public:
  CellPlacer(const Geometry& source, GridUse use, GridMemory& memory) : source_(source), use_(use) {
    if (!source.has_plane()) finder_.emplace(source, memory);
  }

  void add(std::span<const Place> places, GridMatch& match) {
    auto& [y, x] = match.axes;
    if (!finder_) {
      points_.resize(places.size());
      source_.to_axes(places, points_);
      for (const PlanePoint point : points_) {
        y.centres.values.push_back(y.fixed_position(y.locator.locate(point.y), use_));
        x.centres.values.push_back(x.fixed_position(x.locator.locate(point.x), use_));
      }
      return;
    }
    found_.resize(places.size());
    finder_->find(places, found_);
    const auto add_cell = [](AxisMatch& axis, Index cell) {
      axis.centres.values.push_back(cell < 0 ? AxisMatch::kOutside
                                             : static_cast<std::int32_t>(cell << axis.fraction_bits));
    };
    for (const FoundCell cell : found_) {
      add_cell(y, cell.row);
      add_cell(x, cell.column);
    }
  }

 private:
  const Geometry& source_;
  GridUse use_;
  std::optional<PlaceFinder> finder_;
  std::vector<PlanePoint> points_;
  std::vector<FoundCell> found_;
};

/// A cell is in a hole if covered cells lie on both sides of it, in its row and in its column.
void mark_holes(GridMatch& match, bool rows_are_circles) {
  CellTable& y = match.axes[0].centres;
  std::vector<Range> covered_in_row(y.rows, {kHuge, 0});
  std::vector<Range> covered_in_column(y.columns, {kHuge, 0});
  const auto widen = [](Range& range, Index cell) { range = {std::min(range.begin, cell), cell + 1}; };
  for (Index row = 0; row < y.rows; ++row) {
    for (Index column = 0; column < y.columns; ++column) {
      if (y.at(row, column) == AxisMatch::kOutside) continue;
      widen(covered_in_row[row], column);
      widen(covered_in_column[column], row);
    }
  }
  for (Index row = 0; row < y.rows; ++row) {
    Interruptible::poll();
    const Range covered = rows_are_circles && covered_in_row[row].end > 0 ? Range{0, y.columns} : covered_in_row[row];
    for (Index column = covered.begin; column < covered.end; ++column) {
      if (y.at(row, column) != AxisMatch::kOutside || !covered_in_column[column].contains(row)) continue;
      for (AxisMatch& axis : match.axes) axis.centres.values[y.place_of(row, column)] = AxisMatch::kInHole;
    }
  }
}

void require_method_for(const Geometry& source, GridUse use) {
  source.require_positions();
  const bool is_flat = source.grid().is_flat;
  if (source.has_plane() || use == GridUse::nearest || (use == GridUse::own && !is_flat)) return;
  fail(ErrorCode::invalid_job, "has {}; give the field grid = \"nearest\"",
       is_flat ? "a list of cells, and no rows and columns"
               : "a curvilinear grid, and no projection by which a place could be found between its cells");
}

}  // namespace

GridMatch match_cell_by_cell(const OpenedJob& opened, const FieldData& field, const View& view) {
  GridMemory& memory = opened.grid_memory();
  const Series& leading = opened.grid_field().series;
  const Geometry job = geometry_of(leading);
  const Geometry source = geometry_of(field.series);
  const bool northwards = blaming_file_of(leading, field, opened, [&] {
    job.require_positions();
    return runs_north(job, view, memory);
  });

  const Index cells = view.y.size() * view.x.size();
  std::optional<CellPlacer> placer;
  GridMatch match = blaming_file_of(field.series, field, opened, [&] {
    require_method_for(source, field.spec->grid);
    placer.emplace(source, field.spec->grid, memory);
    return GridMatch{source.has_plane() ? axes_of_plane(source.grid(), northwards) : axes_as_stored(source, memory),
                     true, memory.hold(cells * GridMatch::kBytesPerCell)};
  });
  for (AxisMatch& axis : match.axes) {
    axis.centres = {view.y.size(), view.x.size()};
    axis.centres.values.reserve(cells);
  }
  blaming_file_of(leading, field, opened, [&] {
    bool has_any_place = false;
    job.scan_places({{view.y.cells, view.x.cells}, view.y.size(), view.x.size()}, memory,
                    [&](Index /*row*/, Index /*column*/, std::span<const Place> places) {
                      has_any_place = has_any_place || std::ranges::any_of(places, &Place::is_known);
                      placer->add(places, match);
                    });
    if (!has_any_place) fail_for_missing_positions(job.grid());
  });
  if (!source.has_plane() && field.is_interpolated()) mark_holes(match, view.is_global);
  return match;
}

GridMatch over_used_cells(const GridMatch& match, GridMemory& memory) {
  const AxisMatch& whole = match.axes[1];
  const Index length = whole.locator.length();
  const GridMemory::Hold working = memory.hold(length * Index{sizeof(std::int32_t)});
  constexpr std::int32_t kUnused = -1;
  std::vector<std::int32_t> places(length, kUnused);
  for (const std::int32_t centre : whole.centres.values) {
    if (centre >= 0) places[centre >> whole.fraction_bits] = 0;
  }
  std::int32_t count = 0;
  for (std::int32_t& place : places) {
    if (place != kUnused) place = count++;
  }
  if (count == 0) places[0] = count++;  // A split may lie wholly in a hole.
  Index next = 0;
  const auto list_cells = [&](Index /*first*/, std::span<Index> piece) {
    for (Index& cell : piece) {
      while (places[next] == kUnused) ++next;
      cell = next++;
    }
  };
  ViewAxis used{AxisMap::onto(memory.list<Index>(count, list_cells), length)};
  used.values = memory.pick(whole.locator.turned().values, used.cells, count);
  used.first_key = used.cells(0);

  GridMatch result{{match.axes[0], AxisMatch{AxisLocator{std::move(used)}}},
                   true,
                   memory.hold(std::ssize(whole.centres.values) * GridMatch::kBytesPerCell)};
  AxisMatch& along = result.axes[1];
  along.centres = whole.centres;
  for (std::int32_t& centre : along.centres.values) {
    if (centre >= 0) centre = places[centre >> whole.fraction_bits] << along.fraction_bits;
  }
  return result;
}

}  // namespace gridstream
