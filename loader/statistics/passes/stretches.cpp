#include "loader/statistics/passes/stretches.hpp"

#include <algorithm>
#include <bit>

#include "loader/statistics/passes/reading/pass_values.hpp"

namespace gridstream {
namespace {

// Changing these loses the saved parts, and moves the last bits of the sums.

/// A part is about this large: little to read again, and much more than its record.
constexpr Index kPartBytes = 32 * kMiB;
constexpr Index kMostPartSteps = 64;

/// A stretch is a second or more of work, and few enough to be a file each.
constexpr Index kStretchBytes = 512 * kMiB;
constexpr Index kLeastStretchSteps = 16;
constexpr Index kMostStretchSteps = 256;

}  // namespace

Stretches::Stretches(const PassInput& input) : input_(input) {
  const auto add_group = [&](Range variables) {
    const Index channels = channels_of(input.series(), variables).size();
    groups_.push_back({.variables = variables,
                       .folder = std::filesystem::path{"parts"} / recipe_of(input, variables),
                       .step_bytes = product({channels, input.extent.rows, input.extent.columns, Index{sizeof(float)}}),
                       .next_step = first_step_from(input.extent.steps.begin)});
  };
  if (input.score_square) {
    add_group({0, input.field().given_variables()});
  } else {
    for (const Range variables : input.variables_by_array()) add_group(variables);
  }
}

Index Stretches::first_step_from(Index step) const {
  const Index end = input_.extent.steps.end;
  if (!input_.sample.empty()) {
    const auto found = std::lower_bound(input_.sample.begin(), input_.sample.end(), step);
    return found == input_.sample.end() ? end : *found;
  }
  while (step < end && !input_.extent.has(step)) ++step;
  return step;
}

/// At the end of a file, or after a whole number of its chunks.
Index Stretches::part_end(const Group& group, Index step) const {
  Index end = input_.extent.steps.end;
  Index chunk_steps = 0;
  Index index = 0;
  for (Index number = group.variables.begin; number < group.variables.end; ++number) {
    const Variable& variable = input_.series().variables[number];
    const Variable::Location at = variable.locate(step);
    end = std::min(end, step + at.remaining);
    if (variable.is_static || at.segment->source.layout->chunk_steps() <= chunk_steps) continue;
    chunk_steps = at.segment->source.layout->chunk_steps();
    index = at.index;
  }
  if (chunk_steps == 0) {
    chunk_steps = 1;
    index = step;
  }
  Index wanted = std::clamp<Index>(kPartBytes / group.step_bytes, 1, kMostPartSteps);
  if (!input_.sample.empty()) wanted = 1;
  if (steps_are_alike(input_, group.variables)) wanted = kMostStretchSteps;
  const Index length = round_up(wanted, chunk_steps);
  return std::min(end, step + length - index % length);
}

Index Stretches::stretch_number(const Group& group, Index step) const {
  const Index steps = std::clamp(kStretchBytes / group.step_bytes, kLeastStretchSteps, kMostStretchSteps);
  const std::vector<Index>& sample = input_.sample;
  if (!sample.empty()) return (std::lower_bound(sample.begin(), sample.end(), step) - sample.begin()) / steps;
  const Timeline& timeline = input_.series().timeline;
  if (!timeline.has_dates() || timeline.cadence <= 0 || !timeline.tracks.empty()) return step / steps;
  // A power of two, so that it does not matter whether the usual month has 30 days or 31.
  const auto span = std::bit_ceil(static_cast<std::uint64_t>(saturating_mul(steps, timeline.cadence)));
  return floor_div(timeline.times[step], static_cast<Index>(span));
}

std::optional<Stretch> Stretches::next() {
  const Index end = input_.extent.steps.end;
  const auto earliest = std::min_element(groups_.begin(), groups_.end(),
                                         [](const Group& a, const Group& b) { return a.next_step < b.next_step; });
  if (earliest == groups_.end() || earliest->next_step >= end) return std::nullopt;
  Group& group = *earliest;
  const Index number = stretch_number(group, group.next_step);
  Stretch stretch{.stem = group.folder / std::to_string(number)};
  while (group.next_step < end && stretch_number(group, group.next_step) == number) {
    const Range steps{group.next_step, part_end(group, group.next_step)};
    StampTaker taker;
    add_stamps_of_part(input_, group.variables, steps, taker);
    stretch.parts.push_back({group.variables, steps, count_steps(input_.extent, steps),
                             key_of_part(input_, group.variables, steps), taker.stamp()});
    group.next_step = first_step_from(steps.end);
  }
  return stretch;
}

}  // namespace gridstream
