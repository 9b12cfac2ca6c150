#pragma once

#include <map>
#include <vector>

#include "loader/engine/chunk_pool.hpp"
#include "loader/engine/cutouts/cutout.hpp"

namespace gridstream {

/// The work of filling some cutouts, sorted by chunk, so that each chunk is decoded once for all of them and then
/// forgotten.
class Cutting {
 public:
  explicit Cutting(std::span<const Cutout* const> cutouts);

  [[nodiscard]] Index items() const { return std::ssize(items_); }

  /// Different items may run at once.
  void run(Index item, ChunkPool& pool, ReadCounters& counters) const;

 private:
  /// Some cells of a chunk, and the map of a cutout that they go to.
  struct Transfer {
    Rect rect;  ///< Without its data.
    Index first_cell;
    std::byte* map;
    Index map_columns;
  };

  /// A chunk, or one of its pieces if those decode alone.
  struct Item {
    const Source* source;
    Position chunk;
    Range bytes;
    std::vector<Transfer> transfers;
  };

  static bool goes_row_by_row(const Item& item);

  std::vector<Item> items_;
};

}  // namespace gridstream
