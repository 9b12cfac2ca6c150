#include "loader/sampling/planner/shuffle_plan.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "loader/sampling/planner/spread.hpp"

namespace gridstream {
namespace {

/// Chunks no larger than a patch waste at most this factor under a full shuffle, which is then worth its price.
constexpr double kTolerableWaste = 4.25;
/// How much longer than the cheapest plan one that mixes better may take.
constexpr double kPriceOfMixing = 1.25;
/// Of a full shuffle's spread: enough, even where that is under kLeastSpread.
constexpr double kEnoughOfFull = 0.8;
/// What `automatic` tries for first with a disk pool.
constexpr double kLeastSpreadOnDisk = 32;
/// A spread is estimated from samples, so a plan must pass the mark by this factor.
constexpr double kSpreadMargin = 1.02;
constexpr Index kMostMixed = 1024;
/// The first batch decodes whole blocks. It may take this many times as long as under a full shuffle, or, if that is
/// more, this many seconds of one core.
constexpr double kFirstBatchFactor = 2.5;
constexpr double kFirstBatchSeconds = 2;

struct Candidate {
  ShufflePlan plan;
  /// The blocks that a run of samples meets, times the days in each. It errs high where blocks share days.
  double rough_spread = 0;
};

class ShufflePlanner {
 public:
  explicit ShufflePlanner(const PlanCosts& costs)
      : costs_(costs), sampler_(costs.split().sampler), full_(costs.plan({Shuffle::Method::full})) {}

  [[nodiscard]] ShufflePlan for_tiles() {
    ShufflePlan best = costs_.plan({Shuffle::Method::none});
    if (best.all_fits || best.working_bytes <= best.room_bytes || is_full_shuffle_cheap(costs_)) return best;
    for (const Candidate& candidate : groups_of_pieces()) {
      if (candidate.plan.seconds < best.seconds) best = candidate.plan;
    }
    return best;
  }

  [[nodiscard]] ShufflePlan automatic() {
    if (full_.all_fits || full_.fits_on_disk) return full_;
    const double enough = kEnoughOfFull * spread(full_, kManyRuns);
    if (const auto kept = blocks_kept_on_disk(std::min(kLeastSpread, enough))) return *kept;
    if (is_full_shuffle_cheap(costs_)) return full_;
    const std::vector<Candidate> found = candidates();
    if (costs_.room().disk_bytes > 0) {
      const ShufflePlan plan = best_mixed(found, std::min(kLeastSpreadOnDisk, enough));
      if (plan.holding == Holding::disk && plan.shuffle != full_.shuffle) return plan;
    }
    return best_mixed(found, std::min(kLeastSpread, enough));
  }

  [[nodiscard]] ShufflePlan cheapest(double least_spread) {
    if (full_.all_fits || full_.fits_on_disk) return full_;
    if (const auto kept = blocks_kept_on_disk(least_spread)) return *kept;
    return cheapest(candidates(), least_spread);
  }

