#include "loader/sampling/order/schedule.hpp"

#include <algorithm>

namespace gridstream {

Schedule::Schedule(Index samples, Index batch, bool pad, const std::vector<WorldSegment>& earlier, Index world)
    : batch_(batch) {
  const auto share = [&](Index ranks) {
    return (pad ? ceil_div(samples, ranks * batch) : samples / (ranks * batch)) * batch;
  };
  for (const WorldSegment& segment : earlier) {
    const Stage stage{samples, segment.world, share(segment.world),
                      std::min(saturating_mul(segment.batches, batch), share(segment.world))};
    if (stage.taken == 0) continue;
    stages_.push_back(stage);
    const Index whole_shares = std::min(samples / stage.share, segment.world);
    samples -=
        whole_shares * stage.taken + (whole_shares < segment.world ? std::min(samples % stage.share, stage.taken) : 0);
  }
  stages_.push_back({samples, world, share(world), 0});
}

std::optional<Index> Schedule::position(Index rank, Index batch, Index sample) const {
  Index position = rank * stages_.back().share + batch * batch_ + sample;
  if (position >= stages_.back().samples) return std::nullopt;
  for (auto stage = stages_.rbegin() + 1; stage != stages_.rend(); ++stage) {
    const Index left = stage->share - stage->taken;
    position += stage->taken * (position < stage->world * left ? position / left + 1 : stage->world);
  }
  return position;
}

}  // namespace gridstream
