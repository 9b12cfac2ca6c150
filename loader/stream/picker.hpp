#pragma once

#include <optional>

#include "loader/sampling/plan.hpp"
#include "loader/stream/assembly/batch_request.hpp"

namespace gridstream {

/// Picks the samples of batches. It keeps the order and the weights last used, since the next batch mostly falls among
/// the same blocks, so each thread needs its own.
class Picker {
 public:
  /// `weights` is null for uniform sampling.
  void pick(const SplitPlan& split, const ShufflePlan& shuffle, const Weights* weights, const BatchRequest& request,
            std::span<Pick> picks);

 private:
  void draw(const SplitPlan& split, const ShufflePlan& shuffle, const Weights* weights, const BatchRequest& request,
            std::span<Pick> picks);

  std::optional<EpochOrder> order_;
  std::tuple<Index, Shuffle, Index> order_of_;  ///< Its epoch, shuffle and ranks.
  WeightTable table_;
};

}  // namespace gridstream
