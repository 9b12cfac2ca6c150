#include "loader/fields/anchor_axis.hpp"

#include <algorithm>
#include <set>

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/catalogue/time/periods.hpp"
#include "readers/catalogue/time/timeline.hpp"

namespace gridstream {
namespace {

/// The stamp of the step of so many months that a time in the stamp's own month stands for.
Time as_stamped(Time time, FrozenStep::Stamp stamp, Index months, Calendar calendar) {
  if (stamp == FrozenStep::Stamp::same_day) return time;
  const Range month = period_around(time, Period::month, calendar);
  if (stamp == FrozenStep::Stamp::last_day) return month.end - kDay + floor_mod(time, kDay);
  const Time begin = add_months(month.begin, -(months / 2), calendar).value_or(time);
  return begin + (add_months(begin, months, calendar).value_or(time) - begin) / 2;
}

/// Each time that some track has, and the starts of the runs.
Timeline times_of_all_tracks(const Timeline& own) {
  if (own.tracks.empty()) return own;
  std::set<std::array<Index, 3>> seen;  // Members mostly repeat each other's times.
  std::vector<Time> times;
  for (const StridedList::Stretch& stretch : own.times.stretches()) {
    if (!seen.insert({stretch.first, stretch.count, stretch.stride}).second) continue;
    for (Index i = 0; i < stretch.count; ++i) times.push_back(stretch[i]);
  }
  for (const Track& track : own.tracks) {
    if (track.run != kNoTime) times.push_back(track.run);
  }
  std::sort(times.begin(), times.end());
  times.erase(std::unique(times.begin(), times.end()), times.end());
  Timeline all{.kind = own.kind,
               .calendar = own.calendar,
               .times = times,
               .period = own.period,
               .covers_period = own.covers_period,
               .is_stamped_at_end = own.is_stamped_at_end};
  find_gaps(all);
  return all;
}

Members members_in_common(std::span<const FieldData> fields, const JobOrigin& origin) {
  Members common;
  for (const FieldData& field : fields) {
    const Members& own = field.series.members;
    auto both = combine_members(common, own);
    if (!both) {
      fail_at(origin, key_of(*field.spec, "samples"),
              fmt::format("with those of the fields before it, makes over {} members; select some", kMostMembers));
    }
    if (both->count() == 0) {
      fail_at(origin, key_of(*field.spec, "samples"),
              fmt::format("its members, such as {}, are none of those of the fields before it, such as {}; label them "
                          "alike",
                          own.describe(0), common.describe(0)));
    }
    common = std::move(*both);
  }
  return common;
}

void note_members_left_out(const FieldData& field, const Members& common, Reporter& reporter) {
  const Members& own = field.series.members;
  std::vector<bool> is_used(own.count());
  for (Index member = 0; member < common.count(); ++member) is_used[own.find(common, member).value()] = true;
  std::vector<std::string> unused;
  for (Index member = 0; member < own.count(); ++member) {
    if (!is_used[member]) unused.push_back(own.describe(member));
  }
  if (unused.empty()) return;
  reporter.note(
      fmt::format("field '{}': leaving out {}, which another field lacks", field.spec->name, abridge(unused, 4)));
}

}  // namespace

FrozenStep AnchorAxis::step() const {
  if (trained_step.length > 0 || !timeline.has_dates()) return trained_step;
  FrozenStep own{timeline.cadence, spacing.months()};
  for (const FrozenStep::Stamp stamp : {FrozenStep::Stamp::middle, FrozenStep::Stamp::last_day}) {
    const auto is_so = [&](Time time) { return as_stamped(time, stamp, own.months, timeline.calendar) == time; };
    if (own.months > 0 && std::all_of(timeline.times.begin(), timeline.times.end(), is_so)) own.stamp = stamp;
  }
  return own;
}

std::optional<Time> AnchorAxis::trained_steps_after(Time time, Index count) const {
  const auto stamped = [&](Time one) {
    return as_stamped(one, trained_step.stamp, trained_step.months, timeline.calendar);
  };
  const std::optional<Time> later = add_months(time, count * trained_step.months, timeline.calendar);
  return later && stamped(time) == time ? stamped(*later) : later;
}

AnchorAxis make_anchor_axis(const FieldData& leading, std::span<const FieldData> fields, const JobOrigin& origin,
                            Reporter& reporter) {
  AnchorAxis axis{.timeline = times_of_all_tracks(leading.series.timeline),
                  .members = members_in_common(fields, origin)};
  axis.spacing = Spacing{axis.timeline};
  for (const FieldData& field : fields) note_members_left_out(field, axis.members, reporter);
  return axis;
}

std::vector<bool> members_of_split(const AnchorAxis& axis, const Split& split, const JobOrigin& origin) {
  const Members& members = axis.members;
  std::vector<bool> kept(members.count(), true);
  for (const auto& [name, wanted] : split.select) {
    const std::optional<Index> found = members.place_of(name);
    if (!found) continue;  // It chooses sites.
    const Index place = *found;
    std::vector<bool> is_wanted(members.count());
    for (const std::string& label : wanted) {
      bool is_known = false;
      for (Index member = 0; member < members.count(); ++member) {
        if (is_same_label(members.labels[member][place], label)) is_known = is_wanted[member] = true;
      }
      if (is_known) continue;
      fail_at(origin, key_of(split, "select." + name),
              fmt::format("the data has no {} '{}'; {}", name, label, suggest(label, members.labels_under(place))));
    }
    for (Index member = 0; member < members.count(); ++member) kept[member] = kept[member] && is_wanted[member];
  }
  if (std::find(kept.begin(), kept.end(), true) == kept.end())
    fail_at(origin, key_of(split, "select"), "no member has all of these labels together; list more");
  return kept;
}

}  // namespace gridstream
