#include "loader/sampling/footprint.hpp"

#include "config/validate.hpp"
#include "core/dates.hpp"
#include "core/fail.hpp"

namespace gridstream {
namespace {

constexpr Index kDefaultPatch = 128;

Index patch_length(const Patch& patch, int axis, Index length) {
  if (!patch.size) return std::min(kDefaultPatch, length);
  return (*patch.size)[axis] == Patch::kFull ? length : (*patch.size)[axis];
}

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

void check_clock(const OpenedJob& opened, const FieldData& field) {
  const Timeline& own = field.series.timeline;
  const Timeline& anchors = opened.anchor_field().series.timeline;
  const JobOrigin& origin = opened.job().origin;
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
  if (field.is_static || (own.kind == anchors.kind && same_timeline(own.calendar, anchors.calendar))) return;
  const auto clock = [](const Timeline& timeline) {
    return timeline.has_dates() ? fmt::format("the {} calendar", name(timeline.calendar)) : "no dates";
  };
  fail(ErrorCode::bad_data,
       "{} and {}: fields '{}' and '{}' cannot be matched in time, having {} and {}; give them the same time axis",
       opened.anchor_field().series.files[0]->shown, file, opened.anchor_field().spec->name, field.spec->name,
       clock(anchors), clock(own));
}

}  // namespace

PatchShape patch_shape(const OpenedJob& opened, const Split& split, const View& view) {
  const Job& job = opened.job();
  const Index rows = view.y.size();
  const Index columns = view.x.size();
  const PatchShape patch{patch_length(job.patch, 0, rows), patch_length(job.patch, 1, columns)};
  if (patch.rows <= rows && patch.columns <= columns) return patch;
  const Series& series = opened.anchor_field().series;
  const bool whole = rows == series.grid->y.size() && columns == series.grid->x.size();
  fail_at(
      job.origin, "patch.size",
      fmt::format("a patch of {} x {} is larger than the {} x {} cells of {}{}; ask for at most --patch {}x{}, or full",
                  patch.rows, patch.columns, rows, columns,
                  whole ? "the grid of " : fmt::format("the region of split '{}' in ", split.name),
                  series.files[0]->shown, std::min(patch.rows, rows), std::min(patch.columns, columns)));
}

Footprint::Footprint(const OpenedJob& opened, Index field, Extent extent, PatchShape patch)
    : field_(&opened.fields()[field]),
      anchor_field_(&opened.anchor_field()),
      extent_(std::move(extent)),
      patch_(patch) {
  check_clock(opened, *field_);
}

std::optional<Index> Footprint::find_step(Index anchor_step, Index time) const {
  if (field_->is_static) return 0;
  const Timeline& timeline = field_->series.timeline;
  const Time anchor = anchor_field_->series.timeline.times[anchor_step];
  const Index tolerance = field_->spec->tolerance.count();
  if (const auto* duration = std::get_if<std::chrono::microseconds>(&field_->offsets[time])) {
    return nearest_step(timeline, anchor + duration->count(), tolerance);
  }
  const auto base = field_ == anchor_field_ ? anchor_step : nearest_step(timeline, anchor, tolerance);
  if (!base) return std::nullopt;
  const Index step = *base + std::get<Index>(field_->offsets[time]);
  if (step < 0 || step >= timeline.steps() || timeline.has_gap_between(*base, step)) return std::nullopt;
  return step;
}

bool Footprint::is_complete(Index anchor_step) const {
  for (Index time = 0; time < field_->times(); ++time) {
    const auto found = find_step(anchor_step, time);
    if (!found || !extent_.has(*found)) return false;
  }
  return true;
}

Walk Footprint::rows_under(Range view_rows, Index stride) const {
  return Walk::over(extent_.cells.y, view_rows, stride);
}

Walk Footprint::columns_under(Range view_columns, Index stride) const {
  return Walk::over(extent_.cells.x, view_columns, stride);
}

MapWindow Footprint::window(const Pick& pick, Index step, Index channel, Strides strides) const {
  return {.series = extent_.series,
          .step = step,
          .channel = channel,
          .rows = rows_under({pick.row, pick.row + patch_.rows}, strides.rows),
          .columns = columns_under({pick.column, pick.column + patch_.columns}, strides.columns)};
}

}  // namespace gridstream
