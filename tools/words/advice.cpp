#include "tools/words/advice.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/text.hpp"
#include "loader/hold/disk/pool_file.hpp"
#include "loader/sampling/planner/cost_model.hpp"
#include "tools/words/shuffle_words.hpp"

namespace gridstream::cli {
namespace {

/// On slow storage many threads wait side by side, and their times add up to far more than the run lost.
double seconds_lost_waiting(const Metrics& metrics, double thread_seconds) {
  const double spare = std::max(thread_seconds - metrics.decode_seconds - metrics.gather_seconds, 0.0);
  return std::min(metrics.read_seconds + metrics.stalled_seconds, spare);
}

/// How many times faster the run would have been with an alternative.
double gain_of(const AlternativeReport& alternative, const PlanReport& plan, const SplitReport& split,
               const Metrics& metrics) {
  const double decoded_now = split.shuffle.decoded_bytes_per_sample;
  if (decoded_now == 0 || metrics.decoded_bytes == 0) return 1;
  const double waiting = seconds_lost_waiting(metrics, static_cast<double>(plan.threads) * metrics.seconds);
  const double fetching = waiting + metrics.decode_seconds;
  const double share = alternative.shuffle.decoded_bytes_per_sample / decoded_now;
  const double decoded_bytes = share * static_cast<double>(metrics.decoded_bytes);
  double new_fetching = share * fetching;
  // A cache's tiles come from the same storage, and no faster.
  if (alternative.change == AlternativeReport::Change::convert)
    new_fetching = std::max(cost::kQuickCodec * decoded_bytes, share * waiting);
  if (alternative.shuffle.held_as == HeldAs::disk) {
    new_fetching += cost::kWritingTiles * decoded_bytes;
    const auto [rows, columns] = split.patch;
    const double waste = rows == 1 ? row_tile_waste(columns) : tile_waste(rows, columns);
    new_fetching += cost::kReadingTiles * waste * static_cast<double>(metrics.gathered_bytes);
  }
  return (fetching + metrics.gather_seconds) / (new_fetching + metrics.gather_seconds);
}

bool fits_this_machine(const AlternativeReport& alternative) {
  return alternative.change != AlternativeReport::Change::memory ||
         alternative.size_bytes <= ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE) / 2;
}

}  // namespace

Advice advise(const PlanReport& plan, const SplitReport& split, const Metrics& metrics, Bottleneck bottleneck) {
  if (bottleneck == Bottleneck::step) return {"none", "nothing: the loader keeps up with the step"};
  if (bottleneck == Bottleneck::copy || bottleneck == Bottleneck::kernel)
    return {"subsample", "send less to the GPU: subsample, or use a smaller patch"};
  if (!plan.mix.empty()) return {"part", "bench --mix-part NAME tells that for each part of the mixture"};

  // They come in the order of the trouble that they take, so a later one must gain clearly more.
  Advice best = bottleneck == Bottleneck::read ? Advice{"storage", "faster storage"} : Advice{"cores", "more cores"};
  double best_gain = 1;
  for (const AlternativeReport& alternative : split.alternatives) {
    const double gain = gain_of(alternative, plan, split, metrics);
    if (gain <= best_gain * cost::kGainWorthAdvising || !fits_this_machine(alternative)) continue;
    best = {std::string{name(alternative.change)}, alternative_in_words(alternative, gain, split), alternative.flags};
    best_gain = gain;
    if (best.change == "shuffle") break;  // It costs neither memory nor disk.
  }
  if (best.change == "cores" && bottleneck == Bottleneck::decode && plan.memory.decoders < plan.threads) {
    const std::string flags = "--memory " + format_setting(saturating_mul(plan.memory.budget_bytes, 2));
    return {"memory", flags + ", so that more threads can decode at once", flags};
  }
  return best;
}

}  // namespace gridstream::cli
