#include "loader/fields/view.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/threads/interruption.hpp"

namespace gridstream {
namespace {

ViewAxis whole(const GridAxis& axis, bool flipped) {
  ViewAxis view{{flipped ? axis.size() - 1 : 0, flipped ? -1 : 1, axis.size()}, axis.values};
  if (!flipped) return view;
  std::vector<double> reversed = axis.values.to_vector();
  std::reverse(reversed.begin(), reversed.end());
  view.values = std::move(reversed);
  return view;
}

[[noreturn]] void fail_empty(const GridAxis& axis, const std::array<double, 2>& bounds) {
  fail(ErrorCode::invalid_job, "no cell lies from {} to {}: '{}' runs from {:.7g} to {:.7g}; widen the region",
       bounds[0], bounds[1], axis.name, axis.values.front(), axis.values.back());
}

void cut_to_bounds(ViewAxis& view, const GridAxis& axis, const std::array<double, 2>& bounds) {
  const double slack = axis.tolerance();
  const auto inside = [&](double value) {
    return value >= std::min(bounds[0], bounds[1]) - slack && value <= std::max(bounds[0], bounds[1]) + slack;
  };
  const double* first = std::find_if(view.values.begin(), view.values.end(), inside);
  if (first == view.values.end()) fail_empty(axis, bounds);
  const double* end = view.values.end();
  while (!inside(*(end - 1))) --end;
  view.cut(first - view.values.begin(), end - first);
}

void cut_to_longitudes(View& view, const GridAxis& axis, const std::array<double, 2>& bounds) {
  const double slack = axis.tolerance();
  const Index size = view.x.size();
  const auto inside = [&](Index i) { return within_longitudes(view.x.values[i], bounds, slack); };
  std::vector<Index> starts;
  Index count = 0;
  for (Index i = 0; i < size; ++i) {
    if (!inside(i)) continue;
    ++count;
    if (i == 0 ? !(view.is_global && inside(size - 1)) : !inside(i - 1)) starts.push_back(i);
  }
  if (count == 0) fail_empty(axis, bounds);
  if (starts.size() > 1) {
    fail(ErrorCode::invalid_job,
         "going east from {} to {} takes both ends of '{}', which does not go round the globe once; give the western "
         "bound first, or keep to one side",
         bounds[0], bounds[1], axis.name);
  }
  if (count < size) view.x.cut(starts[0], count);
}

View orient_flat(const Grid& grid, const Patch& patch, GridMemory& memory) {
  if (patch.lat != Patch::Latitude::stored)
    fail(ErrorCode::invalid_job, "'{}' is a list of cells, which keep their order; remove patch.lat", grid.x.name);
  View view{.y = whole(grid.y, false),
            .x = whole(grid.x, false),
            .is_flat = true,
            .latitudes = grid.latitudes,
            .longitudes = grid.longitudes};
  if (patch.lon == Patch::Longitude::stored) return view;
  if (grid.longitudes.empty())
    fail(ErrorCode::invalid_job, "the cells of '{}' have no longitudes; remove patch.lon", grid.x.name);
  view.longitudes = memory.list<double>(grid.x.size(), [&](Index cell, std::span<double> piece) {
    for (double& longitude : piece) longitude = wrap_longitude(grid.longitudes[cell++], west_of(patch.lon));
  });
  view.own_list_bytes = view.longitudes.size_bytes();
  return view;
}

/// The view has all cells so far.
void cut_to_cells_within(View& view, const Grid& grid, const Region& region, GridMemory& memory) {
  constexpr double kSlack = 1e-4;  // Degrees, for positions that were saved as float32.
  if (!region.lat && !region.lon && !region.y && !region.x) return;
  if (region.y || ((region.lat || region.lon) && grid.latitudes.empty())) {
    fail(ErrorCode::invalid_job, "'{}' is a list of cells; give the region as {}x, in their numbers", grid.x.name,
         grid.latitudes.empty() ? "" : "lat and lon, or as ");
  }
  const auto between = [](double value, const std::array<double, 2>& bounds) {
    return value >= std::min(bounds[0], bounds[1]) - kSlack && value <= std::max(bounds[0], bounds[1]) + kSlack;
  };
  const auto is_inside = [&](Index cell) {
    if (cell % GridMemory::kValuesInPiece == 0) Interruptible::poll();
    return (!region.x || between(grid.x.values[cell], *region.x)) &&
           (!region.lat || between(grid.latitudes[cell], *region.lat)) &&
           (!region.lon || within_longitudes(grid.longitudes[cell], *region.lon, kSlack));
  };
  std::vector<bool> inside(grid.x.size());
  for (Index cell = 0; cell < grid.x.size(); ++cell) inside[cell] = is_inside(cell);
  if (std::find(inside.begin(), inside.end(), true) == inside.end())
    fail(ErrorCode::invalid_job, "no cell of '{}' lies in it; widen the region", grid.x.name);
  keep_cells(view, inside, memory);
}

}  // namespace

std::optional<Index> ViewAxis::find_key(Index in_grid) const {
  if (in_grid < 0 || in_grid >= cells.end()) return std::nullopt;
  Index cell = floor_mod(in_grid - first_key, cells.length);
  if (cells.listed) {
    const SharedList<Index>& list = cells.listed->cells;
    cell = std::lower_bound(list.begin(), list.end(), in_grid) - list.begin();
  }
  return cell < size() && key(cell) == in_grid ? std::optional{cell} : std::nullopt;
}

void keep_cells(View& view, const std::vector<bool>& marked, GridMemory& memory) {
  const Index count = std::count(marked.begin(), marked.end(), true);
  if (count == view.x.size()) return;
  const Range span{std::find(marked.begin(), marked.end(), true) - marked.begin(),
                   marked.rend() - std::find(marked.rbegin(), marked.rend(), true)};
  // The marked places of the view, as `through` gives them on an axis of `length` cells.
  const auto list = [&](const AxisMap& through, Index length) {
    Index next = span.begin;
    const auto fill = [&](Index /*first*/, std::span<Index> piece) {
      for (Index& cell : piece) {
        while (!marked[next]) ++next;
        cell = through(next++);
      }
    };
    return AxisMap::onto(memory.list<Index>(count, fill), length);
  };
  const AxisMap before = view.x.cells;
  const AxisMap all{0, 1, view.x.size()};
  const bool is_one_run = count == span.size() && !before.listed;
  const AxisMap places = is_one_run ? all.from(span.begin) : list(all, all.length);
  view.x.cells = is_one_run ? before.from(span.begin) : list(before, before.end());
  view.x.first_key = before(span.begin);
  if (!is_one_run) view.own_list_bytes = count * View::kBytesPerListedCell;
  for (SharedList<double>* values : {&view.x.values, &view.latitudes, &view.longitudes})
    *values = memory.pick(*values, places, count);
}

Index View::size_bytes() const { return is_flat ? own_list_bytes : y.values.size_bytes() + x.values.size_bytes(); }

double west_of(Patch::Longitude convention) { return convention == Patch::Longitude::from_0_to_360 ? 0 : -180; }

void ViewAxis::cut(Index first, Index count) {
  std::vector<double> kept(count);
  for (Index i = 0; i < count; ++i) kept[i] = values[(first + i) % size()];
  values = std::move(kept);
  first_key = key(first);
  cells.first = cells(first);
}

void ViewAxis::wrap_longitudes(double west) {
  std::vector<double> wrapped = values.to_vector();
  for (double& longitude : wrapped) longitude = wrap_longitude(longitude, west);
  values = std::move(wrapped);
}

std::optional<double> west_of(const Grid& grid, Patch::Longitude convention) {
  if (!grid.x.geographic) return std::nullopt;
  if (convention != Patch::Longitude::stored) return west_of(convention);
  const auto [least, most] = std::minmax_element(grid.x.values.begin(), grid.x.values.end());
  if (*least >= 0 && *most <= 360) return 0;
  return *least >= -180 && *most <= 180 ? -180 : *least;
}

View orient(const Grid& grid, const Patch& patch, GridMemory& memory) {
  if (grid.is_flat) return orient_flat(grid, patch, memory);
  const bool turn_y = patch.lat != Patch::Latitude::stored;
  const bool turn_x = patch.lon != Patch::Longitude::stored;
  if (turn_y && !grid.y.has_coordinates)
    fail(ErrorCode::invalid_job, "'{}' has no coordinates to give it a direction; remove patch.lat", grid.y.name);
  if (turn_x && !grid.x.geographic)
    fail(ErrorCode::invalid_job, "'{}' is not a longitude; remove patch.lon", grid.x.name);
  const bool ascends = grid.y.values.back() >= grid.y.values.front();
  const bool runs_west = grid.x.size() > 1 && longitude_difference(grid.x.values[0], grid.x.values[1]) < 0;
  View view{whole(grid.y, turn_y && ascends != (patch.lat == Patch::Latitude::ascending)),
            whole(grid.x, turn_x && runs_west), grid.is_global()};
  view.west = west_of(grid, patch.lon);
  if (!turn_x) return view;
  view.x.wrap_longitudes(*view.west);
  if (view.is_global) {
    view.x.cut(std::min_element(view.x.values.begin(), view.x.values.end()) - view.x.values.begin(), view.x.size());
    view.x.first_key = 0;
  }
  return view;
}

void cut_to_region(View& view, const Grid& grid, const Region& region, GridMemory& memory) {
  if (grid.is_flat) return cut_to_cells_within(view, grid, region, memory);
  if (const auto bounds = region.lat ? region.lat : region.y) cut_to_bounds(view.y, grid.y, *bounds);
  if (const auto bounds = region.lon ? region.lon : region.x) {
    if (grid.x.geographic) {
      cut_to_longitudes(view, grid.x, *bounds);
    } else {
      cut_to_bounds(view.x, grid.x, *bounds);
    }
  }
  view.is_global = view.is_global && view.x.size() == grid.x.size();
}

}  // namespace gridstream
