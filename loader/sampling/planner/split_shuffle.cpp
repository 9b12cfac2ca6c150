#include "loader/sampling/planner/split_shuffle.hpp"

#include <fmt/format.h>

#include "config/values.hpp"
#include "core/text.hpp"
#include "core/threads/launch.hpp"
#include "loader/hold/disk/pool_file.hpp"
#include "loader/hold/engine.hpp"
#include "loader/sampling/planner/cost_model.hpp"
#include "loader/sampling/planner/spread.hpp"

namespace gridstream {
namespace {

/// A plan that decodes more than this for each byte used is slow enough for a note, if something gains as much.
constexpr double kWasteWorthNoting = 3;
constexpr Index kLargestAdvisedBudget = 1024 * kGiB;
constexpr Index kLargestAdvisedDisk = 100 * kGiB;

/// It must be the same on every rank. The world over the ranks on a rank's own node is not, where nodes are filled
/// unevenly. So where the launcher does not say, plans assume the least room: one disk for all ranks.
Index count_nodes(const Disk& disk) { return disk.nodes.value_or(std::max<Index>(read_launch(environment).nodes, 1)); }

void note_unknown_nodes(const Disk& disk, Index world, Reporter& reporter) {
  if (disk.size_bytes == 0 || disk.nodes) return;
  const Launch launch = read_launch(environment);
  if (!launch.may_bind || launch.nodes > 0 || world <= launch.local_world) return;
  reporter.note(fmt::format(
      "the launcher does not say how many nodes there are, so shuffles are planned as if all {} ranks shared one disk "
      "pool; set disk.nodes",
      world));
}

/// One pass over tiles would only push out what the random splits need, unless there is room for all.
bool may_use_disk(const Plan& plan, const SplitPlan& split) {
  if (!split.sampler.is_tiled()) return true;
  double bytes = 0;
  for (const SplitPlan& each : plan.splits) bytes += PlanCosts{samples_of(each), {}}.bytes_on_disk();
  return bytes <= static_cast<double>(plan.opened->job().disk.size_bytes);
}

class AlternativeFinder {
 public:
  AlternativeFinder(const Plan& plan, const SplitPlan& split, const ShufflePlan& present)
      : plan_(plan),
        split_(split),
        samples_(samples_of(split)),
        room_(room_for(plan, split, present.ranks.count)),
        present_(present) {
    room_.as_if_large = true;
  }

  std::vector<Alternative> find() {
    const PlanCosts costs{samples_, room_};
    if (present_.all_fits || present_.fits_on_disk) return {};
    if (split_.spec->shuffle.method != Shuffle::Method::automatic)
      add(Alternative::Change::shuffle, 0, plan_shuffle({}, costs), "--shuffle auto");
    if (is_full_shuffle_cheap(costs)) return std::move(found_);
    add_memory();
    add_disk(costs);
    add_cache();
    return std::move(found_);
  }

 private:
  void add(Alternative::Change change, Index size_bytes, const ShufflePlan& plan, std::string flags) {
    const double gain = present_.seconds / plan.seconds;
    if (gain < cost::kGainWorthAdvising) return;
    const double spread = spread_of(plan.shuffle, samples_, plan.ranks, kManyRuns);
    found_.push_back({change, size_bytes, plan, spread, gain, std::move(flags)});
  }

  /// The least doubling of the budget that gains enough and cures the waste; else the last that gains.
  void add_memory() {
    constexpr Index kMostIdleDoublings = 2;
    MemoryNeeds needs = plan_.needs;
    ShufflePlan best = present_;
    Index best_budget = 0;
    for (Index idle = 0; idle <= kMostIdleDoublings && needs.budget_bytes <= kLargestAdvisedBudget / 2;) {
      needs.budget_bytes *= 2;
      ShuffleRoom room = room_;
      room.pool_bytes = plan_memory(needs).pool_bytes;
      const ShufflePlan plan = plan_shuffle(split_.spec->shuffle, {samples_, room});
      if (plan.seconds * cost::kGainWorthAdvising > best.seconds) {
        ++idle;
        continue;
      }
      idle = 0;
      best = plan;
      best_budget = needs.budget_bytes;
      if (plan.waste() <= kWasteWorthNoting) break;
    }
    add(Alternative::Change::memory, best_budget, best, "--memory " + format_setting(best_budget));
  }

