#pragma once

#include <vector>

#include "loader/hold/cutouts/cutout.hpp"
#include "loader/hold/piece_cache.hpp"

namespace gridstream {

/// The work of filling some cutouts, sorted by chunk, so that each chunk is decoded once for all of them and then
/// forgotten. An item is some chunks of one source whose bytes may lie close.
class Cutting {
 public:
  explicit Cutting(std::span<const Cutout* const> cutouts);

  [[nodiscard]] Index items() const { return std::ssize(items_); }

  /// Different items may be announced, and run, at once.
  void announce(Index item, Needs& needs) const;
  void run(Index item, PieceCache& pieces, ReadCounters& counters) const;

 private:
  /// Some cells of a chunk, and the map of a cutout that they go to.
  struct Transfer {
    Rect rect;  ///< Without its data.
    Index first_cell;
    std::byte* map;
    Index map_columns;
  };

  /// A chunk, or one of its pieces if those decode alone.
  struct Unit {
    ChunkNeed need;
    std::vector<Transfer> transfers;
  };

  static bool goes_row_by_row(const Unit& unit);
  static void cut_rows(const Unit& unit, Decoders::Reading& reading);
  static void cut_from_whole(const Unit& unit, Decoders::Reading& reading, std::span<std::byte> cells);

  std::vector<std::vector<Unit>> items_;
};

}  // namespace gridstream
