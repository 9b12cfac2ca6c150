#pragma once

#include <vector>

#include "readers/formats/source.hpp"

// The objects of a Zarr array: its shards, or its chunks where it has no shards.

namespace gridstream::zarr {

/// Where an array's objects lie.
class ObjectGrid {
 public:
  explicit ObjectGrid(const Layout& layout);

  [[nodiscard]] const Layout& layout() const { return layout_; }

  /// The cells of an object along an axis.
  [[nodiscard]] Index length(int axis) const { return lengths_[axis]; }
  [[nodiscard]] Index count() const { return product(counts_); }

  /// An object's place in row-major order.
  [[nodiscard]] Index number(const Position& object) const;

  /// The inverse of key_at(). Empty for any other key, and for an object past the array's end.
  [[nodiscard]] std::optional<Position> parse_key(std::string_view key) const;

 private:
  Layout layout_;
  std::vector<Index> lengths_, counts_;
};

/// The objects that hold some cells, in rows: a row has those at one place along the axis that grows. If none does,
/// that is axis 0.
class ObjectRows {
 public:
  ObjectRows(const Layout& layout, const ArrayCells& cells);

  [[nodiscard]] const ObjectGrid& grid() const { return grid_; }
  [[nodiscard]] int axis() const { return axis_; }

  /// In ascending order.
  [[nodiscard]] const std::vector<Index>& rows() const { return places_[axis_]; }
  [[nodiscard]] Index row_length() const { return row_length_; }

  /// The rows from this one on do not matter to the whole result, of which these may be a part.
  [[nodiscard]] Index end_row() const { return ceil_div(end_cell_, grid_.length(axis_)); }

  /// Whether growth along the axis leaves a row's objects as they are.
  [[nodiscard]] bool is_full(Index row) const { return row < end_cell_ / grid_.length(axis_); }

  /// Object `number` of any row, counted round if the row has fewer.
  [[nodiscard]] Position object(Index row, Index number) const;

 private:
  ObjectGrid grid_;
  int axis_ = 0;
  Index end_cell_ = 0;
  std::vector<std::vector<Index>> places_;  ///< Along each axis.
  Index row_length_ = 1;
};

/// Of all in an array's metadata that bears on what its chunks decode to. Growth does not change it.
Index digest_of_coding(const Layout& layout);

}  // namespace gridstream::zarr
