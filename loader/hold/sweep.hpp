#pragma once

#include <array>

#include "loader/hold/engine.hpp"
#include "loader/hold/gather.hpp"
#include "loader/read/extent.hpp"

namespace gridstream {

/// One pass over an extent, in tiles that follow its chunks, so that each is decoded once. The tiles depend only on
/// the files, so sums that are merged in tile order come out the same for any threads and any budget.
class Sweep {
 public:
  struct Tile {
    Range steps, rows, columns, channels;
  };

  /// Some whole rows of one map of a tile; or, from read(), a part of one long row.
  struct Strip {
    Index step, channel;
    Range rows, columns;
    MapWindow window;
    std::span<float> cells;  ///< Physical values. The visitor may change them.
  };

  /// Over all variables.
  explicit Sweep(const Extent& extent) : Sweep(extent, {0, std::ssize(extent.series->variables)}) {}

  /// Tiles begin at multiples of `alignment` rows and columns.
  Sweep(const Extent& extent, Range variables, std::array<Index, 2> alignment = {1, 1});

  [[nodiscard]] Index tiles() const { return windows() * (std::ssize(steps_) - 1); }
  [[nodiscard]] Tile tile(Index number) const;

  /// The tiles of the first steps: one for each part of the grid.
  [[nodiscard]] Index windows() const { return (std::ssize(rows_) - 1) * (std::ssize(columns_) - 1); }

  /// Passes all tiles to `visit`, each channel by channel, on up to `width` threads, with the progress shown as `task`.
  void read_all(Engine& engine, std::string_view task, Index width, FunctionRef<void(const Strip&)> visit) const;

  /// What a thread keeps in the pool while it reads one tile.
  [[nodiscard]] Index tile_bytes() const { return tile_bytes_; }

  /// How many threads the budget has room for now, if each needs `extra_bytes` beside what read() does. It may be 0.
  [[nodiscard]] Index threads_with(const Engine& engine, Index extra_bytes) const;

  /// Reserves that room. Throws if there is none for one thread.
  [[nodiscard]] ThreadLease lease_threads(Engine& engine, Index extra_bytes = 0) const;

 private:
  void read(PieceCache& pieces, const Tile& tile, FunctionRef<void(const Strip&)> visit) const;
  void cut_steps(const Variable& variable, Index chunks_in_tile);

  Extent extent_;
  Range channels_;
  std::vector<Index> steps_, rows_, columns_;  ///< Where tiles begin; last, where they end.
  Index tile_bytes_ = 0;
};

/// Visits the windows of a tile's maps, channel by channel.
void for_each_map(const Extent& extent, const Sweep::Tile& tile, FunctionRef<void(const MapWindow&)> visit);

/// The channels of some consecutive variables.
Range channels_of(const Series& series, Range variables);

}  // namespace gridstream
