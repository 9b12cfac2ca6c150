#include "loader/sampling/planner/spread.hpp"

#include <algorithm>
#include <cmath>

namespace gridstream {
namespace {

/// Maths libraries differ in the last bit, and ranks that use different ones must still choose the same plan.
double to_hundredths(double value) { return std::round(value * 100) / 100; }

}  // namespace

double effective_days(std::span<Index> days) {
  std::sort(days.begin(), days.end());
  double entropy = 0;
  for (auto first = days.begin(); first != days.end();) {
    const auto last = std::upper_bound(first, days.end(), *first);
    const double share = ratio(last - first, std::ssize(days));
    entropy -= share * std::log(share);
    first = last;
  }
  return std::exp(entropy);
}

double spread_of(const Shuffle& shuffle, const SplitSamples& split, Ranks ranks, Index runs) {
  const Sampler& sampler = split.sampler;
  const Index whole_batches = sampler.samples() / saturating_mul(ranks.count, ranks.batch);
  const Index share = whole_batches > 0 ? whole_batches * ranks.batch : std::min(ranks.batch, sampler.samples());
  const Index ranks_with_samples = std::min(ranks.count, sampler.samples() / share);
  std::vector<Index> days(std::min(kSpreadSamples, share));
  double sum = 0;
  for (Index run = 0; run < runs; ++run) {
    const Seed seed = Seed{0} / run;
    const Index first = (seed / 0).below(ranks_with_samples) * share + (seed / 1).below(share - std::ssize(days) + 1);
    const Index epoch = run;
    EpochOrder order = sampler.order(shuffle, ranks, epoch);
    for (Index i = 0; i < std::ssize(days); ++i) {
      days[i] = split.anchors.day_of(sampler.anchor_at(order, epoch, first + i));
    }
    sum += effective_days(days);
  }
  return to_hundredths(sum / static_cast<double>(runs));
}

double days_in_block(const SplitSamples& split, Index points) {
  const Index anchors = std::min(points * split.sampler.anchors_per_point(), split.anchors.count());
  const Index blocks = split.anchors.count() / anchors;
  std::vector<Index> days(std::min(kSpreadSamples, anchors));
  double sum = 0;
  for (Index run = 0; run < kFewRuns; ++run) {
    const Index first = (Seed{0} / run).below(blocks) * anchors;
    for (Index i = 0; i < std::ssize(days); ++i) {
      days[i] = split.anchors.day_of(first + i * anchors / std::ssize(days));
    }
    sum += effective_days(days);
  }
  return to_hundredths(sum / kFewRuns);
}

}  // namespace gridstream
