#include "loader/sampling/planner/plan_costs.hpp"

#include <algorithm>

#include "loader/hold/disk/pool_file.hpp"
#include "loader/sampling/planner/cost_model.hpp"
#include "storage/http/client.hpp"

namespace gridstream {
namespace {

using Method = Shuffle::Method;

/// Of the pool. The rest goes to buffers of the wrong size, and to pieces that are on their way in.
constexpr double kUsablePool = 0.97;
/// Of the disk. The rest holds the files of blocks that have just ended.
constexpr double kUsableDisk = 0.92;

/// Each upcoming sample is picked before the first batch is made. That is slower with weights.
constexpr Index kMostCutouts = 32 * kKiB;
constexpr Index kMostWeightedCutouts = 2 * kKiB;

Index to_bytes(double bytes) { return static_cast<Index>(std::min(bytes, static_cast<double>(kHuge))); }

/// The share of reads that find nothing, where `in_use` bytes are drawn from at random and `room` are held.
double miss_rate(double in_use, double room) { return in_use > room ? 1 - room / in_use : 0; }

/// For each sample.
double seconds_with_requests(const ShufflePlan& plan) {
  const double at_once = plan.holding == Holding::cutouts ? cost::kCutoutRequestsAtOnce : cost::kPieceRequestsAtOnce;
  return plan.seconds + plan.reading.requests * cost::kRequest / at_once;
}

/// False if only the `other` has room for its blocks.
bool fits_as_well(const ShufflePlan& plan, const ShufflePlan& other) {
  return plan.working_bytes <= plan.room_bytes || other.working_bytes > other.room_bytes;
}

/// Staggered blocks are half used up on average. One more is on its way in, and a batch on its way out.
Index cutouts_in_use(Index block_samples, Index lanes, Index batch) {
  return saturating_mul(block_samples, lanes + 2) / 2 + batch;
}

}  // namespace

PlanCosts::PlanCosts(const SplitSamples& split, const ShuffleRoom& room)
    : split_(split),
      room_(room),
      reads_{ReadCosts{split, Holding::pieces}, ReadCosts{split, Holding::cutouts}, ReadCosts{split, Holding::disk}},
      lone_sample_{reads_[0].of_lone_sample(), reads_[1].of_lone_sample(), reads_[2].of_lone_sample()},
      everything_(reads(Holding::pieces).of_block(split.sampler.lattice())),
      bytes_on_disk_(reads(Holding::disk).of_block(split.sampler.lattice()).held_bytes +
                     reads(Holding::disk).static_bytes()),
      needed_bytes_(reads(Holding::pieces).needed_bytes()) {
  const CutoutShape shape = cutout_shape(split.footprints, split.anchors);
  cutout_bytes_ = shape.cost_bytes() + shape.bookkeeping_bytes();
  if (shape.size_bytes() == 0) return;
  most_cutouts_ = std::min(to_bytes(room_bytes(Holding::cutouts)) / cutout_bytes_,
                           split.is_weighted ? kMostWeightedCutouts : kMostCutouts);
  if (room.as_if_large) most_cutouts_ = std::min(most_cutouts_, split.sampler.samples() / 2);
}

double PlanCosts::room_bytes(Holding holding) const {
  const double pool = kUsablePool * static_cast<double>(room_.pool_bytes);
  const double static_bytes = reads(holding).static_bytes();
  switch (holding) {
    case Holding::cutouts:
      return std::max(pool - static_cast<double>(room_.least_pool_bytes) - std::min(static_bytes, pool / 2), 0.0);
    case Holding::disk:
      return std::max(kUsableDisk * static_cast<double>(room_.disk_bytes) - static_bytes, 0.0) /
             static_cast<double>(room_.ranks_on_disk);
    default: return room_.as_if_large ? std::min(pool, everything_.held_bytes / 2) : pool;
  }
}

Index PlanCosts::share() const { return std::max<Index>(split_.sampler.samples() / room_.ranks.count, 1); }

bool PlanCosts::all_fits() const { return everything_.held_bytes <= room_bytes(Holding::pieces); }

Index PlanCosts::most_lanes(Index block_samples) const {
  return std::max<Index>(2 * (most_cutouts_ - room_.ranks.batch) / block_samples - 2, 0);
}

ShufflePlan PlanCosts::start(const Shuffle& shuffle, Holding holding) const {
  return {.shuffle = shuffle,
          .ranks = room_.ranks,
          .holding = holding,
          .room_bytes = holding == Holding::pieces ? room_.pool_bytes : to_bytes(room_bytes(holding)),
          .all_fits = all_fits(),
          .fits_on_disk = holding == Holding::disk && fits_on_disk(),
          .needed_bytes = needed_bytes_,
          .most_cutouts = holding == Holding::cutouts ? most_cutouts_ : 0};
}

ShufflePlan PlanCosts::finish(ShufflePlan plan, DecodeCost decoding) const {
  const bool decodes_once = plan.holding == Holding::disk ? plan.fits_on_disk : plan.all_fits;
  const DecodeCost at_worst = lone_sample_[static_cast<int>(plan.holding)];
  if (decodes_once) decoding = {};
  if (decoding.bytes > at_worst.bytes) decoding = at_worst;
  plan.reading = decodes_once ? everything_.each_sample : decoding;
  plan.decoded_bytes = decoding.bytes;
  plan.seconds = decoding.seconds + cost::kConverting * needed_bytes_;
  if (plan.holding == Holding::cutouts) plan.seconds += cost::kCutting * needed_bytes_;
  if (plan.holding == Holding::disk) {
    const bool is_flat = split_.footprints[0].extent().series->grid->is_flat;
    const Index columns = split_.sampler.x().patch;
    const double tile_bytes =
        (is_flat ? row_tile_waste(columns) : tile_waste(split_.sampler.y().patch, columns)) * needed_bytes_;
    plan.seconds += cost::kWritingTiles * decoding.bytes + cost::kReadingTiles * tile_bytes;
  }
  return plan;
}

ShufflePlan PlanCosts::plan_full() const {
  const Shuffle full{Method::full};
  const double disk_misses = miss_rate(bytes_on_disk_, static_cast<double>(room_.disk_bytes));
  const double pool_misses = miss_rate(everything_.held_bytes, room_bytes(Holding::pieces));
  ShufflePlan in_pool = finish(start(full, Holding::pieces), lone_sample_[0] * pool_misses);
  in_pool.working_bytes = in_pool.all_fits ? to_bytes(everything_.held_bytes) : 0;
  in_pool.little_reuse = pool_misses > 0.5;

  ShufflePlan best = in_pool;
  if (reads(Holding::cutouts).decodes_parts() && most_cutouts_ > 0) {
    ShufflePlan in_parts = finish(start(full, Holding::cutouts), lone_sample_[1]);
    in_parts.reach = 1;
    if (in_parts.seconds < best.seconds) best = in_parts;
  }
  if (room_.disk_bytes == 0) return best;
  const ShufflePlan on_disk = finish(start(full, Holding::disk), lone_sample_[2] * disk_misses);
  return on_disk.fits_on_disk || on_disk.seconds < best.seconds ? on_disk : best;
}

ShufflePlan PlanCosts::with_fetching(ShufflePlan chosen) const {
  // Those of them that are fetched ahead are wasted if the program stops.
  constexpr Index kMostLoneCutouts = kKiB;
  if (everything_.each_sample.requests == 0 || most_cutouts_ == 0) return chosen;
  const bool is_full = chosen.shuffle.method == Method::full;
  // Few requests for pieces overlap, so pieces pay only if the pool has most of them.
  constexpr double kTolerableMisses = 0.25;
  const bool misses_often = chosen.decoded_bytes > kTolerableMisses * lone_sample_[0].bytes;
  if (is_full && chosen.holding == Holding::pieces && misses_often) {
    chosen = finish(start(chosen.shuffle, Holding::cutouts), lone_sample_[1]);
    chosen.reach = 1;
    chosen.little_reuse = true;
  }
  const Method method = chosen.shuffle.method;
  if (chosen.holding == Holding::pieces && !chosen.all_fits && (method == Method::block || is_staggered(method))) {
    const Triple block = split_.sampler.order_plan(chosen.shuffle).block;
    const ShufflePlan fetched = plan(chosen.shuffle, Holding::cutouts, reads(Holding::cutouts).of_block(block));
    if (fits_as_well(fetched, chosen) && seconds_with_requests(fetched) < seconds_with_requests(chosen))
      chosen = fetched;
  }
  if (chosen.holding != Holding::cutouts) return chosen;
  const Index room = chosen.room_bytes;
  chosen.fetch_bytes =
      std::min(std::clamp(room - chosen.working_bytes, room / kLeastFetchShare, room / kMostFetchShare),
               http::kMostBytesInFlight);
  chosen.most_cutouts = std::clamp<Index>((room - chosen.fetch_bytes) / cutout_bytes_, 1, chosen.most_cutouts);
  if (is_full) chosen.most_cutouts = std::min(chosen.most_cutouts, std::max(kMostLoneCutouts, 8 * room_.ranks.batch));
  return chosen;
}

/// The pool holds whole maps for as long as a chunk lasts.
ShufflePlan PlanCosts::plan_in_time_order() const {
  const Shuffle none{Method::none};
  if (room_.disk_bytes > 0 && fits_on_disk()) return finish(start(none, Holding::disk), {});
  Index chunk_steps = 1;
  for (const Footprint& footprint : split_.footprints) {
    for (const Variable& variable : footprint.extent().series->variables) {
      const Layout& layout = variable.description->layout;
      if (!PieceShape{layout}.decodes_alone) chunk_steps = std::max(chunk_steps, layout.chunk_steps());
    }
  }
  Triple block = split_.sampler.lattice();
  block[0] = std::min(ceil_div(chunk_steps, split_.sampler.anchors_per_point()), block[0]);
  const double held = reads(Holding::pieces).of_block(block).held_bytes;
  ShufflePlan plan = start(none, Holding::pieces);
  plan.working_bytes = to_bytes(held);
  return finish(plan, everything_.each_sample + lone_sample_[0] * miss_rate(held, room_bytes(Holding::pieces)));
}

ShufflePlan PlanCosts::plan(const Shuffle& shuffle, Holding holding, const BlockCost& block) const {
  ShufflePlan plan = start(shuffle, holding);
  const Index block_samples = saturating_mul(product(block.block), split_.sampler.anchors_per_point());
  // A rank's run of samples may begin and end inside a block.
  const Index blocks_of_rank = ceil_div(share(), block_samples) + (room_.ranks.count > 1 ? 1 : 0);
  Index mix = shuffle.mix;
  if (shuffle.method == Method::local) mix = blocks_of_rank;
  if (is_staggered(shuffle.method)) mix = std::min(mix, blocks_of_rank);
  const Index mixed_samples = saturating_mul(block_samples, mix);

  const double everything = holding == Holding::disk ? bytes_on_disk_ : everything_.held_bytes;
  double working = std::min(block.held_bytes * static_cast<double>(mix), everything);
  // The samples of the blocks that are decoded twice: those that two ranks share, and those in use at both ends of an
  // epoch.
  Index shared_samples = room_.ranks.count > 1 ? mixed_samples : 0;
  if (shuffle.method == Method::stagger) shared_samples = 2 * mixed_samples;
  if (shuffle.method == Method::deal) shared_samples = mixed_samples + (room_.ranks.count > 1 ? block_samples : 0);
  if (holding == Holding::cutouts) {
    // A group of blocks comes in all at once.
    const Index at_most = shuffle.method == Method::block ? mixed_samples + room_.ranks.batch
                                                          : cutouts_in_use(block_samples, mix, room_.ranks.batch);
    const Index in_use = std::min(at_most, share() + block_samples);
    working = static_cast<double>(in_use) * static_cast<double>(cutout_bytes_);
    plan.working_bytes = to_bytes(working);
    // A dealt block may begin and end within a line of its table, and a column may be one line longer than another.
    const Index block_lifetime =
        mixed_samples + (shuffle.method == Method::deal ? 3 : 1) * mix * split_.sampler.anchors_per_point();
    // Where the blocks do not fit, any samples within a shorter reach do.
    plan.reach = in_use <= most_cutouts_ ? std::max(block_lifetime, most_cutouts_ / 2) : most_cutouts_;
    if (share() <= std::min(plan.reach, most_cutouts_)) shared_samples = room_.ranks.count > 1 ? block_samples : 0;
    const double decodings = std::max(ratio(std::min(mixed_samples, share()), std::max<Index>(plan.reach, 1)), 1.0);
    return finish(plan, block.each_sample * (decodings * (1 + ratio(shared_samples, share()))));
  }
  plan.working_bytes = to_bytes(working);
  const double misses = miss_rate(working, room_bytes(holding));
  if (shuffle.method == Method::local) {
    if (holding == Holding::disk && misses == 0) plan.fits_on_disk = true;
    return finish(plan, lone_sample_[static_cast<int>(holding)] * misses);
  }
  return finish(plan, block.each_sample * (1 + ratio(shared_samples, share())) +
                          lone_sample_[static_cast<int>(holding)] * misses);
}

ShufflePlan PlanCosts::plan(const Shuffle& shuffle) const {
  if (shuffle.method == Method::full) return plan_full();
  if (shuffle.method == Method::none) return plan_in_time_order();
  const Triple block = split_.sampler.order_plan(shuffle).block;
  const auto held_as = [&](Holding holding) { return plan(shuffle, holding, reads(holding).of_block(block)); };
  ShufflePlan best = held_as(Holding::pieces);
  if (is_staggered(shuffle.method) && most_cutouts_ > 0 && !best.all_fits) {
    const ShufflePlan as_cutouts = held_as(Holding::cutouts);
    if (fits_as_well(as_cutouts, best)) best = as_cutouts;
  }
  if (room_.disk_bytes == 0) return best;
  const ShufflePlan on_disk = held_as(Holding::disk);
  return on_disk.fits_on_disk || on_disk.seconds < best.seconds ? on_disk : best;
}

}  // namespace gridstream
