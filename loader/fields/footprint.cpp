#include "loader/fields/footprint.hpp"

#include "config/spans.hpp"
#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/values/dates.hpp"
#include "loader/fields/orientation.hpp"
#include "readers/catalogue/time/matching.hpp"
#include "readers/catalogue/time/variable_spans.hpp"

namespace gridstream {
namespace {

Footprint::Lack lack_within(const Extent& extent, Range steps) {
  if (steps.begin < extent.steps.begin || steps.end > extent.steps.end) return Footprint::Lack::outside_split;
  for (Index step = steps.begin; extent.kept && step < steps.end; ++step) {
    if (!extent.has(step)) return Footprint::Lack::left_out;
  }
  return Footprint::Lack::nothing;
}

void check_clock(const OpenedJob& opened, const FieldData& field) {
  const Timeline& own = field.series.timeline;
  const JobOrigin& origin = opened.job().origin;
  const std::string& file = field.series.files[0]->shown;
  for (const TimeOffset& offset : field.offsets) {
    const bool moves = amount_of(offset) != 0;
    if (moves && field.is_static)
      fail_at(origin, key_of(*field.spec, "times"), fmt::format("{} has no time axis; remove `times`", file));
    if (moves && !own.has_dates() && !is_in_steps(offset)) {
      fail_at(origin, key_of(*field.spec, "times"),
              fmt::format("{} has no dates; give whole steps, like [-1, 0]", file));
    }
  }
  opened.require_anchor_clock(field);
}

}  // namespace

Footprint::Footprint(const OpenedJob& opened, const Split& split, Index field, Extent extent, PatchShape patch,
                     std::shared_ptr<const Overlay> overlay)
    : field_(&opened.fields()[field]),
      anchors_(&opened.anchor_axis()),
      has_anchor_times_(field_ == &opened.anchor_field() && field_->series.timeline.tracks.empty() &&
                        !field_->stored_series && field_->series.timeline.steps() == anchors_->timeline.steps()),
      extent_(std::move(extent)),
      own_extents_(field_->sums.size()),
      tolerance_(nearest_within(*field_->spec, field_->series.timeline)) {
  lay_under(patch, std::move(overlay));
  check_clock(opened, *field_);
  for (std::size_t number = 0; number < field_->sums.size(); ++number) {
    const Variable& variable = field_->series.variables[number];
    const std::optional<Sum>& sum = field_->sums[number];
    if (!sum || sum->kind == Sum::Kind::blend) continue;
    if (variable.own_steps) {
      own_extents_[number] = own_steps_in(opened, split, *variable.own);
    } else {
      longest_sum_ = std::max(longest_sum_, sum->even_steps);
    }
  }
  const auto needs_area = [](const ComputedChannel* channel) {
    return channel->place == ComputedChannel::Siting::area;
  };
  if (std::none_of(field_->computed.begin(), field_->computed.end(), needs_area)) return;
  const Extent region = given_extent();
  mean_area_ = field_->geography->mean_area({region.cells.y, region.rows}, {region.cells.x, region.columns});
  if (!(mean_area_ > 0)) {
    fail_at(opened.job().origin, key_of(*field_->spec, "computed"),
            fmt::format("the coordinates of {} give its cells no area; remove area_weight",
                        field_->series.files[0]->shown));
  }
}

void Footprint::lay_under(PatchShape patch, std::shared_ptr<const Overlay> overlay) {
  patch_ = patch;
  overlay_ = std::move(overlay);
  if (!overlay_) return;
  const View& view = overlay_->view();
  extent_.cells = {view.y.cells, view.x.cells};
  extent_.rows = view.y.size();
  extent_.columns = view.x.size();
}

Extent Footprint::given_extent() const {
  Extent extent = extent_;
  if (!field_->is_interpolated()) return extent;
  const View& view = overlay_->job_view();
  extent.cells = {view.y.cells, view.x.cells};
  extent.rows = view.y.size();
  extent.columns = view.x.size();
  return extent;
}

Footprint Footprint::under_slice(PatchShape slice, std::shared_ptr<const Overlay> overlay) const {
  Footprint sliced = *this;
  sliced.lay_under(slice, std::move(overlay));
  return sliced;
}

void Footprint::keep_steps(std::vector<bool> marked) { extent_.keep(std::move(marked)); }

std::optional<Track> Footprint::track_at(Index anchor_step) const {
  const Index member = field_->own_members[anchors_->member_of(anchor_step)];
  return field_->series.timeline.latest_track(member, anchors_->time_of(anchor_step) - field_->spec->delay.count());
}

std::optional<Index> Footprint::count_steps(Index from, Index steps) const {
  const Index step = from + steps;
  if (step < 0 || step >= field_->series.timeline.steps()) return std::nullopt;
  if (!field_->spacing.is_even_between(from, step)) return std::nullopt;
  return step;
}

std::optional<Index> Footprint::find_step(Index anchor_step, const TimeOffset& offset) const {
  if (field_->follows_anchors) return anchors_->moment_of(anchor_step);
  const std::optional<Track> track = track_at(anchor_step);
  if (!track) return std::nullopt;
  if (field_->is_static) return track->steps.begin;
  const Timeline& timeline = field_->series.timeline;
  const Time anchor = anchors_->time_of(anchor_step);
  if (field_->stored_series) {
    const auto time = field_->time_after(anchor, offset);
    return time ? nearest_step(timeline, *track, *time, 0) : std::nullopt;
  }
  const Index amount = is_in_steps(offset) ? 0 : amount_of(offset);
  // A day's mean is paired with that of another day by whole days. Months have no such length.
  const bool keeps_period = amount == 0 || (timeline.period == Period::day && amount % kDay == 0);
  if (!keeps_period) return nearest_step(timeline, *track, anchor + amount, tolerance_);
  const auto base = has_anchor_times_ && amount == 0
                        ? anchors_->moment_of(anchor_step)
                        : paired_step(timeline, *track, anchors_->timeline, anchor + amount, tolerance_);
  if (!is_in_steps(offset)) return base;
  return base ? count_steps(*base, amount_of(offset)) : std::nullopt;
}

std::optional<Index> Footprint::step_at(Index step, const TimeOffset& offset) const {
  const Timeline& timeline = field_->series.timeline;
  std::optional<Index> found;
  if (field_->stored_series) {
    const auto time = field_->time_after(timeline.times[step], offset);
    if (time) found = nearest_step(timeline, timeline.track_of(step), *time, 0);
  } else if (is_in_steps(offset)) {
    found = count_steps(step, amount_of(offset));
  } else {
    found = nearest_step(timeline, timeline.track_of(step), timeline.times[step] + amount_of(offset), tolerance_);
  }
  return found && extent_.has(*found) && can_subtract(step, *found) ? found : std::nullopt;
}

/// Running totals give a difference only where both count from one time, or cover the same length.
bool Footprint::can_subtract(Index step, Index base) const {
  return std::all_of(field_->differenced_totals.begin(), field_->differenced_totals.end(), [&](Index number) {
    const Variable& variable = field_->series.variables[number];
    const Range a = variable.spans->of(*variable.own, variable.own_step(step));
    const Range b = variable.spans->of(*variable.own, variable.own_step(base));
    return a.begin == b.begin || is_one_length(a.size(), b.size());
  });
}

std::optional<Time> Footprint::time_from(Index anchor_step, const TimeOffset& offset) const {
  const Timeline& anchors = anchors_->timeline;
  const Index amount = amount_of(offset);
  if (!anchors.has_dates()) return kNoTime;
  if (!is_in_steps(offset)) return anchors_->time_of(anchor_step) + amount;
  if (const FrozenStep& step = anchors_->trained_step; step.length > 0) {
    if (step.months > 0) return anchors_->trained_steps_after(anchors_->time_of(anchor_step), amount);
    if (saturating_mul(std::abs(amount), step.length) == kHuge) return std::nullopt;
    return anchors_->time_of(anchor_step) + amount * step.length;
  }
  const Index moment = anchors_->moment_of(anchor_step);
  const Index later = moment + amount;
  if (later >= 0 && later < anchors.steps() && anchors_->spacing.is_even_between(moment, later))
    return anchors.times[later];
  const bool has_length = anchors.cadence > 0 && anchors_->spacing.months() == 0;
  if (!has_length || saturating_mul(std::abs(amount), anchors.cadence) == kHuge) return std::nullopt;
  return anchors_->time_of(anchor_step) + amount * anchors.cadence;
}

Time Footprint::time(Index anchor_step, Index frame) const {
  if (field_->is_static) return kNoTime;
  if (field_->follows_anchors) return *time_from(anchor_step, field_->offset_of(frame));
  return field_->series.timeline.date(step(anchor_step, frame));
}

Time Footprint::stamp(Index anchor_step, Index frame) const {
  if (!field_->stored_series || match_of(*field_->spec) == Match::linear) return time(anchor_step, frame);
  const Index found = step(anchor_step, frame);
  const auto coarseness = [](const Variable& one) {
    if (!one.has_own_steps()) return std::tuple{true, true, kHuge};
    return std::tuple{false, one.description->is_gridless(), one.own->cadence > 0 ? one.own->cadence : kHuge};
  };
  const std::vector<Variable>& variables = field_->series.variables;
  const Variable& finest =
      *std::min_element(variables.begin(), variables.end(),
                        [&](const Variable& a, const Variable& b) { return coarseness(a) < coarseness(b); });
  return finest.own->date(finest.own_step(found));
}

Footprint::Lack Footprint::lack_of_terms(Index step, Index number) const {
  const Variable& variable = field_->series.variables[number];
  const Sum& sum = *field_->sums[number];
  if (sum.kind == Sum::Kind::blend) return Lack::nothing;  // The steps around a time may lie outside the split.
  const Extent& extent = variable.own_steps ? own_extents_[number] : extent_;
  if (const auto steps = even_terms(variable, sum, step)) return lack_within(extent, *steps);
  Lack worst = Lack::nothing;
  const Shortfall shortfall = for_each_term(field_->series, variable, sum, step, [&](Term term) {
    const Index own = term.step - variable.first_own_step;
    if (!term.counts_tips()) worst = std::max(worst, lack_within(extent, {own, own + 1}));
  });
  if (shortfall == Shortfall::none) return worst;
  return shortfall == Shortfall::before_data ? Lack::past_data : Lack::no_step;
}

Footprint::Lack Footprint::lack_of_sums(Index last) const {
  Lack worst = lack_within(extent_, {last, last + 1});
  for (const Index variable : field_->distinct_sums) worst = std::max(worst, lack_of_terms(last, variable));
  return worst;
}

Footprint::Lack Footprint::lack_of_frame(Index anchor_step, const TimeOffset& offset) const {
  if (field_->follows_anchors) return time_from(anchor_step, offset) ? Lack::nothing : Lack::past_data;
  if (const auto found = find_step(anchor_step, offset)) return lack_of_sums(*found);

  const Timeline& timeline = field_->series.timeline;
  const std::optional<Track> track = track_at(anchor_step);
  if (!track) return Lack::past_data;
  if (field_->has_runs()) return Lack::no_step;
  const auto is_within_data = [&](Time time) {
    return time >= timeline.times[track->steps.begin] && time <= timeline.times[track->steps.end - 1];
  };
  const Time anchor = anchors_->time_of(anchor_step);
  const auto base = find_step(anchor_step, Index{0});
  // Members may cover different years.
  if (!base && !is_within_data(anchor)) return timeline.tracks.empty() ? Lack::no_step : Lack::past_data;
  if (!is_in_steps(offset)) return is_within_data(anchor + amount_of(offset)) ? Lack::no_step : Lack::past_data;
  return !base || track->steps.contains(*base + amount_of(offset)) ? Lack::no_step : Lack::past_data;
}

Footprint::Lack Footprint::lack_at(Index anchor_step) const {
  Lack worst = Lack::nothing;
  for (Index frame = 0; frame < field_->frames() && worst != Lack::no_step; ++frame)
    worst = std::max(worst, lack_of_frame(anchor_step, field_->offset_of(frame)));
  if (worst != Lack::nothing || field_->differenced_totals.empty()) return worst;
  for (Index time = 0; time < field_->times(); ++time) {
    if (!can_subtract(step(anchor_step, time), step(anchor_step, field_->reference_of(time)))) return Lack::no_step;
  }
  return worst;
}

std::optional<Range> Footprint::steps_under(Index step, Index channel) const {
  if (!extent_.has(step)) return std::nullopt;
  if (!field_->takes_sums(channel)) return Range{step, step + 1};
  const Derivation* derivation = field_->derivation_of(channel);
  if (derivation == nullptr) return steps_of_sum(step, field_->series.channels[channel].variable);
  Range all{step, step + 1};
  for (const Index number : derivation->variables) {
    const auto steps = field_->sums[number] ? steps_of_sum(step, number) : all;
    if (!steps) return std::nullopt;
    if (steps->begin < Variable::kStepsOfAxis) all = {std::min(all.begin, steps->begin), std::max(all.end, steps->end)};
  }
  return all;
}

std::optional<Range> Footprint::steps_of_sum(Index step, Index number) const {
  if (lack_of_terms(step, number) != Lack::nothing) return std::nullopt;
  return reach_of_terms(field_->series, field_->series.variables[number], *field_->sums[number], step);
}

void Footprint::steps_read(Index anchor_step, Index variable, std::vector<Range>& out) const {
  const std::optional<Sum>& sum = field_->sums[variable];
  out.clear();
  const auto add = [&](Term term) {
    if (out.empty() || out.back().end != term.step) out.push_back({term.step, term.step});
    ++out.back().end;
  };
  for (Index frame = 0; frame < field_->frames(); ++frame) {
    if (sum) {
      for_each_term(field_->series, field_->series.variables[variable], *sum, step(anchor_step, frame), add);
    } else {
      add({step(anchor_step, frame)});
    }
  }
  merge_ranges(out);
}

void merge_ranges(std::vector<Range>& ranges) {
  std::sort(ranges.begin(), ranges.end(), [](Range a, Range b) { return a.begin < b.begin; });
  std::size_t last = 0;
  for (const Range range : ranges) {
    if (range.begin > ranges[last].end) ranges[++last] = range;
    ranges[last].end = std::max(ranges[last].end, range.end);
  }
  ranges.resize(last + 1);
}

Range Footprint::cells_under(int axis, Range view_cells) const {
  return overlay_ ? overlay_->reach_of_strip(axis, view_cells) : view_cells;
}

Walk Footprint::rows_under(Range view_rows) const { return Walk::over(extent_.cells.y, cells_under(0, view_rows)); }

Walk Footprint::columns_under(Range view_columns) const {
  return Walk::over(extent_.cells.x, cells_under(1, view_columns));
}

Window Footprint::given_cells(const Pick& pick) const {
  if (own_grid() != nullptr) return overlay_->under(pick.row, pick.column);
  const auto [rows, columns] = Orientation{pick.augmentation}.shape_in_place(patch_.rows, patch_.columns);
  return {pick.row, pick.column, rows, columns};
}

Window Footprint::core(const Pick& pick) const {
  return own_grid() != nullptr ? overlay_->part_under(pick.row, pick.column, pick.core) : pick.core;
}

void Footprint::write_positions(const Pick& pick, Index stride, std::uint32_t* out) const {
  const auto skipped = Orientation{pick.augmentation}.skipped_by(stride, stride, {patch_.rows, patch_.columns});
  overlay_->write_positions(pick.row, pick.column, stride, out, skipped);
}

MapWindow Footprint::window(const Pick& pick, Index step, Index channel, Strides strides) const {
  const auto window_in = [&](const AxisMap& y, const AxisMap& x, const Window& cells, Strides every) -> MapWindow {
    const auto skipped =
        Orientation{pick.augmentation}.skipped_by(every.rows, every.columns, {cells.rows, cells.columns});
    return {.series = extent_.series,
            .step = step,
            .channel = channel,
            .rows = Walk::over(y, {cells.row + skipped[0], cells.row + cells.rows}, every.rows),
            .columns = Walk::over(x, {cells.column + skipped[1], cells.column + cells.columns}, every.columns)};
  };
  if (field_->is_interpolated() && field_->is_computed(channel)) {
    const Subsample& subsample = field_->spec->subsample;
    const Index stride = subsample.method == Subsample::Method::stride ? subsample.size : 1;
    const View& view = overlay_->job_view();
    return window_in(view.y.cells, view.x.cells, given_cells(pick), {stride, stride});
  }
  if (const CellLists* lists = overlay_ ? overlay_->lists() : nullptr) {
    const auto list = lists->under(pick.row, pick.column);
    return {.series = extent_.series,
            .step = step,
            .channel = channel,
            .rows = {extent_.cells.y, 1},
            .columns = {list->map, std::ssize(list->cells)}};
  }
  return window_in(extent_.cells.y, extent_.cells.x,
                   overlay_ ? overlay_->under(pick.row, pick.column) : given_cells(pick), strides);
}

}  // namespace gridstream
