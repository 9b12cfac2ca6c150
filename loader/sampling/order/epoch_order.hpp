#pragma once

#include <array>
#include <vector>

#include "core/random.hpp"
#include "gridstream/job.hpp"

namespace gridstream {

/// Time, y and x.
using Triple = std::array<Index, 3>;

/// One point of the lattice of an epoch: an anchor, and a stratum or tile of the grid.
struct Visit {
  Triple at;
  Range anchors_nearby;  ///< Those that are visited at about the same time, so that their data is worth keeping.
};

/// A shuffle, with its block in points of the lattice.
struct OrderPlan {
  Shuffle::Method method = Shuffle::Method::full;
  Triple block{1, 1, 1};
  Index mix = 1;
};

/// The order in which an epoch visits its lattice. Any position costs the same, whatever came before, and nothing
/// grows with the epoch. It remembers the blocks last mixed, so each thread needs its own.
class EpochOrder {
 public:
  EpochOrder(const Triple& lattice, const OrderPlan& plan, Seed seed);

  Visit operator()(Index position);

 private:
  /// Blocks of one size. A block at the far edge of an axis may be smaller, so there are up to eight kinds.
  struct Kind {
    Triple origin, size, blocks;
    Index count;
    Index phase;
  };

  struct Block {
    Triple origin, size;
    Index anchors_before;  ///< In its group.

    [[nodiscard]] Index strata() const { return size[1] * size[2]; }
  };

  using Counts = std::array<Index, 8>;

  [[nodiscard]] Counts kinds_before(Index place) const;
  [[nodiscard]] Index points_before(Index place) const;
  [[nodiscard]] Index first_place(Index group) const { return mul_add_div(group, block_count_, 0, group_count_); }
  void enter_group_of(Index position);
  [[nodiscard]] Visit visit_in_group(Index position) const;

  Triple lattice_;
  OrderPlan plan_;
  Seed seed_;
  std::vector<Kind> kinds_;
  Index block_count_ = 0;
  Index group_count_ = 0;

  Index group_ = 0;
  Range group_positions_;
  std::vector<Block> blocks_;  ///< Of that group, those with most strata first.
};

}  // namespace gridstream
