#pragma once

#include "loader/sampling/planner/read_costs.hpp"
#include "loader/sampling/planner/sample_cutout.hpp"

namespace gridstream {

/// Of the room for cutouts, as divisors. Stored bytes on their way from remote sources take a 16th to a quarter of it.
/// Of the cutouts that the rest holds, a quarter are for samples that are cut before their batches are asked for.
inline constexpr Index kLeastFetchShare = 16;
inline constexpr Index kMostFetchShare = 4;
inline constexpr Index kLeadShare = 4;

/// What one rank has for a split's shuffle.
struct ShuffleRoom {
  Index pool_bytes = 0;
  Index least_pool_bytes = 0;  ///< Of those, what must stay free for pieces.
  Index disk_bytes = 0;
  Index ranks_on_disk = 1;  ///< That share it.
  Ranks ranks;
  /// Plans as if the split were too long to fit in memory, so that advice from a trial holds for the real data.
  bool as_if_large = false;
};

/// A shuffle, how its cells are held, and what it is expected to cost.
struct ShufflePlan {
  Shuffle shuffle;  ///< Never `automatic` or `spread`.
  Ranks ranks;
  Holding holding = Holding::pieces;
  Index working_bytes = 0;    ///< What must be held for each chunk to be decoded once in a block.
  Index room_bytes = 0;       ///< What can be: in the pool, or in this rank's share of the disk.
  bool all_fits = false;      ///< The pool can hold the whole split.
  bool fits_on_disk = false;  ///< The disk pool holds all that its ranks read, in every epoch.
  bool little_reuse = false;  ///< Under a full shuffle, the pool would miss most of the time.

  // For each sample, in the long run.
  double decoded_bytes = 0;
  double needed_bytes = 0;
  double seconds = 0;  ///< Of one core, roughly.

  // For cutouts, in samples.
  Index most_cutouts = 0;
  Index reach = 0;  ///< How far ahead the samples of a block are looked for.

  DecodeCost reading;     ///< For each sample of the first epoch.
  Index fetch_bytes = 0;  ///< The room for stored bytes that are on their way to cutouts from remote sources.

  /// Bytes decoded for each one that is used.
  [[nodiscard]] double waste() const { return needed_bytes > 0 ? decoded_bytes / needed_bytes : 0; }
};

/// Says what any shuffle of one split costs in some room.
class PlanCosts {
 public:
  PlanCosts(const SplitSamples& split, const ShuffleRoom& room);

  [[nodiscard]] const SplitSamples& split() const { return split_; }
  [[nodiscard]] const ShuffleRoom& room() const { return room_; }
  [[nodiscard]] const ReadCosts& reads(Holding holding) const { return reads_[static_cast<int>(holding)]; }

  /// The bytes that one rank can plan to hold.
  [[nodiscard]] double room_bytes(Holding holding) const;
  [[nodiscard]] Index most_cutouts() const { return most_cutouts_; }
  /// The samples of an epoch that one rank takes.
  [[nodiscard]] Index share() const;

  /// What the whole split takes in the disk pool.
  [[nodiscard]] double bytes_on_disk() const { return bytes_on_disk_; }
  [[nodiscard]] bool fits_on_disk() const { return bytes_on_disk_ <= static_cast<double>(room_.disk_bytes); }
  [[nodiscard]] bool all_fits() const;

  /// Held in the way that suits it best.
  [[nodiscard]] ShufflePlan plan(const Shuffle& shuffle) const;

  /// For a shuffle in blocks that cost this much.
  [[nodiscard]] ShufflePlan plan(const Shuffle& shuffle, Holding holding, const BlockCost& block) const;

  /// The same order, but fetched ahead where its sources are remote.
  [[nodiscard]] ShufflePlan with_fetching(ShufflePlan chosen) const;

  /// How many blocks of `block_samples` can be staggered within most_cutouts(). It may be 0.
  [[nodiscard]] Index most_lanes(Index block_samples) const;

 private:
  [[nodiscard]] ShufflePlan start(const Shuffle& shuffle, Holding holding) const;
  [[nodiscard]] ShufflePlan finish(ShufflePlan plan, DecodeCost decoding) const;
  [[nodiscard]] ShufflePlan plan_full() const;
  [[nodiscard]] ShufflePlan plan_in_time_order() const;

  SplitSamples split_;
  ShuffleRoom room_;
  std::array<ReadCosts, 3> reads_;
  std::array<DecodeCost, 3> lone_sample_;
  BlockCost everything_;  ///< As pieces.
  double bytes_on_disk_;
  double needed_bytes_;
  Index cutout_bytes_ = 0;
  Index most_cutouts_ = 0;
};

}  // namespace gridstream
