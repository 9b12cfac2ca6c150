#include "loader/sampling/anchors.hpp"

#include "config/validate.hpp"
#include "core/dates.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

/// The step nearest to `time`, within the tolerance.
std::optional<Index> nearest_step(const Timeline& timeline, Time time, Index tolerance) {
  const Index after = std::lower_bound(timeline.times.begin(), timeline.times.end(), time) - timeline.times.begin();
  std::optional<Index> best;
  std::pair<Index, bool> best_distance{tolerance, true};
  for (Index step = std::max<Index>(after - 1, 0); step < std::min(after + 1, timeline.steps()); ++step) {
    // Noon is twelve hours from two midnights. Only the one of its own day is meant, even if that one is absent.
    const bool other_day = floor_div(timeline.times[step], kDay) != floor_div(time, kDay);
    const std::pair distance{std::abs(timeline.times[step] - time), other_day};
    if (distance < best_distance) {
      best = step;
      best_distance = distance;
    }
  }
  return best;
}

void check_clock(const Context& context, const FieldData& field) {
  const Timeline& own = field.series.timeline;
  const Timeline& lead = context.anchor_field().series.timeline;
  const JobOrigin& origin = context.job.origin;
  const std::string& file = field.series.files[0]->shown;
  for (const TimeOffset& offset : field.offsets) {
    const bool moves = offset != TimeOffset{Index{0}} && offset != TimeOffset{std::chrono::microseconds{0}};
    if (moves && field.is_static)
      fail_at(origin, key_of(*field.spec, "times"), fmt::format("{} has no time axis; remove times (--steps)", file));
    if (moves && !own.has_dates() && !std::holds_alternative<Index>(offset)) {
      fail_at(origin, key_of(*field.spec, "times"),
              fmt::format("{} has no dates; give whole steps, like [-1, 0]", file));
    }
  }
  if (field.is_static || (own.kind == lead.kind && same_timeline(own.calendar, lead.calendar))) return;
  const auto clock = [](const Timeline& timeline) {
    return timeline.has_dates() ? fmt::format("the {} calendar", name(timeline.calendar)) : "no dates";
  };
  fail(ErrorCode::bad_data,
       "{} and {}: fields '{}' and '{}' cannot be matched in time, having {} and {}; give them the same time axis",
       context.anchor_field().series.files[0]->shown, file, context.anchor_field().spec->name, field.spec->name,
       clock(lead), clock(own));
}

}  // namespace

Anchors::Anchors(const Context& context, const Split& split, const Selection& selection) : context_(&context) {
  const auto& fields = context.fields;
  for (const FieldData& field : fields) {
    check_clock(context, field);
    series_groups_.push_back(std::find_if(fields.begin(), fields.end(),
                                          [&](const FieldData& other) {
                                            return other.series.files == field.series.files &&
                                                   other.series.timeline.times == field.series.timeline.times;
                                          }) -
                             fields.begin());
  }
  std::vector<Index> misses(fields.size());
  const Range candidates = selection.fields[context.anchor_field_number].steps;
  for (Index lead = candidates.begin; lead < candidates.end; ++lead) {
    bool complete = true;
    for (Index field = 0; field < std::ssize(fields); ++field) {
      for (Index time = 0; time < fields[field].times(); ++time) {
        const auto found = find_step(lead, field, time);
        if (found && selection.fields[field].has(*found)) continue;
        complete = false;
        ++misses[field];
        break;
      }
    }
    if (complete) anchor_steps_.push_back(static_cast<std::int32_t>(lead));
  }
  anchor_steps_.shrink_to_fit();
  if (count() > 0) return;
  const FieldData& worst = fields[std::max_element(misses.begin(), misses.end()) - misses.begin()];
  const Timeline& timeline = worst.series.timeline;
  const std::string spacing = timeline.has_dates() && timeline.cadence > 0
                                  ? fmt::format(", {} apart from {}", format_duration(timeline.cadence),
                                                format_time(timeline.times[0], timeline.calendar))
                                  : "";
  fail_at(context.job.origin, key_of(*worst.spec, "times"),
          fmt::format("split '{}' has no time at which every field has all of its times; {} starts a series of {}{}; "
                      "ask for fewer times (--steps), widen the split, or set a tolerance",
                      split.name, worst.series.files[0]->shown, count_of(timeline.steps(), "step"), spacing));
}

std::optional<Index> Anchors::find_step(Index anchor_step, Index field, Index time) const {
  const FieldData& data = context_->fields[field];
  if (data.is_static) return 0;
  const Timeline& timeline = data.series.timeline;
  const Time anchor = context_->anchor_field().series.timeline.times[anchor_step];
  const Index tolerance = data.spec->tolerance.count();
  if (const auto* duration = std::get_if<std::chrono::microseconds>(&data.offsets[time])) {
    return nearest_step(timeline, anchor + duration->count(), tolerance);
  }
  const auto base = field == context_->anchor_field_number ? anchor_step : nearest_step(timeline, anchor, tolerance);
  if (!base) return std::nullopt;
  const Index step = *base + std::get<Index>(data.offsets[time]);
  if (step < 0 || step >= timeline.steps() || timeline.has_gap_between(*base, step)) return std::nullopt;
  return step;
}

void Anchors::steps_in_use(Range anchors, Index field, std::vector<Range>& out) const {
  out.clear();
  for (Index other = 0; other < std::ssize(series_groups_); ++other) {
    for (Index time = 0; series_groups_[other] == series_groups_[field] && time < context_->fields[other].times();
         ++time) {
      out.push_back({step(anchors.begin, other, time), step(anchors.end - 1, other, time) + 1});
    }
  }
  std::sort(out.begin(), out.end(), [](Range a, Range b) { return a.begin < b.begin; });
  std::size_t last = 0;
  for (const Range range : out) {
    if (range.begin > out[last].end) out[++last] = range;
    out[last].end = std::max(out[last].end, range.end);
  }
  out.resize(last + 1);
}

}  // namespace gridstream
