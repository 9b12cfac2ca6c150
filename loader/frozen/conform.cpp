#include "loader/frozen/conform.hpp"

#include <fmt/format.h>

#include <map>

#include "core/function_ref.hpp"
#include "readers/cf/grids/same_cells.hpp"

namespace gridstream {
namespace {

/// Segments that shared a placement go on sharing it.
void change_placements(Variable& variable, FunctionRef<void(Placement&)> change) {
  std::map<std::shared_ptr<const Placement>, std::shared_ptr<const Placement>> changed;
  for (Segment& segment : variable.segments) {
    std::shared_ptr<const Placement>& known = changed[segment.placement];
    if (!known) {
      Placement placement = *segment.placement;
      change(placement);
      known = std::make_shared<const Placement>(std::move(placement));
    }
    segment.placement = known;
  }
}

/// Cuts one axis of `grid` to the cells of a shorter axis that lies within it.
void cut_to_shorter(Grid& grid, const Grid& offered, GridAxis Grid::*axis, AxisMap GridMap::*cells) {
  const Index count = (offered.*axis).size();
  if (count >= (grid.*axis).size()) return;
  Grid part = grid;
  part.*axis = offered.*axis;
  std::string unused;
  const std::optional<GridMap> found = find_cells(part, grid, unused);
  if (!found) return;
  const AxisMap& map = *found.*cells;
  std::vector<double> values(count);
  for (Index i = 0; i < count; ++i) values[i] = (grid.*axis).values[map(map.step > 0 ? i : count - 1 - i)];
  (grid.*axis).values = std::move(values);
}

}  // namespace

std::optional<GridMap> find_frozen_cells(const Grid& wanted, const Grid& offered, std::string& difference) {
  const bool same_shape = wanted.y.size() == offered.y.size() && wanted.x.size() == offered.x.size();
  if (same_shape || (!wanted.is_flat && wanted.y.has_coordinates && wanted.x.has_coordinates))
    return find_cells(wanted, offered, difference);
  difference = fmt::format("it has {} cells, against {}", format_shape(offered), format_shape(wanted));
  return std::nullopt;
}

std::shared_ptr<const Grid> grid_in_common(const std::shared_ptr<const Grid>& frozen, const Grid& offered,
                                           std::string& difference) {
  if (find_frozen_cells(*frozen, offered, difference)) return frozen;
  if (!frozen->is_rectilinear()) return nullptr;
  auto part = std::make_shared<Grid>(*frozen);
  cut_to_shorter(*part, offered, &Grid::y, &GridMap::y);
  cut_to_shorter(*part, offered, &Grid::x, &GridMap::x);
  std::string unused;
  return find_frozen_cells(*part, offered, unused) ? part : nullptr;
}

void lay_on_grid(Series& series, const std::shared_ptr<const Grid>& grid) {
  if (series.grid == grid) return;
  std::string unused;
  const GridMap cells = find_frozen_cells(*grid, *series.grid, unused).value();
  for (Variable& variable : series.variables) {
    change_placements(variable, [&](Placement& placement) {
      placement.cells = {placement.cells.y.after(cells.y), placement.cells.x.after(cells.x)};
    });
  }
  series.grid = grid;
}

void add_as_frozen(Series& series, Variable variable, const FrozenVariable& frozen,
                   const std::vector<Index>& channels) {
  change_placements(variable, [&](Placement& placement) {
    std::vector<Position> positions;
    positions.reserve(channels.size());
    for (const Index channel : channels) positions.push_back(placement.channels[channel]);
    placement.channels = std::move(positions);
  });
  auto description = std::make_shared<Description>(*variable.description);
  description->units = frozen.units;
  description->is_class = frozen.kind == "class";
  variable.description = std::move(description);
  variable.name = frozen.name;
  variable.axes = frozen.axes;
  variable.channels = {std::ssize(series.channels), std::ssize(series.channels) + std::ssize(channels)};
  for (const FrozenChannel& channel : frozen.channels)
    series.channels.push_back({channel.name, std::ssize(series.variables), channel.name});
  series.variables.push_back(std::move(variable));
}

}  // namespace gridstream
