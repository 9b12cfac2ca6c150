#pragma once

#include <span>

#include "core/threads/reporter.hpp"
#include "loader/fields/channels/field_data.hpp"
#include "loader/frozen/record.hpp"

namespace gridstream {

/// All that a sample may be anchored at: each of some times, for each member. A key's step counts them with the
/// members changing fastest, so that those which share a chunk are neighbours. Of 3 members, step 7 is the third time
/// of the second.
struct AnchorAxis {
  Timeline timeline;  ///< Without tracks.
  Spacing spacing;
  Members members;          ///< Of all fields together.
  FrozenStep trained_step;  ///< In a reopened job: what one step meant in training, whatever the new files have.

  /// What a number of steps from an anchor counts.
  [[nodiscard]] FrozenStep step() const;

  /// For a `trained_step` of calendar months. A time that is stamped as those of the training were stays so, and any
  /// other keeps its day of the month.
  [[nodiscard]] std::optional<Time> trained_steps_after(Time time, Index count) const;

  [[nodiscard]] Index steps() const { return timeline.steps() * members.count(); }
  [[nodiscard]] Index step_of(Index moment, Index member) const { return moment * members.count() + member; }

  /// The place of a step's time on the timeline.
  [[nodiscard]] Index moment_of(Index step) const { return step / members.count(); }
  [[nodiscard]] Index member_of(Index step) const { return step % members.count(); }
  [[nodiscard]] Time time_of(Index step) const { return timeline.times[moment_of(step)]; }
};

/// The times of `leading`, and the members that the fields have in common. Throws if they have none.
AnchorAxis make_anchor_axis(const FieldData& leading, std::span<const FieldData> fields, const JobOrigin& origin,
                            Reporter& reporter);

/// For each member, whether the split's `select` keeps it. Throws for a label that no member has.
std::vector<bool> members_of_split(const AnchorAxis& axis, const Split& split, const JobOrigin& origin);

}  // namespace gridstream
