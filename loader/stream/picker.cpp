#include "loader/stream/picker.hpp"

#include "loader/sampling/patches/augment.hpp"

namespace gridstream {
namespace {

void take_given(const SplitPlan& split, const BatchRequest& request, std::span<Pick> picks) {
  for (Index sample = 0; sample < std::ssize(picks); ++sample) {
    const auto position = request.schedule->position(request.rank, request.batch, sample);
    const Index place = position.value_or(split.samples() - 1);
    if (split.given_order) {
      const Index number = Permutation{split.samples(), *split.given_order / request.epoch}(place);
      picks[sample] = split.given[number];
      picks[sample].seed = picks[sample].seed / request.epoch / number;
    } else {
      picks[sample] = split.given[place];
    }
    picks[sample].padding = !position;
    if (split.shuffle.all_fits) picks[sample].anchors_nearby = {0, split.anchors.count()};
  }
}

}  // namespace

void Picker::pick(const SplitPlan& split, const ShufflePlan& shuffle, const Weights* weights,
                  const BatchRequest& request, std::span<Pick> picks) {
  if (split.given.empty()) {
    draw(split, shuffle, weights, request, picks);
  } else {
    take_given(split, request, picks);
  }
  if (!split.augments) return;
  for (Pick& pick : picks) pick = split.slice.augmented(pick, draw_augmentation(*split.spec, pick, request.epoch));
}

void Picker::draw(const SplitPlan& split, const ShufflePlan& shuffle, const Weights* weights,
                  const BatchRequest& request, std::span<Pick> picks) {
  const Sampler& sampler = split.sampler;
  if (const std::tuple wanted{request.epoch, shuffle.shuffle, shuffle.ranks.count}; !order_ || order_of_ != wanted) {
    order_ = sampler.order(shuffle.shuffle, shuffle.ranks, request.epoch);
    order_of_ = wanted;
  }
  for (Index sample = 0; sample < std::ssize(picks); ++sample) {
    const auto position = request.schedule->position(request.rank, request.batch, sample);
    Pick& pick = picks[sample];
    pick = split.slice.to_slice(
        sampler.pick(*order_, request.epoch, position.value_or(sampler.samples() - 1), weights, table_));
    if (!position) pick.padding = true;
    if (shuffle.all_fits) pick.anchors_nearby = {0, split.anchors.count()};
  }
}

}  // namespace gridstream
