#pragma once

#include <optional>

#include "loader/sampling/order/block_order.hpp"
#include "loader/sampling/order/ranked_order.hpp"

namespace gridstream {

/// The order in which an epoch visits its lattice: a pure function of the position. Any position costs the same,
/// whatever came before, and nothing grows with the epoch. Each thread needs its own.
class EpochOrder {
 public:
  /// `seed` is the same in every epoch.
  EpochOrder(const Triple& lattice, const OrderPlan& plan, Seed seed, Index epoch);

  Visit operator()(Index position);

 private:
  Triple lattice_;
  Shuffle::Method method_;
  Seed epoch_seed_;
  std::optional<BlockOrder> blocks_;
  std::optional<RankedOrder> ranked_;
};

/// Whether a shuffle's order depends on the number of ranks.
constexpr bool knows_ranks(Shuffle::Method method) {
  return method == Shuffle::Method::stagger || method == Shuffle::Method::local;
}

}  // namespace gridstream
