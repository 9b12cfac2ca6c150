#include "readers/cf/sites/observation_table.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/fail.hpp"
#include "readers/cf/values/packing_rules.hpp"

namespace gridstream {
namespace {

/// The bits of negative doubles sort backwards. This turns them round, and is its own inverse.
Index in_order_of_doubles(Index bits) { return bits < 0 ? bits ^ std::numeric_limits<Index>::max() : bits; }

bool is_a_time(Number value) {
  constexpr Number kMost = 0x1p63;  // NumPy's "not a time" is the negative of this.
  return std::abs(value) < kMost;
}

}  // namespace

Index ObservationTable::key_of(Number time) const {
  if (has_whole_times) return static_cast<Index>(time);
  return time == 0 ? 0 : in_order_of_doubles(std::bit_cast<Index>(static_cast<double>(time)));
}

Number ObservationTable::time_of(Index key) const {
  return has_whole_times ? static_cast<Number>(key) : std::bit_cast<double>(in_order_of_doubles(key));
}

std::vector<ObservationTable::Observation> ObservationTable::read(const Container& file, Range observations) const {
  const Array& time = array_named(file, time_array);
  const std::vector<Number> times = read_coordinate_in_order(file, time, observations);
  std::vector<Number> indices;
  if (form == Form::indexed) indices = read_coordinate_in_order(file, array_named(file, index_array), observations);
  const auto site_of = [&](Index number) -> Index {
    if (form == Form::site_by_row) return number / time.layout.shape[1];
    if (form == Form::site_by_column) return number % sites;
    if (form == Form::contiguous) {
      const auto end = std::upper_bound(site_ends.begin(), site_ends.end(), number);
      return end == site_ends.end() ? kNone : end - site_ends.begin();
    }
    const Number index = indices[number - observations.begin];
    if (std::isnan(index)) return kNone;
    if (index >= 0 && index < static_cast<Number>(sites)) return static_cast<Index>(index);
    fail(ErrorCode::unsupported, "its '{}' holds {}, and CF counts the {} sites from 0; correct it", index_array,
         static_cast<double>(index), sites);
  };
  std::vector<Observation> found(times.size());
  for (Index i = 0; i < std::ssize(times); ++i) {
    if (is_a_time(times[i])) found[i] = {site_of(observations.begin + i), key_of(times[i])};
  }
  return found;
}

const Array& array_named(const Container& file, const std::string& name) {
  const Array* array = file.find(name);
  if (array == nullptr) fail(ErrorCode::unsupported, "its '{}' is gone; open the dataset again", name);
  return *array;
}

std::vector<Number> read_in_order(const Array& array, Range cells,
                                  FunctionRef<std::vector<Number>(const Position& start, Index count)> read_row) {
  const Layout& layout = array.layout;
  const Index row_cells = layout.shape.back();
  const Position strides = strides_of(layout.shape);
  std::vector<Number> values;
  for (Index cell = cells.begin; cell < cells.end; cell = cells.begin + std::ssize(values)) {
    Position start{};
    for (int axis = 0; axis < layout.rank(); ++axis) start[axis] = cell / strides[axis] % layout.shape[axis];
    Index count = std::min(row_cells - cell % row_cells, cells.end - cell);
    // Every format reads whole rows of a full table at once.
    if (layout.rank() == 2 && layout.shape == layout.extent && count == row_cells)
      count = (cells.end - cell) / row_cells * row_cells;
    std::vector<Number> some = read_row(start, count);
    if (count == cells.size()) return some;
    values.insert(values.end(), some.begin(), some.end());
  }
  return values;
}

std::vector<Number> read_coordinate_in_order(const Container& file, const Array& array, Range cells) {
  return read_in_order(array, cells,
                       [&](const Position& start, Index count) { return read_coordinate(file, array, start, count); });
}

}  // namespace gridstream
