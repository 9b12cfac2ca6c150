#pragma once

#include "core/values/random.hpp"
#include "loader/sampling/order/lattice.hpp"

namespace gridstream {

/// All points of a lattice in one row: block after block in a random order, with each block's points shuffled.
///
/// Finding a place's block needs the number of points before each block. That is a formula rather than a table, since
/// the row is made of rounds of one size. A round has one block from each part of the grid, each at a time of its own.
/// Only the anchors that are left over at the end make a shorter round.
class BlockRow {
 public:
  struct Block {
    Index number = 0;
    Triple origin{}, size{};
    Range places;  ///< In the row.
  };

  /// The grid is cut into nearly equal parts, of at most the size of `block`.
  BlockRow(const Triple& lattice, const Triple& block, Seed seed);

  [[nodiscard]] Index size() const { return product(lattice_); }
  [[nodiscard]] Block block_at(Index place) const;
  [[nodiscard]] Visit operator()(Index place) const;

 private:
  /// The first stratum of a part, along y (axis 1) or x (axis 2), and the part that holds a stratum.
  [[nodiscard]] Index first_of_part(int axis, Index part) const;
  [[nodiscard]] Index part_of(int axis, Index stratum) const;

  /// With the parts in row-major order, the one that holds the nth stratum. Its places count strata.
  [[nodiscard]] Block part_holding(Index nth) const;

  Triple lattice_;
  Index block_anchors_;
  Triple parts_;  ///< Whole blocks in time; parts along y and x.
  Seed seed_;
  Index short_round_;  ///< How many whole rounds come before the shorter one.
};

}  // namespace gridstream