  void add_disk(const PlanCosts& costs) {
    const auto whole = static_cast<Index>(std::min<double>(costs.bytes_on_disk(), kLargestAdvisedDisk));
    const Index unit = whole < kGiB ? kMiB : kGiB;
    ShuffleRoom room = room_;
    room.disk_bytes = std::min(round_up(whole + whole / 16, unit), kLargestAdvisedDisk);
    if (room.disk_bytes <= room_.disk_bytes) return;
    const ShufflePlan plan = plan_shuffle(split_.spec->shuffle, {samples_, room});
    if (plan.holding == Holding::disk)
      add(Alternative::Change::disk, room.disk_bytes, plan, "--disk " + format_setting(room.disk_bytes));
  }

  void add_cache() {
    const Index rows = split_.sampler.y().patch;
    const Index columns = split_.sampler.x().patch;
    const Index tile = std::min(rows, columns) > kTileSide ? kTileSide : kTileSide / 2;
    const bool is_flat = split_.view.is_flat;
    ShufflePlan plan{
        .shuffle = {split_.sampler.is_tiled() ? Shuffle::Method::none : Shuffle::Method::full},
        .ranks = present_.ranks,
        .decoded_bytes = (is_flat ? row_tile_waste(columns) : tile_waste(rows, columns, tile)) * present_.needed_bytes,
        .needed_bytes = present_.needed_bytes};
    plan.seconds = cost::kQuickCodec * plan.decoded_bytes + cost::kConverting * plan.needed_bytes;
    add(Alternative::Change::convert, 0, plan,
        is_flat ? fmt::format("--tile 1x{}", tile_width(1)) : fmt::format("--tile {}", tile));
  }

