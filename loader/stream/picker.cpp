#include "loader/stream/picker.hpp"

namespace gridstream {

void Picker::pick(const SplitPlan& split, const ShufflePlan& shuffle, const Weights* weights,
                  const BatchRequest& request, std::span<Pick> picks) {
  const Sampler& sampler = split.sampler;
  if (const std::tuple wanted{request.epoch, shuffle.shuffle, shuffle.ranks.count}; !order_ || order_of_ != wanted) {
    order_ = sampler.order(shuffle.shuffle, shuffle.ranks, request.epoch);
    order_of_ = wanted;
  }
  for (Index sample = 0; sample < std::ssize(picks); ++sample) {
    const auto position = request.schedule->position(request.rank, request.batch, sample);
    Pick& pick = picks[sample];
    pick = sampler.pick(*order_, request.epoch, position.value_or(sampler.samples() - 1), weights, table_);
    if (!position) pick.padding = true;
    if (shuffle.all_fits) pick.anchors_nearby = {0, split.anchors.count()};
  }
}

}  // namespace gridstream
