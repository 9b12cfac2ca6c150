#pragma once

#include <span>

#include "loader/sampling/planner/split_samples.hpp"

namespace gridstream {

/// The spread of an order is the effective number of different days among this many consecutive samples of a rank.
inline constexpr Index kSpreadSamples = 256;

/// How many runs of samples a spread is averaged over: to sort out plans, and to vouch for one.
inline constexpr Index kFewRuns = 12;
inline constexpr Index kManyRuns = 96;

/// exp(-sum of p ln p) over the shares p of the days. It sorts them.
double effective_days(std::span<Index> days);

/// From runs at fixed places of several epochs, so every rank gets the same number. Weights are left out.
double spread_of(const Shuffle& shuffle, const SplitSamples& split, Ranks ranks, Index runs);

/// The effective number of days in a block of this many points in time.
double days_in_block(const SplitSamples& split, Index points);

}  // namespace gridstream
