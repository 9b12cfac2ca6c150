#include "readers/cf/grids/coordinate_index.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "readers/cf/clues.hpp"

namespace gridstream {

CoordinateIndex::CoordinateIndex(const Container& file) : file_(file), file_attributes_(file.group_attributes("")) {
  for (const Array& array : file.arrays()) {
    add(array);
    for (const char* attribute : {"coordinates", "bounds", "climatology"}) {
      for (const std::string& name : split(array.attributes.text(attribute), " ,"))
        pointed_at_.insert(file.resolve(name, array));
    }
  }
  for (const Array& array : file.arrays()) count_steps(array);
  has_only_series_ = std::all_of(file.arrays().begin(), file.arrays().end(),
                                 [&](const Array& array) { return is_auxiliary(array) || is_gridless_series(array); });
}

bool CoordinateIndex::is_gridless_series(const Array& array) const {
  if (array.kind != Array::Kind::numbers || array.rank() > 2 || array.slice || array.maps) return false;
  Index time_axes = 0;
  for (const std::string& dimension : array.dimensions) {
    const Role role = clue_from(file_.find(dimension), base_name(dimension)).role;
    if (role != Role::time && role != Role::other) return false;
    if (role == Role::time) ++time_axes;
  }
  return time_axes == 1 && array.name() != array.dimensions[0] && !holds_dates(array) && !looks_auxiliary(array);
}

void CoordinateIndex::add(const Array& array) {
  const std::string group{group_of(array.name())};
  const bool is_place = is_latitude(array) || is_longitude(array);
  if (is_place && (array.rank() == 2 || array.rank() == 3)) cell_positions_[group].push_back(&array);
  const int list_rank = array.kind == Array::Kind::characters ? 2 : 1;
  if (array.rank() > list_rank) return;

  const Role role = clue_from(&array, "").role;
  const bool is_time = holds_dates(array) || lead_time_unit(array);
  if (is_single(array) && (is_time || role == Role::other)) singles_[group].push_back(&array);
  if (array.rank() != list_rank) return;
  add_to_cells(array);
  if (array.dimensions[0].empty()) {
    if (array.rank() == 1 && role != Role::none) unattached_[group].push_back(&array);
  } else if (is_time || is_place || holds_text(array) || role == Role::y || role == Role::x) {
    by_dimension_[array.dimensions[0]].push_back(&array);
  }
}

void CoordinateIndex::add_to_cells(const Array& array) {
  if (array.dimensions[0].empty()) return;
  CellCoordinates& cells = cells_[{array.dimensions[0], array.layout.shape[0]}];
  if (cells.latitude == nullptr && is_cell_latitude(array)) cells.latitude = &array;
  if (cells.longitude == nullptr && is_cell_longitude(array)) cells.longitude = &array;
  if (cells.area == nullptr && is_cell_area(array)) cells.area = &array;
  if (cells.site_identifier == nullptr && identifies_sites(array)) cells.site_identifier = &array;
  if (lower(base_name(array.name())).starts_with("station")) cells.has_station_names = true;
  if (identifies_other_features(array)) cells.has_other_features = true;
}

CellCoordinates CoordinateIndex::cell_coordinates(const Array& variable, int axis) const {
  const auto found = cells_.find({variable.dimensions[axis], variable.layout.shape[axis]});
  return found != cells_.end() ? found->second : CellCoordinates{};
}

/// Not so the time of a moving platform, which also has a position at each step.
bool CoordinateIndex::lists_cells(const Array& array, int axis) const {
  const std::string& dimension = array.dimensions[axis];
  return cell_coordinates(array, axis).has_positions() &&
         clue_from(file_.find(dimension), base_name(dimension)).role != Role::time;
}

void CoordinateIndex::count_steps(const Array& array) {
  const bool holds_maps = array.rank() > 2 || (array.rank() == 2 && (lists_cells(array, 0) || lists_cells(array, 1)));
  if (!holds_maps || is_auxiliary(array)) return;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const std::string& dimension = array.dimensions[axis];
    const Arrays arrays = along(array, axis);
    const bool is_time = (axis == 0 && dimension.empty()) ||
                         clue_from(file_.find(dimension), base_name(dimension)).role == Role::time ||
                         std::any_of(arrays.begin(), arrays.end(),
                                     [](const Array* other) { return holds_dates(*other) || lead_time_unit(*other); });
    if (is_time) most_steps_ = std::max(most_steps_, array.layout.shape[axis]);
  }
}

Arrays CoordinateIndex::listed(const Array& variable) const {
  Arrays arrays;
  for (const std::string& name : split(variable.attributes.text("coordinates"), " ,")) {
    if (const Array* array = file_.resolve(name, variable)) arrays.push_back(array);
  }
  return arrays;
}

Arrays CoordinateIndex::along(const Array& variable, int axis) const {
  const auto found = by_dimension_.find(variable.dimensions[axis]);
  if (found == by_dimension_.end()) return {};
  Arrays arrays = found->second;
  std::erase_if(arrays, [&](const Array* array) {
    return array->layout.shape[0] != variable.layout.shape[axis] ||
           !variable.name().starts_with(group_of(array->name()));
  });
  return arrays;
}

bool CoordinateIndex::is_auxiliary(const Array& array) const {
  const bool is_lost =
      array.rank() == 0 && array.kind == Array::Kind::other && !array.problem.empty();  // A broken link.
  if (is_lost) return pointed_at_.contains(&array);
  if (array.slice) return false;
  const bool is_flat_map = array.rank() == 1 && array.kind == Array::Kind::numbers && lists_cells(array, 0) &&
                           array.name() != array.dimensions[0] && !is_cell_latitude(array) &&
                           !is_cell_longitude(array) && !is_cell_area(array) && !holds_dates(array) &&
                           !identifies_sites(array);
  const bool is_series = has_only_series_ && is_gridless_series(array);
  return (array.rank() < 2 && !is_flat_map && !is_series) || array.kind == Array::Kind::characters ||
         array.is_second_name || pointed_at_.contains(&array) || is_latitude(array) || is_longitude(array) ||
         looks_auxiliary(array);
}

Arrays CoordinateIndex::visible(const ArraysByName& by_group, const Array& variable) {
  Arrays arrays;
  const std::string_view path = variable.name();
  std::size_t group_length = 0;
  do {
    if (const auto found = by_group.find(path.substr(0, group_length)); found != by_group.end())
      arrays.insert(arrays.end(), found->second.begin(), found->second.end());
    group_length = path.find('/', group_length) + 1;  // 0 after the variable's own group.
  } while (group_length > 0);
  return arrays;
}

}  // namespace gridstream
