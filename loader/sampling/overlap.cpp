#include "loader/sampling/overlap.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/transforms.hpp"
#include "config/validate.hpp"
#include "core/text.hpp"
#include "loader/fields/sites.hpp"

namespace gridstream {
namespace {

/// For each member of the anchors, whether the split has a sample of it.
std::vector<bool> members_with_samples(const Anchors& anchors) {
  std::vector<bool> found(anchors.axis().members.count());
  for (const Index step : anchors.steps()) found[anchors.axis().member_of(step)] = true;
  return found;
}

bool axes_share_a_cell(const ViewAxis& a, const ViewAxis& b) {
  std::vector<bool> in_a(std::max(a.cells.end(), b.cells.end()));
  for (Index i = 0; i < a.size(); ++i) in_a[a.cells(i)] = true;
  for (Index i = 0; i < b.size(); ++i) {
    if (in_a[b.cells(i)]) return true;
  }
  return false;
}

/// "3 steps of field 'rain', the first at 2020-01-08T00:00:00".
std::string describe_shared_steps(const FieldData& field, std::span<const Index> steps) {
  const Timeline& timeline = field.series.timeline;
  const Track track = timeline.track_of(steps[0]);
  std::string text = fmt::format("{} of field '{}'", count_of(std::ssize(steps), "step"), field.spec->name);
  if (timeline.has_dates()) {
    text += ", the first at " + format_time(timeline.times[steps[0]], timeline.calendar);
  } else if (timeline.kind != TimeAxis::Kind::none) {
    text += fmt::format(", the first at step {}", steps[0] - track.steps.begin);
  }
  if (!field.series.members.names.empty()) text += " in " + field.series.members.describe(track.member);
  return text;
}

/// A climatology is of the whole grid, so another region does not keep a split's values out of it.
void require_own_climatology(const OpenedJob& opened, const SplitPlan& held_out, const SplitPlan& train) {
  const Job& job = opened.job();
  if (find_training_split(job) != find_split(job, train.spec->name)) return;
  for (Index field = 0; field < std::ssize(opened.fields()); ++field) {
    const Field& spec = *opened.fields()[field].spec;
    if (find_transform<Anomaly>(spec) == nullptr || shared_steps(opened, held_out, train, field).empty()) continue;
    fail_at(job.origin, key_of(spec, "transform"),
            fmt::format("anomaly: the climatology of the cells of split '{0}' would come from their own values, since "
                        "it shares times with split 'train'; give the two separate times, or set {1} = true",
                        held_out.spec->name, key_of(*held_out.spec, "may_overlap")));
  }
}

void require_apart(const OpenedJob& opened, const SplitPlan& held_out, const SplitPlan& train) {
  if (!share_a_cell(held_out, train)) return require_own_climatology(opened, held_out, train);
  const auto is_by_position = [](const Region& region) { return region.lat || region.lon; };
  const bool has_boxes = !opened.grid_field().series.grid->is_rectilinear() && !train.view.is_flat &&
                         (is_by_position(held_out.spec->region) || is_by_position(train.spec->region));
  for (Index field = 0; field < std::ssize(opened.fields()); ++field) {
    const std::vector<Index> steps = shared_steps(opened, held_out, train, field);
    if (steps.empty()) continue;
    fail_at(opened.job().origin, "split." + held_out.spec->name,
            fmt::format("is held out, but shares {} with split 'train' in {}{}; give the two separate times, "
                        "{} or regions{}, or set may_overlap = true in the held-out split",
                        has_sites(opened) ? "sites" : "cells", describe_shared_steps(opened.fields()[field], steps),
                        has_boxes ? ", since on this grid a region is the box of rows and columns around it" : "",
                        has_sites(opened) ? "sites" : "members", has_boxes ? " in y and x" : ""));
  }
}

}  // namespace

std::vector<Index> shared_steps(const OpenedJob& opened, const SplitPlan& a, const SplitPlan& b, Index field) {
  const FieldData& data = opened.fields()[field];
  // Where no field has times, the leading field's one step stands for the one time that there is.
  if (data.is_static && &data != &opened.anchor_field()) return {};

  const std::vector<bool> members_of_a = members_with_samples(a.anchors);
  const std::vector<bool> members_of_b = members_with_samples(b.anchors);
  std::vector<bool> is_shared(data.series.members.count());
  for (std::size_t member = 0; member < members_of_a.size(); ++member) {
    if (members_of_a[member] && members_of_b[member]) is_shared[data.own_members[member]] = true;
  }

  const Extent times_of_a = steps_in(opened, *a.spec, data.series);
  const Extent times_of_b = steps_in(opened, *b.spec, data.series);
  std::vector<Index> steps;
  for (Index number = 0; number < data.series.timeline.track_count(); ++number) {
    const Track track = data.series.timeline.track(number);
    for (Index step = track.steps.begin; is_shared[track.member] && step < track.steps.end; ++step) {
      if (times_of_a.has(step) && times_of_b.has(step)) steps.push_back(step);
    }
  }
  return steps;
}

bool share_a_cell(const SplitPlan& a, const SplitPlan& b) {
  return axes_share_a_cell(a.view.y, b.view.y) && axes_share_a_cell(a.view.x, b.view.x);
}

bool must_lie_apart(const Split& split, const Split& other) {
  return is_held_out(split) && !split.may_overlap && lower(other.name) == "train";
}

void require_held_out_apart(const OpenedJob& opened, std::span<const SplitPlan> splits) {
  for (const SplitPlan& split : splits) {
    for (const SplitPlan& other : splits) {
      if (must_lie_apart(*split.spec, *other.spec)) require_apart(opened, split, other);
    }
  }
}

}  // namespace gridstream
