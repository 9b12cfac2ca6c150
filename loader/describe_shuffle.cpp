#include "loader/describe_shuffle.hpp"

#include <array>

#include "config/values.hpp"
#include "loader/describe_downloads.hpp"
#include "loader/sampling/planner/split_shuffle.hpp"
#include "loader/sampling/planner/spread.hpp"

namespace gridstream {

void describe_shuffle(Json& report, const Plan& plan, const SplitPlan& split, Index world, Reporter& reporter) {
  constexpr std::array kHoldings{"pieces", "cutouts", "disk"};
  constexpr std::array kChanges{"shuffle", "memory", "disk", "convert"};
  const ShufflePlan shuffle = world == 1 ? split.shuffle : shuffle_for(plan, split, split.spec->shuffle, world);
  if (shuffle.shuffle != split.shuffle.shuffle) note_shortfalls(plan, split, shuffle, reporter);
  const SplitSamples samples = samples_of(split);
  const Shuffle full{Shuffle::Method::full};
  const double spread_of_full = spread_of(full, samples, shuffle.ranks, kManyRuns);
  report["shuffle"] = format_shuffle(shuffle.shuffle);
  report["spread"] =
      shuffle.shuffle == full ? spread_of_full : spread_of(shuffle.shuffle, samples, shuffle.ranks, kManyRuns);
  report["spread_of_full"] = spread_of_full;
  report["held_as"] = kHoldings[static_cast<int>(shuffle.holding)];
  report["fits_in_memory"] = shuffle.all_fits;
  report["fits_on_disk"] = shuffle.fits_on_disk;
  report["bytes_on_disk"] = static_cast<Index>(PlanCosts{samples, {}}.bytes_on_disk());
  report["decoded_bytes_per_sample"] = shuffle.decoded_bytes;
  report["used_bytes_per_sample"] = shuffle.needed_bytes;
  report["downloads_per_epoch"] = describe_downloads(split, shuffle, reporter);
  report["alternatives"] = Json::array();
  for (const Alternative& other : alternatives(plan, split, shuffle)) {
    report["alternatives"].push_back({{"change", kChanges[static_cast<int>(other.change)]},
                                      {"flags", other.flags},
                                      {"size_bytes", other.size_bytes},
                                      {"gain", other.gain},
                                      {"shuffle", format_shuffle(other.plan.shuffle)},
                                      {"spread", other.spread},
                                      {"held_as", kHoldings[static_cast<int>(other.plan.holding)]},
                                      {"decoded_bytes_per_sample", other.plan.decoded_bytes}});
  }
}

}  // namespace gridstream
