#pragma once

#include <optional>

#include "loader/sampling/planner/plan_costs.hpp"

namespace gridstream {

/// The least spread that `automatic` accepts, unless a full shuffle has little more.
inline constexpr double kLeastSpread = 16;

/// Whether a shuffle is a wish, for the planner to meet, and not an order.
constexpr bool leaves_choice(const Shuffle& shuffle) {
  return shuffle.method == Shuffle::Method::automatic || shuffle.method == Shuffle::Method::spread;
}

/// Resolves `automatic` and `spread` to a plan that the chunk shapes and the room can feed; costs any other as it is.
///
/// It lists the shapes of block, each mixed as widely as the room allows, and takes the cheapest that reaches the
/// spread. Say that the room holds 390 cutouts of 6-hourly maps, with 72 samples for each anchor. Blocks of one anchor
/// and 72 samples decode least, but only 8 can be mixed, for a spread of about 11. Blocks of 36 samples decode
/// twice as much, and 18 of them reach 22. `automatic` takes those, unless some plan mixes better for a quarter more.
ShufflePlan plan_shuffle(const Shuffle& wanted, const PlanCosts& costs);

/// For remote sources: the dealt plan with the fewest requests that reaches the spread of `automatic`. No plan is
/// chosen by its requests, since a copy on disk must give the same order, so this is only advice.
std::optional<ShufflePlan> plan_with_fewest_requests(const PlanCosts& costs);

/// Whether samples waste so little of their chunks that no other plan is worth a poorer shuffle.
bool is_full_shuffle_cheap(const PlanCosts& costs);

}  // namespace gridstream
