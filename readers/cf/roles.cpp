#include "readers/cf/roles.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/cf/clues.hpp"
#include "readers/cf/grids/flat_grids.hpp"
#include "readers/cf/sites/site_lists.hpp"

namespace gridstream {
namespace {

template <class Test>
bool has_any(const Arrays& arrays, Test test) {
  return std::any_of(arrays.begin(), arrays.end(), [&](const Array* array) { return static_cast<bool>(test(*array)); });
}

bool is_run_start(const Array& array) {
  return holds_dates(array) && meaning_of_dates(array) == DateMeaning::run_start;
}

class RoleFinder {
 public:
  RoleFinder(const CoordinateIndex& index, const Array& variable)
      : index_(index), variable_(variable), rank_(variable.rank()) {
    for (int axis = 0; axis < rank_; ++axis) {
      const std::string& dimension = variable.dimensions[axis];
      roles_.names.push_back(dimension.empty() ? fmt::format("dim_{}", axis) : std::string{base_name(dimension)});
      roles_.coordinates.push_back(coordinate_of(axis));
    }
    adopt_coordinates();
    for (int axis = 0; axis < rank_; ++axis) clues_.push_back(clue_from(roles_.coordinates[axis], roles_.names[axis]));
  }

  Roles find(const DimensionNames& wanted) {
    if (index_.is_gridless_series(variable_)) {
      roles_.is_gridless = true;
      roles_.time = best(Role::time);
      if (roles_.time >= 0) return roles_;
      roles_.is_gridless = false;
    }
    if (wanted.y.empty()) {
      roles_.y = best(Role::y);
      roles_.x = best(Role::x);
    } else {
      roles_.is_flat = wanted.y == kNoRows || wanted.y == kRowOfCells;
      if (wanted.y != kNoRows) roles_.y = named(wanted.y);
      roles_.x = named(wanted.x);
    }
    if (wanted.time.empty()) {
      roles_.time = best(Role::time);
    } else if (wanted.time != "none") {
      roles_.time = named(wanted.time);
    }
    if (!roles_.is_flat) find_rows_and_columns();
    if (roles_.is_flat) refuse_other_features(index_, variable_, roles_);
    if (wanted.time.empty() && roles_.time < 0) roles_.time = unmarked_time();
    if (roles_.time >= 0 && (roles_.time == roles_.y || roles_.time == roles_.x))
      refuse("one dimension cannot be time and space");
    for (int axis = 0; axis < rank_; ++axis) {
      if (is_free(axis) && lower(roles_.names[axis]) == "expver") roles_.merge = axis;
    }
    return roles_;
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    fail(ErrorCode::unsupported, "{} (its dimensions are {}); name them with dims = {{ y = \"NAME\", x = \"NAME\" }}",
         cause, join(roles_.names, ", "));
  }

  [[nodiscard]] bool is_free(int axis) const { return axis != roles_.time && axis != roles_.y && axis != roles_.x; }

  /// The array of the dimension's own name; else the only one along it that is clearly a y or an x.
  [[nodiscard]] const Array* coordinate_of(int axis) const {
    const Array* own = index_.file().find(variable_.dimensions[axis]);
    if (own != nullptr && own->rank() == 1 && own->cells() == variable_.layout.shape[axis]) return own;
    Arrays spatial = index_.along(variable_, axis);
    std::erase_if(spatial, [](const Array* array) {
      const Role role = clue_from(array, "").role;
      return array->kind != Array::Kind::numbers || (role != Role::y && role != Role::x);
    });
    return spatial.size() == 1 ? spatial[0] : nullptr;
  }

  /// Plain HDF5 often keeps "lat", "lon" and "time" beside the data without attaching them. Lengths match them up.
  void adopt_coordinates() {
    const Arrays unattached = index_.unattached(variable_);
    for (const Role role : {Role::x, Role::y, Role::time}) {
      for (const Array* array : unattached) {
        if (clue_from(array, "").role == role && adopt(*array, role)) break;
      }
    }
  }

  /// Time takes the first dimension that fits, and space the last.
  bool adopt(const Array& array, Role role) {
    for (int i = 0; i < rank_; ++i) {
      const int axis = role == Role::time ? i : rank_ - 1 - i;
      if (variable_.dimensions[axis].empty() && roles_.coordinates[axis] == nullptr &&
          variable_.layout.shape[axis] == array.cells()) {
        roles_.coordinates[axis] = &array;
        roles_.names[axis] = base_name(array.name());
        return true;
      }
    }
    return false;
  }

  /// Where the dimensions' own marks have not told both.
  void find_rows_and_columns() {
    if (rank_ >= 2) find_2d_coordinates();
    if (roles_.y >= 0 && roles_.x >= 0) return;
    if (const int cells = find_cell_axis(index_, variable_, roles_); cells >= 0) {
      roles_.y = -1;
      roles_.x = cells;
      roles_.is_flat = true;
    } else if (rank_ < 2) {
      fail(ErrorCode::unsupported,
           "it has {}, and a grid needs two, or a list of cells; choose another variable, or name the list with "
           "dims = {{ y = \"none\", x = \"NAME\" }}",
           count_of(rank_, "dimension"));
    } else {
      go_by_position();
    }
  }

