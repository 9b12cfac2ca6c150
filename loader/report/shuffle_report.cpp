#include "loader/report/shuffle_report.hpp"

#include <array>

#include "config/values.hpp"
#include "loader/report/downloads.hpp"
#include "loader/sampling/planner/split_shuffle.hpp"
#include "loader/sampling/planner/spread.hpp"

namespace gridstream {
namespace {

ShuffleReport describe_order(const ShufflePlan& plan, double spread) {
  const HeldAs in_memory = plan.holding == Holding::cutouts ? HeldAs::cutouts : HeldAs::pieces;
  return {.plan = format_shuffle(plan.shuffle),
          .spread = spread,
          .held_as = plan.holding == Holding::disk ? HeldAs::disk : in_memory,
          .decoded_bytes_per_sample = plan.decoded_bytes};
}

AlternativeReport describe_alternative(const Alternative& other) {
  using Change = AlternativeReport::Change;
  constexpr std::array kChanges{Change::shuffle, Change::memory, Change::disk, Change::convert};
  return {.change = kChanges.at(static_cast<std::size_t>(other.change)),
          .size_bytes = other.size_bytes,
          .flags = other.flags,
          .gain = other.gain,
          .shuffle = describe_order(other.plan, other.spread)};
}

}  // namespace

std::string_view name(HeldAs held_as) {
  constexpr std::array<std::string_view, 3> kNames{"pieces", "cutouts", "disk"};
  return kNames.at(static_cast<std::size_t>(held_as));
}

std::string_view name(AlternativeReport::Change change) {
  constexpr std::array<std::string_view, 4> kNames{"shuffle", "memory", "disk", "convert"};
  return kNames.at(static_cast<std::size_t>(change));
}

void describe_shuffle(SplitReport& report, const Plan& plan, const SplitPlan& split, Index world, Reporter& reporter) {
  const ShufflePlan shuffle = world == 1 ? split.shuffle : shuffle_for(plan, split, split.spec->shuffle, world);
  if (shuffle.shuffle != split.shuffle.shuffle) note_shortfalls(plan, split, shuffle, reporter);
  const SplitSamples samples = samples_of(split);
  const Shuffle full{Shuffle::Method::full};
  report.spread_of_full = spread_of(full, samples, shuffle.ranks, kManyRuns);
  const double spread =
      shuffle.shuffle == full ? report.spread_of_full : spread_of(shuffle.shuffle, samples, shuffle.ranks, kManyRuns);
  report.shuffle = describe_order(shuffle, spread);
  report.used_bytes_per_sample = shuffle.needed_bytes;
  report.fits_in_memory = shuffle.all_fits;
  report.fits_on_disk = shuffle.fits_on_disk;
  report.bytes_on_disk = static_cast<Index>(PlanCosts{samples, {}}.bytes_on_disk());
  report.downloads_per_epoch = describe_downloads(split, shuffle, reporter);
  for (const Alternative& other : alternatives(plan, split, shuffle))
    report.alternatives.push_back(describe_alternative(other));
}

}  // namespace gridstream
