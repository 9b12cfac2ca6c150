#pragma once

#include "loader/fields/selection.hpp"
#include "loader/hold/gather.hpp"
#include "readers/formats/container.hpp"

// What an output holds, whatever its format: the arrays of a CF dataset, named and annotated as their source is.

namespace gridstream {

struct OutArray {
  std::string name;
  std::vector<std::string> dimensions;
  std::vector<Index> shape;
  DType type = DType::float64;
  Attributes attributes;

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
};

/// An array that is small enough to be held: an axis, or a grid mapping.
struct OutCoordinate : OutArray {
  SharedList<std::byte> bytes;
  std::vector<std::string> labels;  ///< In place of `bytes` and `type`, for a coordinate of text.
  bool grows = false;               ///< Along its first axis, as steps are appended.
};

/// An array of maps, [time, channel axes..., y, x], from one variable of a series.
struct OutMaps : OutArray {
  const Series* series = nullptr;
  Index variable = 0;
  GridMap cells;  ///< From the output's cells to the series' grid.
  bool has_steps = false;
  bool is_coordinate = false;  ///< Latitudes or longitudes.
  /// That of every source file if the stored values are kept; else that of physical float32.
  Packing packing;
  bool keeps_stored = false;

  [[nodiscard]] const Variable& source() const { return series->variables[variable]; }
  [[nodiscard]] Index rows() const { return shape[rank() - 2]; }
  [[nodiscard]] Index columns() const { return shape.back(); }
  /// The one value that stands for a missing cell, if there can be any.
  [[nodiscard]] std::optional<Word> missing() const;

  /// Reads a window of the source as this array's type, into rows that are `stride` cells apart.
  void read(PieceCache& pieces, const MapWindow& window, std::byte* out, Index stride) const;
};

struct Schema {
  Attributes attributes;
  std::string time_dimension;  ///< Empty if there is none.
  bool is_flat = false;        ///< The maps are one row, whose dimension only a cache has.
  std::vector<OutCoordinate> coordinates;
  std::vector<OutMaps> maps;
  std::unique_ptr<const Series> grid_coordinates;  ///< Where the latitudes and longitudes among the maps come from.
};

struct SchemaRequest {
  const FieldData& field;
  GridMap cells;
  SharedList<double> y, x;
  /// Its times are the output's. Of kind `none` for an output without a time axis.
  Timeline timeline;
  /// For values that a model gives: every variable has steps and is float32.
  bool predicted = false;
  bool unpack = false;                    ///< Never keep stored integers.
  const FieldData* grid_field = nullptr;  ///< Whose grid the cells are on, if not the field's own.
  bool has_sites = false;                 ///< The job takes the cells for sites, whatever their file says.
  /// For a frozen job: every variable under the job's name, with its stored values, and the cells' areas.
  bool frozen = false;
};

Schema make_schema(const SchemaRequest& request, GridMemory& memory);

/// Whether all these files store integers that mean the same under `packing`.
bool packs_like(std::span<const Segment> segments, const Packing& packing);

/// The coordinate for some times. Dates are whole seconds, or else microseconds, since 1970.
OutCoordinate time_coordinate(const std::string& name, const Timeline& timeline);

}  // namespace gridstream