  /// The free axis with the strongest evidence for the role, or -1.
  [[nodiscard]] int best(Role role) const {
    int found = -1;
    for (int axis = 0; axis < rank_; ++axis) {
      if (!is_free(axis) || clues_[axis].role != role) continue;
      if (found < 0 || clues_[axis].evidence > clues_[found].evidence) found = axis;
    }
    return found;
  }

  [[nodiscard]] int named(const std::string& name) const {
    if (const auto own = std::find(roles_.names.begin(), roles_.names.end(), name); own != roles_.names.end())
      return static_cast<int>(own - roles_.names.begin());
    for (int axis = 0; axis < rank_; ++axis) {
      if (name == fmt::format("dim_{}", axis)) return axis;
    }
    fail(ErrorCode::unsupported, "it has no dimension '{}'; {}", name, suggest(name, roles_.names));
  }

  /// The variable's axes for the last two dimensions of `array`, if it has both.
  [[nodiscard]] std::optional<std::pair<int, int>> axes_of(const Array& array) const {
    if (array.rank() < 2 || array.rank() > 3 || array.cells() == 0) return std::nullopt;
    std::array<int, 2> axes{};
    for (int i = 0; i < 2; ++i) {
      const int own_axis = array.rank() - 2 + i;
      const std::string& dimension = array.dimensions[own_axis];
      const auto found = std::find(variable_.dimensions.begin(), variable_.dimensions.end(), dimension);
      axes[i] = dimension.empty() ? rank_ - 2 + i : static_cast<int>(found - variable_.dimensions.begin());
      if (axes[i] >= rank_ || variable_.layout.shape[axes[i]] != array.layout.shape[own_axis]) return std::nullopt;
    }
    return std::pair{axes[0], axes[1]};
  }

  void find_2d_coordinates() {
    Arrays candidates = index_.listed(variable_);
    const Arrays others = index_.cell_positions(variable_);
    candidates.insert(candidates.end(), others.begin(), others.end());
    for (const Array* array : candidates) {
      const auto axes = axes_of(*array);
      if (!axes || axes->first == axes->second || !(is_latitude(*array) || is_longitude(*array))) continue;
      if ((roles_.y < 0 || roles_.x < 0) && axes->first != roles_.time && axes->second != roles_.time)
        std::tie(roles_.y, roles_.x) = *axes;
      if (std::minmax(axes->first, axes->second) != std::minmax(roles_.y, roles_.x)) continue;
      if (is_latitude(*array) && roles_.latitude == nullptr) roles_.latitude = array;
      if (is_longitude(*array) && roles_.longitude == nullptr) roles_.longitude = array;
    }
  }

  /// The last two dimensions, if nothing speaks against them.
  void go_by_position() {
    const auto fits = [&](int axis, Role role, int found) {
      const bool may_be = clues_[axis].role == role || clues_[axis].role == Role::none;
      return axis != roles_.time && may_be && (found < 0 || found == axis);
    };
    if (!fits(rank_ - 2, Role::y, roles_.y) || !fits(rank_ - 1, Role::x, roles_.x))
      refuse("no two of its dimensions are clearly y and x");
    roles_.y = rank_ - 2;
    roles_.x = rank_ - 1;
    roles_.by_position = true;
  }

  /// Whether other arrays than its own coordinate give each position of a dimension a valid time.
  [[nodiscard]] bool carries_times(int axis) const {
    const Arrays along = index_.along(variable_, axis);
    const DateMeaning least = clues_[axis].role == Role::none ? DateMeaning::unknown : DateMeaning::time;
    if (has_any(along, [&](const Array& array) { return holds_dates(array) && meaning_of_dates(array) >= least; }))
      return true;
    const Arrays singles = index_.singles(variable_);
    if (has_any(along, lead_time_unit)) return has_any(along, is_run_start) || has_any(singles, holds_dates);
    return clues_[axis].role == Role::none && has_any(along, is_run_start) && has_any(singles, lead_time_unit);
  }

  /// A dimension that carries times; else a leading one that has no name at all; else -1.
  [[nodiscard]] int unmarked_time() const {
    for (int axis = 0; axis < rank_; ++axis) {
      if (is_free(axis) && carries_times(axis)) return axis;
    }
    return is_free(0) && variable_.dimensions[0].empty() ? 0 : -1;
  }

  const CoordinateIndex& index_;
  const Array& variable_;
  int rank_;
  Roles roles_;
  std::vector<Clue> clues_;
};

}  // namespace

Roles find_roles(const CoordinateIndex& index, const Array& variable, const DimensionNames& wanted) {
  return RoleFinder{index, variable}.find(wanted);
}

}  // namespace gridstream
