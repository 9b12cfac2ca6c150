#pragma once

#include <string>
#include <vector>

#include "loader/sampling/plan.hpp"

namespace gridstream {

SplitSamples samples_of(const SplitPlan& split);

/// What each of `world` ranks has for a split.
ShuffleRoom room_for(const Plan& plan, const SplitPlan& split, Index world);

/// The plan for `wanted`, which is the split's own shuffle or that of a saved state.
ShufflePlan shuffle_for(const Plan& plan, const SplitPlan& split, const Shuffle& wanted, Index world);

/// A change to the job that would make a split faster.
struct Alternative {
  enum class Change { shuffle, memory, disk, convert };

  Change change;
  Index size_bytes = 0;  ///< Of the memory or the disk.
  ShufflePlan plan;
  double spread = 0;
  double gain = 1;  ///< How many times as fast, roughly.

  /// The flags that make the change; for `convert`, those of that command.
  std::string flags;
};

/// At most one of each kind. None counts on the split fitting in memory, so they hold for longer data too.
std::vector<Alternative> alternatives(const Plan& plan, const SplitPlan& split, const ShufflePlan& present);

/// Says where a plan falls short of what was asked, or is slow, and what would cure it.
void note_shortfalls(const Plan& plan, const SplitPlan& split, const ShufflePlan& present, Reporter& reporter);

}  // namespace gridstream
