#include "loader/statistics/passes/pass_cost.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "loader/sampling/planner/cost_model.hpp"
#include "loader/statistics/passes/reading/pass_values.hpp"
#include "loader/statistics/passes/reuse/saved_parts.hpp"

namespace gridstream {
namespace {

/// How many maps of a stored variable go into one channel of a `given` one at one step.
Index count_terms(const PassInput& input, Index given, Index variable) {
  if (steps_are_alike(input, {given, given + 1})) return 0;
  const bool subtracts = has_difference(input, input.series().variables[given].channels);
  const Index frames = 1 + (subtracts ? std::ssize(difference_lags(input.field())) : 0);
  return frames * input.field().sums[variable].value_or(Sum{}).steps;
}

/// Adds the cost of some steps of a variable, taking all its files to be like the first.
void add_stored_steps(PassCost& cost, const PassInput& input, Index given, Index variable_number, Index steps) {
  const Extent& extent = input.extent;
  const Variable& variable = input.series().variables[variable_number];
  const Segment& segment = *variable.locate(extent.steps.begin).segment;
  const Layout& layout = *segment.source.layout;
  std::set<Position> channel_chunks;
  for (Position chunk : segment.placement->channels) {
    for (int axis = 0; axis < layout.rank(); ++axis) chunk[axis] /= layout.chunk[axis];
    channel_chunks.insert(chunk);
  }
  const Index terms = count_terms(input, given, variable_number);
  // Steps that lie far apart have a chunk each, and so may the steps that they sum or subtract.
  const Index spanned_steps = mul_add_div(steps, extent.steps.size(), 0, input.steps_read());
  const Index chunks_in_time =
      std::min(steps * terms, variable.is_static ? 1 : ceil_div(spanned_steps, layout.chunk_steps()));
  // The slices of one array have a share each of its chunks.
  const auto is_in_array = [&](Index other) {
    return input.series().variables[other].description->shared_layout == variable.description->shared_layout;
  };
  const Index sharers =
      variable.description->shared_layout
          ? std::max<Index>(std::count_if(input.variables.begin(), input.variables.end(), is_in_array), 1)
          : 1;
  const Index decoded_bytes = product({chunks_in_time, std::ssize(channel_chunks), layout.chunk_bytes() / sharers,
                                       chunks_touched(segment, {extent.cells.y, extent.rows}, true),
                                       chunks_touched(segment, {extent.cells.x, extent.columns}, false)});
  const Index used_bytes =
      product({steps, terms, variable.channels.size(), extent.rows, extent.columns, Index{sizeof(float)}});
  cost.decoded_bytes = saturating_add(cost.decoded_bytes, decoded_bytes);
  cost.core_seconds +=
      static_cast<double>(decoded_bytes) * cost::of_decoding(layout) + static_cast<double>(used_bytes) * cost::kSumming;
}

void add_steps(PassCost& cost, const PassInput& input, Index variable, Index steps) {
  for (const Index stored : input.field().variables_behind(variable))
    add_stored_steps(cost, input, variable, stored, steps);
}

}  // namespace

PassCost cost_of_reading(const PassInput& input) {
  PassCost cost{.task = input.task};
  for (const Index variable : input.variables) add_steps(cost, input, variable, input.steps_read());
  return cost;
}

PassCost cost_of_missing_parts(const PassInput& input, const StatisticsStore& store, const Reporter& reporter) {
  const std::filesystem::path& folder = store.folder();
  std::vector<Index> missing_steps(input.series().variables.size());
  const auto add_missing = [&](Range variables, Index steps) {
    for (Index variable = variables.begin; variable < variables.end; ++variable) missing_steps[variable] += steps;
  };
  Stretches stretches{input};
  stretches.skip([&](const Stretches::Group& group) {
    std::error_code ignored;
    const bool is_untouched = folder.empty() || !is_directory(folder / group.folder, ignored);
    if (is_untouched) add_missing(group.variables, input.steps_read());
    return is_untouched;
  });
  while (const auto stretch = stretches.next()) {
    reporter.poll();
    const SavedParts saved{input, store, *stretch};
    for (const PassPart& part : stretch->parts) {
      if (!saved.find(part)) add_missing(part.variables, part.steps_read);
    }
  }
  PassCost cost{.task = input.task, .can_be_sampled = !input.score_square};
  for (const Index variable : input.variables) add_steps(cost, input, variable, missing_steps[variable]);
  return cost;
}

std::string format_seconds(double seconds) {
  constexpr double kMinutes = 60;
  constexpr double kHours = 60 * kMinutes;
  constexpr double kDays = 24 * kHours;
  if (seconds < 2 * kMinutes) return fmt::format("{:.0f} s", std::max(seconds, 1.0));
  if (seconds < 2 * kHours) return fmt::format("{:.0f} min", seconds / kMinutes);
  if (seconds < 2 * kDays) return fmt::format("{:.1f} h", seconds / kHours);
  return fmt::format("{:.1f} days", seconds / kDays);
}

void announce(const PassCost& cost, Index threads, Reporter& reporter) {
  const double seconds = cost.core_seconds / static_cast<double>(threads);
  if (seconds < kLongPassSeconds) return;
  const std::string_view instead =
      cost.can_be_sampled ? "take them from fewer steps with statistics.steps, give normalise its numbers or files"
                          : "shorten the split";
  reporter.note(fmt::format(
      "the {} will decode {}, in about {} on {}. What is finished is kept, so a stopped run goes on. To wait less: {}, "
      "or start more processes with the same statistics.folder, which share the work",
      cost.task, format_bytes(cost.decoded_bytes), format_seconds(seconds), count_of(threads, "thread"), instead));
}

}  // namespace gridstream
