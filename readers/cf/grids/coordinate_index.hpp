#pragma once

#include <map>
#include <set>

#include "readers/formats/container.hpp"

namespace gridstream {

using Arrays = std::vector<const Array*>;

/// What a file says about each position of a dimension that may be a list of cells.
struct CellCoordinates {
  const Array* latitude = nullptr;
  const Array* longitude = nullptr;
  const Array* area = nullptr;
  const Array* site_identifier = nullptr;
  bool has_station_names = false;   ///< Some array along it is named like "station_id".
  bool has_other_features = false;  ///< Its positions are profiles or tracks.

  [[nodiscard]] bool has_positions() const { return latitude != nullptr && longitude != nullptr; }
};

/// The arrays of a file that could be coordinates, found in one pass, so that describing every variable takes linear
/// time. A variable sees the arrays of its own group and of those above it.
class CoordinateIndex {
 public:
  explicit CoordinateIndex(const Container& file);

  [[nodiscard]] const Container& file() const { return file_; }
  [[nodiscard]] const Attributes& file_attributes() const { return file_attributes_; }

  /// What the variable's `coordinates` attribute lists.
  [[nodiscard]] Arrays listed(const Array& variable) const;

  /// The dates, lead times, labels and places that have one value for each position of a dimension.
  [[nodiscard]] Arrays along(const Array& variable, int axis) const;

  /// The arrays of one value that are dates, lead times, or named like a level, a band or a member.
  [[nodiscard]] Arrays singles(const Array& variable) const { return visible(singles_, variable); }

  /// The 1-D times, ys and xs that are attached to no dimension, as plain HDF5 has them.
  [[nodiscard]] Arrays unattached(const Array& variable) const { return visible(unattached_, variable); }

  /// The latitudes and longitudes that have rows and columns.
  [[nodiscard]] Arrays cell_positions(const Array& variable) const { return visible(cell_positions_, variable); }

  [[nodiscard]] CellCoordinates cell_coordinates(const Array& variable, int axis) const;

  /// Whether the array describes others, and is no data itself.
  [[nodiscard]] bool is_auxiliary(const Array& array) const;

  /// Whether it has numbers along time, and besides at most along its members or levels: co2(time).
  [[nodiscard]] bool is_gridless_series(const Array& array) const;

  /// The longest dimension of a stack of maps that is marked as time. 0 if there is none.
  [[nodiscard]] Index most_steps() const { return most_steps_; }

 private:
  using ArraysByName = std::map<std::string, Arrays, std::less<>>;

  void add(const Array& array);
  void add_to_cells(const Array& array);
  [[nodiscard]] bool lists_cells(const Array& array, int axis) const;
  void count_steps(const Array& array);
  static Arrays visible(const ArraysByName& by_group, const Array& variable);

  const Container& file_;
  Attributes file_attributes_;
  ArraysByName by_dimension_;
  ArraysByName singles_, unattached_, cell_positions_;              ///< By group.
  std::map<std::pair<std::string, Index>, CellCoordinates> cells_;  ///< By the dimension and its length.
  std::set<const Array*> pointed_at_;
  Index most_steps_ = 0;
  bool has_only_series_ = false;  ///< Beside maps, series with no grid are read only if they are asked for.
};

}  // namespace gridstream
