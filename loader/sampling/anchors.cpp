#include "loader/sampling/anchors.hpp"

#include <algorithm>
#include <array>

#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"

namespace gridstream {
namespace {

using Lack = Footprint::Lack;

/// The loss of more than one in so many anchors gets a note, unless they lie at the ends of the split.
constexpr Index kTolerableLoss = 10;
constexpr Index kStepsBetweenPolls = 4096;

/// How many of the steps that could be anchors one field refused, for each cause.
class Losses {
 public:
  void add(Lack lack, Index count) { counts_[static_cast<int>(lack)] += count; }
  [[nodiscard]] Index of(Lack lack) const { return counts_[static_cast<int>(lack)]; }
  [[nodiscard]] Index by_split() const { return of(Lack::left_out) + of(Lack::outside_split); }
  [[nodiscard]] Index all() const { return by_split() + of(Lack::past_data) + of(Lack::no_step); }

 private:
  std::array<Index, static_cast<int>(Lack::no_step) + 1> counts_{};
};

/// The steps of a split's ranges of time that its `every` lets through.
std::vector<Range> candidate_steps(const OpenedJob& opened, const Split& split, const Extent& extent) {
  const Timeline& timeline = opened.anchor_axis().timeline;
  if (split.every && !is_in_steps(*split.every) && !timeline.has_dates()) {
    fail_at(opened.job().origin, key_of(split, "every"),
            fmt::format("{} has no dates; give a number of steps", opened.anchor_field().series.files[0]->shown));
  }
  std::vector<Range> ranges = step_ranges(opened, split, timeline);
  merge_ranges(ranges);
  for (Range& range : ranges)
    range = {std::max(range.begin, extent.steps.begin), std::min(range.end, extent.steps.end)};
  return ranges;
}

bool is_on_stride(const Split& split, const Timeline& timeline, const Extent& extent, Index step) {
  if (!split.every) return true;
  const Index place = is_in_steps(*split.every) ? step - extent.steps.begin : timeline.times[step];
  return floor_mod(place, amount_of(*split.every)) == 0;
}

std::string describe_steps(const FieldData& field) {
  const Timeline& timeline = field.series.timeline;
  if (field.has_runs()) {
    const Track& run = timeline.tracks[0];
    return fmt::format(
        "its first run began at {}, and has {} from {} to {}; an anchor takes only the newest run begun {}",
        format_time(run.run, timeline.calendar), count_of(run.steps.size(), "lead"),
        format_duration(timeline.times[run.steps.begin] - run.run),
        format_duration(timeline.times[run.steps.end - 1] - run.run),
        field.spec->delay.count() > 0 ? format_duration(field.spec->delay.count()) + " before it" : "by then");
  }
  const std::string spacing = timeline.has_dates() && timeline.cadence > 0
                                  ? fmt::format(", {} apart from {}", format_spacing(timeline),
                                                format_time(timeline.times[0], timeline.calendar))
                                  : "";
  return fmt::format("{} starts a series of {}{}", field.series.files[0]->shown, count_of(timeline.steps(), "step"),
                     spacing);
}

std::string filter_name(const Split& split) {
  if (split.only) return "only";
  return split.except ? "except" : "time";
}

[[noreturn]] void fail_without_anchors(const OpenedJob& opened, const Split& split, std::span<const Losses> losses) {
  const JobOrigin& origin = opened.job().origin;
  const auto worst = std::max_element(losses.begin(), losses.end(),
                                      [](const Losses& a, const Losses& b) { return a.all() < b.all(); });
  const FieldData& field = opened.fields()[worst - losses.begin()];
  if (worst->all() == 0) {
    fail_at(
        origin, key_of(split, "every"),
        fmt::format("no step of the split lies a multiple of {} after midnight; {}; give every as a number of steps",
                    format_time_offset(*split.every), describe_steps(opened.anchor_field())));
  }
  if ((split.only || split.except) && worst->by_split() > 0) {
    fail_at(origin, key_of(split, filter_name(split)),
            fmt::format("leaves no anchors, since it applies to every step that a sample reads, and those of field "
                        "'{}' never all pass; let more through, or thin just the anchors, as with every = \"6h\"",
                        field.spec->name));
  }
  const bool lacks_steps = worst->of(Lack::no_step) > 0;
  fail_at(
      origin, key_of(*field.spec, "times"),
      fmt::format("split '{}' has no time at which every field has all of its times, since field '{}' always needs "
                  "a step {}; {}; {}, or ask for fewer or nearer `times`{}",
                  split.name, field.spec->name,
                  lacks_steps ? "that its files lack" : "before or after those that the split has",
                  describe_steps(field), lacks_steps ? "set a `tolerance` or a `match`" : "give the split more steps",
                  field.distinct_sums.empty() ? "" : " or shorter sums"));
}

void note_losses(const Split& split, const FieldData& field, const Losses& losses, Index candidates,
                 Reporter& reporter) {
  const auto note = [&](Lack lack, const std::string& cause) {
    if (losses.of(lack) * kTolerableLoss <= candidates) return;
    reporter.note(fmt::format("split '{}' loses {} of {} anchors, because field '{}' {}", split.name, losses.of(lack),
                              candidates, field.spec->name, cause));
  };
  note(Lack::no_step,
       fmt::format("lacks a step at one of its times, or has uneven ones; {}; {}", describe_steps(field),
                   field.spacing.months() > 0 ? "months differ in length, so give its times in steps, like [0, 1]"
                                              : "if that is not meant, change its times, or set a tolerance"));
  note(Lack::left_out, fmt::format("needs steps that the split's `{}` leaves out", filter_name(split)));
}

/// Whether all members of a field have the same runs and times, so that what holds for one holds for all.
bool has_members_alike(const FieldData& field) {
  const Timeline& timeline = field.series.timeline;
  const Index members = field.series.members.count();
  if (members == 1) return true;
  const auto goes_by_times = [&](Index variable) {
    return field.sums[variable]->even_steps > 0 && !field.series.variables[variable].own_steps;
  };
  if (timeline.track_count() % members != 0 || !field.differenced_totals.empty() ||
      !std::all_of(field.distinct_sums.begin(), field.distinct_sums.end(), goes_by_times)) {
    return false;
  }
  const Index each = timeline.track_count() / members;
  for (Index number = 0; number < timeline.track_count(); ++number) {
    const Track track = timeline.track(number);
    const Track first = timeline.track(number % each);
    if (track.member != number / each || track.run != first.run ||
        part_of(timeline.times, track.steps) != part_of(timeline.times, first.steps)) {
      return false;
    }
  }
  return true;
}

/// The chosen members, in groups whose first stands for all.
std::vector<std::vector<Range>> group_members(const OpenedJob& opened, const std::vector<bool>& chosen) {
  const bool are_alike = std::all_of(opened.fields().begin(), opened.fields().end(), has_members_alike);
  std::vector<std::vector<Range>> groups;
  for (Index member = 0; member < std::ssize(chosen); ++member) {
    if (!chosen[member]) continue;
    if (groups.empty() || !are_alike) groups.emplace_back();
    std::vector<Range>& group = groups.back();
    if (group.empty() || group.back().end != member) group.push_back({member, member});
    ++group.back().end;
  }
  return groups;
}

}  // namespace

Anchors::Anchors(const OpenedJob& opened, const Split& split, std::vector<Footprint> footprints, Reporter& reporter)
    : footprints_(std::move(footprints)), axis_(&opened.anchor_axis()) {
  const auto& fields = opened.fields();
  for (const FieldData& field : fields) {
    const auto same_series = [&](const FieldData& other) {
      return other.series.files == field.series.files && other.follows_anchors == field.follows_anchors &&
             other.series.timeline.times == field.series.timeline.times &&
             other.series.timeline.tracks == field.series.timeline.tracks && other.own_members == field.own_members;
    };
    series_groups_.push_back(std::find_if(fields.begin(), fields.end(), same_series) - fields.begin());
  }
  const Extent extent = anchor_moments_in(opened, split);
  const auto groups = group_members(opened, members_of_split(*axis_, split, opened.job().origin));
  std::vector<Losses> losses(fields.size());
  std::vector<Losses> losses_of_kept(fields.size());  // Of the steps that `only` and `except` allow themselves.
  Index kept = 0;
  Index looks = 0;
  Progress progress{reporter, "finding anchors", extent.steps.size()};
  for (const Range moments : candidate_steps(opened, split, extent)) {
    for (Index moment = moments.begin; moment < moments.end; ++moment) {
      if (!is_on_stride(split, axis_->timeline, extent, moment)) continue;
      for (const std::vector<Range>& group : groups) {
        if (looks++ % kStepsBetweenPolls == 0) progress.update(moment - extent.steps.begin);
        Index members = 0;
        for (const Range some : group) members += some.size();
        const Index kept_members = extent.has(moment) ? members : 0;
        bool is_complete = true;
        for (std::size_t field = 0; field < fields.size(); ++field) {
          const Lack lack = footprints_[field].lack_at(axis_->step_of(moment, group[0].begin));
          is_complete = is_complete && lack == Lack::nothing;
          losses[field].add(lack, members);
          losses_of_kept[field].add(lack, kept_members);
        }
        kept += kept_members;
        for (std::size_t i = 0; is_complete && i < group.size(); ++i)
          anchor_steps_.append(
              {.count = group[i].size(), .first = axis_->step_of(moment, group[i].begin), .stride = 1});
      }
    }
  }
  progress.update(extent.steps.size());
  anchor_steps_.shrink_to_fit();
  if (count() == 0) fail_without_anchors(opened, split, losses);
  for (std::size_t field = 0; field < fields.size(); ++field)
    note_losses(split, fields[field], losses_of_kept[field], kept, reporter);
}

Index Anchors::day_of(Index anchor) const {
  const Index step = anchor_step(anchor);
  return axis_->timeline.has_dates() ? floor_div(axis_->time_of(step), kDay) : axis_->moment_of(step);
}

Index Anchors::count_days() const {
  Index days = 0;
  for (Index first = 0; first < count(); ++days) {
    const Index day = day_of(first);
    // In strides that double and then halve, since a day may have one anchor or a million.
    Index stride = 1;
    while (first + stride < count() && day_of(first + stride) == day) stride *= 2;
    for (stride /= 2; stride > 0; stride /= 2) {
      if (first + stride < count() && day_of(first + stride) == day) first += stride;
    }
    ++first;
  }
  return days;
}

/// A few anchors are followed one by one. Many take all that lies between the first's and the last's in each member.
void Anchors::add_tracks_in_use(Range anchors, Index field, std::vector<Range>& out) const {
  const Footprint& footprint = footprints_[field];
  const FieldData& data = footprint.field();
  if (anchors.size() <= most_followed()) {
    for (Index anchor = anchors.begin; anchor < anchors.end; ++anchor) {
      for (Index frame = 0; frame < data.frames(); ++frame) {
        const Index end = step(anchor, field, frame) + 1;
        out.push_back({std::max<Index>(end - footprint.longest_sum(), 0), end});
      }
    }
    return;
  }
  const Timeline& timeline = data.series.timeline;
  const std::array ends{anchors.begin, anchors.end - 1};
  Range times{std::numeric_limits<Time>::max(), kNoTime};
  for (const Index anchor : ends) {
    for (Index frame = 0; frame < data.frames(); ++frame) {
      const Time time = timeline.times[step(anchor, field, frame)];
      times = {std::min(times.begin, time), std::max(times.end, time + 1)};
    }
  }
  for (Index member = 0; member < data.series.members.count(); ++member) {
    const auto track_at = [&](Index anchor) {
      return timeline.latest_track(member, axis_->time_of(anchor_step(anchor)) - data.spec->delay.count());
    };
    const auto last = track_at(ends[1]);
    if (!last) continue;
    const Index begin = timeline.step_from(times.begin, track_at(ends[0]).value_or(*last));
    const Range steps{std::max<Index>(begin + 1 - footprint.longest_sum(), 0), timeline.step_from(times.end, *last)};
    if (steps.size() > 0) out.push_back(steps);
  }
}

std::vector<bool> Anchors::steps_used(Index field) const {
  const Footprint& footprint = footprints_[field];
  std::vector<bool> used(footprint.field().series.timeline.steps());
  std::vector<Range> terms;
  for (Index anchor = 0; anchor < count(); ++anchor) {
    for (Index frame = 0; frame < footprint.field().frames(); ++frame) {
      const Index end = step(anchor, field, frame) + 1;
      used[end - 1] = true;
    }
    for (const Index variable : footprint.field().distinct_sums) {
      if (footprint.field().series.variables[variable].own_steps) continue;
      footprint.steps_read(anchor_step(anchor), variable, terms);
      for (const Range steps : terms) {
        if (steps.end <= std::ssize(used)) std::fill(used.begin() + steps.begin, used.begin() + steps.end, true);
      }
    }
  }
  return used;
}

/// For the sums whose terms are not simply the field's last few steps.
void Anchors::add_terms_in_use(Range anchors, Index field, std::vector<Range>& out) const {
  const FieldData& data = footprints_[field].field();
  // Members and runs lie one after the other, so only single anchors are followed there.
  const bool has_tracks = !data.series.timeline.tracks.empty();
  const Index stride = has_tracks ? 1 : anchors.size();
  const Index end = has_tracks ? std::min(anchors.end, anchors.begin + most_followed()) : anchors.end;
  const Variable* last = nullptr;
  for (std::size_t number = 0; number < data.sums.size(); ++number) {
    const Variable& variable = data.series.variables[number];
    const std::optional<Sum>& sum = data.sums[number];
    if (!sum || (sum->even_steps > 0 && !variable.own_steps)) continue;
    const bool is_like_last = last != nullptr && last->own == variable.own && last->spans == variable.spans &&
                              data.sums[last - data.series.variables.data()] == sum;
    last = &variable;
    for (Index first = anchors.begin; first < end && !is_like_last; first += stride) {
      for (Index frame = 0; frame < data.frames(); ++frame) {
        const auto reach = [&](Index anchor) {
          return reach_of_terms(data.series, variable, *sum, step(anchor, field, frame)).value();
        };
        out.push_back({reach(first).begin, reach(first + stride - 1).end});
      }
    }
  }
}

void Anchors::steps_in_use(Range anchors, Index field, std::vector<Range>& out) const {
  out.clear();
  for (Index other = 0; other < std::ssize(series_groups_); ++other) {
    if (series_groups_[other] != series_groups_[field]) continue;
    const Footprint& footprint = footprints_[other];
    add_terms_in_use(anchors, other, out);
    if (!footprint.field().series.timeline.tracks.empty()) {
      add_tracks_in_use(anchors, other, out);
      continue;
    }
    for (Index frame = 0; frame < footprint.field().frames(); ++frame) {
      out.push_back({std::max<Index>(step(anchors.begin, other, frame) + 1 - footprint.longest_sum(), 0),
                     step(anchors.end - 1, other, frame) + 1});
    }
  }
  merge_ranges(out);
}

}  // namespace gridstream