  [[nodiscard]] std::optional<ShufflePlan> with_fewest_requests() {
    const double least_spread = std::min(kLeastSpread, kEnoughOfFull * spread(full_, kManyRuns));
    std::vector<Candidate> found = dealt_cutouts();
    std::erase_if(found, [&](const Candidate& one) { return one.rough_spread < least_spread; });
    std::stable_sort(found.begin(), found.end(), [](const Candidate& a, const Candidate& b) {
      return a.plan.reading.requests < b.plan.reading.requests;
    });
    for (const Candidate& next : found) {
      if (reaches(next.plan, least_spread)) return next.plan;
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] double spread(const ShufflePlan& plan, Index runs) const {
    return spread_of(plan.shuffle, costs_.split(), plan.ranks, runs);
  }

  [[nodiscard]] bool reaches(const ShufflePlan& plan, double least) const {
    if (least <= 1) return true;
    return spread(plan, kFewRuns) >= least && spread(plan, kManyRuns) >= least * kSpreadMargin;
  }

  [[nodiscard]] Index samples_in(const Triple& block) const {
    return saturating_mul(product(block), sampler_.anchors_per_point());
  }

  Candidate candidate(Shuffle::Method method, Holding holding, const BlockCost& shape, Index mix) {
    const Triple& block = shape.block;
    const Index block_samples = samples_in(block);
    const Index among = method == Shuffle::Method::block ? sampler_.samples() : costs_.share();
    const Shuffle shuffle{.method = method,
                          .block = {block[0] * sampler_.anchors_per_point(), sampler_.y().cells_in(block[1]),
                                    sampler_.x().cells_in(block[2])},
                          .mix = std::min({mix, kMostMixed, ceil_div(among, block_samples)})};
    const auto [days, is_new] = days_in_block_.try_emplace(block[0]);
    if (is_new) days->second = days_in_block(costs_.split(), block[0]);
    const double blocks_met = static_cast<double>(shuffle.mix) + ratio(kSpreadSamples, block_samples);
    return {costs_.plan(shuffle, holding, shape), blocks_met * days->second};
  }

  /// Whole pieces cost no copy, and serve all the samples that overlap in them. A group is replaced all at once, so
  /// the pool never holds a piece of a finished block in place of one that is still needed.
  std::vector<Candidate> groups_of_pieces() {
    const double room = costs_.room_bytes(Holding::pieces);
    std::vector<Candidate> found;
    for (const BlockCost& shape : costs_.reads(Holding::pieces).of_shapes(room, kHuge)) {
      const auto mix = static_cast<Index>(std::min<double>(room / shape.held_bytes, kMostMixed));
      found.push_back(candidate(Shuffle::Method::block, Holding::pieces, shape, mix));
    }
    return found;
  }

  std::vector<Candidate> dealt_cutouts() {
    const Index most_points = costs_.most_cutouts() / sampler_.anchors_per_point();
    if (most_points == 0) return {};
    const ReadCosts& reads = costs_.reads(Holding::cutouts);
    const Index batch = costs_.room().ranks.batch;
    const double patience =
        std::max(kFirstBatchFactor * static_cast<double>(batch) * reads.of_lone_sample().seconds, kFirstBatchSeconds);
    std::vector<Candidate> found;
    for (const BlockCost& shape : reads.of_shapes(static_cast<double>(kHuge), most_points)) {
      const Index block_samples = samples_in(shape.block);
      const double block_seconds = shape.each_sample.seconds * static_cast<double>(block_samples);
      Index lanes = costs_.most_lanes(block_samples);
      if (block_seconds * static_cast<double>(std::min(lanes, batch)) > patience)
        lanes = static_cast<Index>(patience / block_seconds);
      // The blocks in use at an epoch's start are decoded again at its end. If they are much of it, fewer may do.
      constexpr Index kSmallPartOfEpoch = 8;
      for (lanes = std::min(lanes, ceil_div(costs_.share(), block_samples)); lanes > 0; lanes = lanes * 3 / 4) {
        found.push_back(candidate(Shuffle::Method::deal, Holding::cutouts, shape, lanes));
        if (lanes * block_samples * kSmallPartOfEpoch <= costs_.share()) break;
      }
    }
    return found;
  }

  std::vector<Candidate> dealt_on_disk() {
    const double room = costs_.room_bytes(Holding::disk);
    if (room == 0) return {};
    std::vector<Candidate> found;
    for (const BlockCost& shape : costs_.reads(Holding::disk).of_shapes(room / 2, costs_.share())) {
      const auto lanes = static_cast<Index>(std::min<double>(room / shape.held_bytes - 1, kMostMixed));
      found.push_back(candidate(Shuffle::Method::deal, Holding::disk, shape, lanes));
    }
    return found;
  }

  /// Cheapest first, without those that a cheaper one of their kind mixes better than.
  std::vector<Candidate> candidates() {
    const auto is_better = [](const Candidate& a, const Candidate& b) {
      return std::pair{a.plan.seconds, -a.rough_spread} < std::pair{b.plan.seconds, -b.rough_spread};
    };
    std::vector<Candidate> all;
    std::array kinds{groups_of_pieces(), dealt_cutouts(), dealt_on_disk()};
    for (std::vector<Candidate>& kind : kinds) {
      std::stable_sort(kind.begin(), kind.end(), is_better);
      double best_so_far = 0;
      for (const Candidate& next : kind) {
        if (next.rough_spread <= best_so_far || next.plan.seconds >= full_.seconds) continue;
        best_so_far = next.rough_spread;
        all.push_back(next);
      }
    }
    std::stable_sort(all.begin(), all.end(), is_better);
    return all;
  }

  [[nodiscard]] ShufflePlan cheapest(const std::vector<Candidate>& found, double least_spread) const {
    for (const Candidate& next : found) {
      if (next.rough_spread >= least_spread && reaches(next.plan, least_spread)) return next.plan;
    }
    return full_;
  }

  [[nodiscard]] ShufflePlan best_mixed(const std::vector<Candidate>& found, double least_spread) const {
    const ShufflePlan first = cheapest(found, least_spread);
    const double most_seconds = first.seconds * kPriceOfMixing;
    if (full_.seconds <= most_seconds) return full_;
    ShufflePlan best = first;
    double best_spread = spread(first, kFewRuns);
    for (const Candidate& next : found) {
      if (next.plan.seconds < first.seconds || next.plan.seconds > most_seconds) continue;
      // A better mix must be worth at least as much as it costs.
      const double worthwhile = best_spread * next.plan.seconds / best.seconds;
      if (next.rough_spread <= worthwhile) continue;
      if (const double next_spread = spread(next.plan, kFewRuns); next_spread > worthwhile) {
        best = next.plan;
        best_spread = next_spread;
      }
    }
    return best.shuffle == first.shuffle || reaches(best, least_spread) ? best : first;
  }

  /// Where each node's disk holds its own ranks' share of the split, though not all of it: the shortest blocks that
  /// fit, since those mix best.
  [[nodiscard]] std::optional<ShufflePlan> blocks_kept_on_disk(double least_spread) const {
    const ShuffleRoom& room = costs_.room();
    // The anchors of a shared window are dealt anew in each epoch, so no rank can keep them.
    if (room.disk_bytes == 0 || room.ranks_on_disk >= room.ranks.count || sampler_.anchors_per_point() > 1)
      return std::nullopt;
    for (Index steps = 1; steps <= sampler_.lattice()[0] / room.ranks.count; steps *= 2) {
      const ShufflePlan plan = costs_.plan({Shuffle::Method::local, {steps, 1, 1}});
      if (plan.fits_on_disk) return reaches(plan, least_spread) ? std::optional{plan} : std::nullopt;
    }
    return std::nullopt;
  }

  const PlanCosts& costs_;
  const Sampler& sampler_;
  ShufflePlan full_;
  std::map<Index, double> days_in_block_;
};

}  // namespace

bool is_full_shuffle_cheap(const PlanCosts& costs) {
  const ReadCosts& reads = costs.reads(Holding::pieces);
  return reads.of_lone_sample().bytes <= kTolerableWaste * reads.needed_bytes();
}

std::optional<ShufflePlan> plan_with_fewest_requests(const PlanCosts& costs) {
  return ShufflePlanner{costs}.with_fewest_requests();
}

ShufflePlan plan_shuffle(const Shuffle& wanted, const PlanCosts& costs) {
  if (!leaves_choice(wanted)) return costs.plan(wanted);
  ShufflePlanner planner{costs};
  if (wanted.method == Shuffle::Method::spread) return planner.cheapest(wanted.spread);
  return costs.split().sampler.is_tiled() ? planner.for_tiles() : planner.automatic();
}

}  // namespace gridstream