  const Plan& plan_;
  const SplitPlan& split_;
  SplitSamples samples_;
  ShuffleRoom room_;
  const ShufflePlan& present_;
  std::vector<Alternative> found_;
};

std::string change_in_job(const Alternative& alternative) {
  using Change = Alternative::Change;
  if (alternative.change == Change::shuffle) return "shuffle = \"auto\"";
  if (alternative.change == Change::convert) return "a cache from gridstream convert";
  return fmt::format("{} = \"{}\"", alternative.change == Change::memory ? "memory.host" : "disk.size",
                     format_setting(alternative.size_bytes));
}

void note_waste(const Plan& plan, const SplitPlan& split, const ShufflePlan& present, Reporter& reporter) {
  const std::vector<Alternative> found = alternatives(plan, split, present);
  const auto gains_much = [](const Alternative& one) { return one.gain >= kWasteWorthNoting; };
  if (std::none_of(found.begin(), found.end(), gains_much)) return;
  std::vector<std::string> ways;
  ways.reserve(found.size());
  for (const Alternative& one : found) {
    ways.push_back(fmt::format("{} (about {:.2g} times as fast, at a spread of {:.3g})", change_in_job(one), one.gain,
                               one.spread));
  }
  reporter.note(
      fmt::format("split '{}' decodes about {:.0f} bytes for each one that it uses, at a spread of {:.3g}; try {}",
                  split.spec->name, present.waste(),
                  spread_of(present.shuffle, samples_of(split), present.ranks, kManyRuns), join(ways, ", or ")));
}

void note_requests(const Plan& plan, const SplitPlan& split, const ShufflePlan& present, Reporter& reporter) {
  constexpr double kManyRequests = 2;  // For each sample.
  constexpr double kSavingWorthNoting = 3;
  const bool is_kept = present.all_fits || present.holding == Holding::disk;
  if (is_kept || split.sampler.is_tiled() || present.reading.requests < kManyRequests) return;
  const SplitSamples samples = samples_of(split);
  // Fetching ahead needs room for stored bytes, and for the samples that it cuts early. A plan that filled the pool
  // would make fewer requests still, but one after another.
  ShuffleRoom room = room_for(plan, split, present.ranks.count);
  room.pool_bytes -= room.pool_bytes / kMostFetchShare;
  room.pool_bytes = std::max(room.pool_bytes - room.pool_bytes / kLeadShare, room.least_pool_bytes);
  const auto frugal = plan_with_fewest_requests({samples, room});
  if (!frugal || frugal->reading.requests * kSavingWorthNoting > present.reading.requests) return;
  reporter.note(
      fmt::format("split '{}' makes about {:.2g} requests for each sample, at a spread of {:.3g}; shuffle = \"{}\" "
                  "would make {:.2g}, at a spread of {:.3g}",
                  split.spec->name, present.reading.requests,
                  spread_of(present.shuffle, samples, present.ranks, kManyRuns), format_shuffle(frugal->shuffle),
                  frugal->reading.requests, spread_of(frugal->shuffle, samples, frugal->ranks, kManyRuns)));
}

}  // namespace

SplitSamples samples_of(const SplitPlan& split) {
  return {.footprints = split.footprints,
          .anchors = split.anchors,
          .sampler = split.sampler,
          .is_weighted = (split.spec->min_valid > 0 && !split.sampler.x().lists_sites) || split.spec->importance};
}

ShuffleRoom room_for(const Plan& plan, const SplitPlan& split, Index world) {
  const Disk& disk = plan.opened->job().disk;
  return {.pool_bytes = plan.memory.pool_bytes,
          .least_pool_bytes = plan.memory.sizes.least_bytes,
          .disk_bytes = disk.size_bytes > 0 && may_use_disk(plan, split) ? disk.size_bytes : 0,
          .ranks_on_disk = ceil_div(world, count_nodes(disk)),
          .ranks = {world, plan.batch}};
}

ShufflePlan shuffle_for(const Plan& plan, const SplitPlan& split, const Shuffle& wanted, Index world) {
  const PlanCosts costs{samples_of(split), room_for(plan, split, world)};
  return costs.with_fetching(plan_shuffle(wanted, costs));
}

std::vector<Alternative> alternatives(const Plan& plan, const SplitPlan& split, const ShufflePlan& present) {
  return AlternativeFinder{plan, split, present}.find();
}

void note_shortfalls(const Plan& plan, const SplitPlan& split, const ShufflePlan& present, Reporter& reporter) {
  note_unknown_nodes(plan.opened->job().disk, present.ranks.count, reporter);
  const std::string& name = split.spec->name;
  const Shuffle& wanted = split.spec->shuffle;
  if (wanted.method == Shuffle::Method::spread && present.shuffle.method == Shuffle::Method::full) {
    const double most = spread_of(present.shuffle, samples_of(split), present.ranks, kManyRuns);
    if (most < wanted.spread) {
      reporter.note(
          fmt::format("split '{}': no order reaches a spread of {}, so it is shuffled fully, which gives {:.3g}", name,
                      wanted.spread, most));
    }
  }
  if (present.holding == Holding::disk) {
    const DiskPool::Settings disk = disk_pool_for(plan.opened->job());
    const double whole = PlanCosts{samples_of(split), {}}.bytes_on_disk();
    const auto wanted_bytes = static_cast<Index>(std::min(whole, static_cast<double>(disk.size_bytes)));
    if (const std::string obstacle = disk_pool_obstacle(disk, wanted_bytes); !obstacle.empty()) reporter.note(obstacle);
  }
  note_requests(plan, split, present, reporter);
  if (present.working_bytes > present.room_bytes && !present.fits_on_disk) {
    const bool on_disk = present.holding == Holding::disk;
    reporter.note(
        fmt::format("split '{}': its shuffle needs {} of decoded chunks at a time, and the {} leaves {}, so "
                    "chunks will be decoded repeatedly; raise {}, or use shuffle = \"auto\"",
                    name, format_bytes(present.working_bytes), on_disk ? "disk pool" : "budget",
                    format_bytes(present.room_bytes), on_disk ? "disk.size" : "memory.host"));
  } else if (present.waste() > kWasteWorthNoting) {
    note_waste(plan, split, present, reporter);
  }
}

}  // namespace gridstream
