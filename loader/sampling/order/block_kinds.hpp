#pragma once

#include <array>
#include <vector>

#include "core/function_ref.hpp"
#include "core/values/random.hpp"
#include "loader/sampling/order/lattice.hpp"

namespace gridstream {

/// A lattice, cut into blocks that stand in a random row. Saved states rely on its exact results.
///
/// A block at the far edge of an axis may be smaller, so there are up to eight kinds of block. Each kind is spread
/// evenly along the row, and its blocks are permuted among themselves. So the number of points before a place in the
/// row is a formula, and needs no table.
class BlockKinds {
 public:
  BlockKinds(const Triple& lattice, const Triple& block, Seed seed);

  /// Of blocks.
  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] Index points_before(Index place) const;

  /// The blocks at some places of the row, kind after kind.
  void visit(Range places, FunctionRef<void(const Triple& origin, const Triple& size)> visit_block) const;

 private:
  /// Blocks of one size.
  struct Kind {
    Triple origin, size, blocks;
    Index count;
    Index phase;
  };

  using Counts = std::array<Index, 8>;

  [[nodiscard]] Counts kinds_before(Index place) const;

  Seed seed_;
  std::vector<Kind> kinds_;
  Index count_ = 0;
};

}  // namespace gridstream
