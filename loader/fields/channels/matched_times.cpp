#include "loader/fields/channels/matched_times.hpp"

#include <fmt/format.h>

#include <iterator>
#include <set>

#include "config/spans.hpp"
#include "config/validate.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/catalogue/time/matching.hpp"

namespace gridstream {
namespace {

StridedList times_asked_for(const FieldData& field, const Timeline& anchors) {
  std::set<TimeOffset> offsets;
  for (Index frame = 0; frame < field.frames(); ++frame) offsets.insert(field.offset_of(frame));
  std::vector<Time> all;
  std::vector<Time> shifted;
  std::vector<Time> merged;
  for (const TimeOffset& offset : offsets) {
    shifted.clear();
    for (const Time anchor : anchors.times) {
      if (const auto time = field.time_after(anchor, offset)) shifted.push_back(*time);
    }
    // The ends of long months all fall on the last day of a short one.
    if (!std::is_sorted(shifted.begin(), shifted.end())) std::sort(shifted.begin(), shifted.end());
    merged.clear();
    std::set_union(all.begin(), all.end(), shifted.begin(), shifted.end(), std::back_inserter(merged));
    merged.erase(std::unique(merged.begin(), merged.end()), merged.end());
    all.swap(merged);
  }
  return all;
}

}  // namespace

void match_to_anchors(FieldData& field, const Timeline& anchors, const JobOrigin& origin) {
  Series& series = field.series;
  const Timeline& stored = series.timeline;
  const StridedList times = times_asked_for(field, anchors);
  Timeline wanted{.kind = stored.kind,
                  .calendar = stored.calendar,
                  .period = anchors.period,
                  .covers_period = anchors.covers_period,
                  .is_stamped_at_end = anchors.is_stamped_at_end};
  if (stored.tracks.empty()) wanted.times = times;
  for (const Track& track : stored.tracks) {
    // A run serves for as long as its leads last.
    Range part{0, times.size()};
    if (track.run != kNoTime) {
      const Time last = stored.times[track.steps.end - 1] + field.spec->tolerance.count();
      part = {times.count_below(track.run), times.count_below(last + 1)};
    }
    if (part.size() <= 0) continue;
    wanted.tracks.push_back({track.member, track.run, {wanted.steps(), wanted.steps() + part.size()}});
    append_part(wanted.times, times, part);
  }
  field.stored_series = std::make_shared<const Series>(series);
  const Match match = match_of(*field.spec);
  const std::optional<Index> unserved = match_variables(series, std::move(wanted), *field.spec, match);
  if (!unserved) {
    field.spacing = Spacing{series.timeline};
    return;
  }
  const Variable& variable = series.variables[*unserved];
  const auto [first, last] = variable.own->span();
  fail_at(
      origin, key_of(*field.spec, "match"),
      fmt::format("under \"{}\", '{}' serves none of the times of the samples; its steps run from {} to {}, and the "
                  "anchors from {} to {}{}",
                  format_match(match), variable.name, format_time(first, stored.calendar),
                  format_time(last, stored.calendar), format_time(anchors.times.front(), anchors.calendar),
                  format_time(anchors.times.back(), anchors.calendar),
                  match == Match::span ? "; say what each covers with spans" : "; add the files of those times"));
}

}  // namespace gridstream
