#pragma once

#include <optional>
#include <vector>

#include "core/containers/lru.hpp"
#include "core/threads/mutex.hpp"
#include "loader/read/map_window.hpp"
#include "readers/geometry/geometry.hpp"

namespace gridstream {

/// A latitude or a longitude.
struct Angle {
  Angle() = default;
  explicit Angle(double in_degrees);

  double degrees = 0;
  float sin = 0;
  float cos = 1;
};

/// What a grid's Geometry says about each cell, kept for the computed channels to look up. Thread-safe.
///
/// A rectilinear grid needs only its rows and columns. A grid that has nothing but a projection may have 30 million
/// cells, so it is worked out in tiles as samples reach them, and only the latest tiles are kept. Any other grid is one
/// tile.
class Geography {
 public:
  struct Options {
    std::optional<double> west;  ///< Puts longitudes into the 360 degrees east of this.
    bool needs_areas = false;
    SharedList<float> areas;  ///< Of a flat grid, if it needs areas.
  };

  struct Cell {
    Angle latitude, longitude;
  };

  struct Tile {
    Range rows, columns;
    std::vector<Cell> cells;  ///< Row after row, as the areas are.
    SharedList<float> areas;
  };

  /// Reads cells for one thread. It keeps the tiles of the rows that it is in.
  class Cursor {
   public:
    explicit Cursor(const Geography& geography) : geography_(geography) {}

    /// Not on a rectilinear grid.
    const Cell& cell(Index row, Index column) {
      const Index place = seek(row, column);
      return tile_->cells[place];
    }

    /// In proportion to the cell's area.
    double area(Index row, Index column) {
      if (geography_.is_rectilinear()) return geography_.heights_[row] * geography_.widths_[column];
      const Index place = seek(row, column);
      return tile_->areas[place];
    }

   private:
    Index seek(Index row, Index column) {
      if (tile_ == nullptr || !tile_->rows.contains(row) || !tile_->columns.contains(column)) change_tile(row, column);
      return (row - tile_->rows.begin) * tile_->columns.size() + column - tile_->columns.begin;
    }
    void change_tile(Index row, Index column);

    const Geography& geography_;
    const Tile* tile_ = nullptr;
    std::map<Index, std::shared_ptr<const Tile>> band_;
  };

  /// What it takes for a grid, with areas.
  static Index most_bytes(const Grid& grid);

  /// Throws as Geometry::require_positions() does; likewise if no cell has a position.
  Geography(Geometry geometry, Options options, GridMemory& memory);

  /// Whether each row has one latitude and each column one longitude.
  [[nodiscard]] bool is_rectilinear() const { return !latitudes_.empty(); }
  [[nodiscard]] const Angle& latitude_of_row(Index row) const { return latitudes_[row]; }
  [[nodiscard]] const Angle& longitude_of_column(Index column) const { return longitudes_[column]; }

  /// Over those of some cells that have a position.
  [[nodiscard]] double mean_area(const Walk& rows, const Walk& columns) const;

  /// Without the areas that it was given.
  [[nodiscard]] Index size_bytes() const { return size_bytes_; }

 private:
  [[nodiscard]] Angle longitude_of(double degrees) const;
  [[nodiscard]] std::shared_ptr<const Tile> make_tile(Range rows, Range columns, GridMemory& memory) const;
  [[nodiscard]] std::shared_ptr<const Tile> tile_at(Index row, Index column) const;
  void require_some_position(GridMemory& memory) const;

  Geometry geometry_;
  Options options_;
  Index size_bytes_;
  GridMemory::Hold memory_;
  std::vector<Angle> latitudes_, longitudes_;  ///< If rectilinear, as are the next two.
  std::vector<double> heights_, widths_;
  std::shared_ptr<const Tile> whole_;
  mutable Mutex mutex_;  ///< Tiles are made without it, so two threads may make the same. One of those is kept.
  mutable Lru<Index, std::shared_ptr<const Tile>> tiles_ GUARDED_BY(mutex_);
};

}  // namespace gridstream
