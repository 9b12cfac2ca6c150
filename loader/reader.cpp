#include "gridstream/reader.hpp"

#include "config/derived.hpp"
#include "config/validate.hpp"
#include "core/fail.hpp"
#include "loader/cache/revisions.hpp"
#include "loader/dataset_impl.hpp"
#include "loader/hold/sweep.hpp"
#include "loader/memory/memory_plan.hpp"
#include "loader/read/extent_sources.hpp"

namespace gridstream {
namespace {

void require_data(const FieldData& field) {
  if (!field.is_output) return;
  fail(ErrorCode::misuse, "field '{}' is an output, so there is nothing to read; give it files", field.spec->name);
}

void require_files(const Field& field) {
  if (field.files.empty())
    fail(ErrorCode::misuse, "field '{}' is computed, so there is nothing to read; name a field that has files",
         field.name);
}

/// The job with only one field and one split, so that no other files are opened.
Job narrowed(Job whole, std::string_view field, std::string_view split) {
  Job job = validated(std::move(whole));
  // A split's `select` applies here if it names the field's own members, or the sites of the grid that it lies on.
  const Field& own = job.fields[field.empty() ? 0 : find_field(job, field)];
  const auto is_for_others = [&](const auto& entry) {
    const auto has_it = [&](const Field& one) {
      return std::count(one.samples.begin(), one.samples.end(), entry.first) > 0;
    };
    return !has_it(own) && (own.grid != GridUse::same || std::any_of(job.fields.begin(), job.fields.end(), has_it));
  };
  for (Split& each : job.splits) std::erase_if(each.select, is_for_others);
  job.fields = {own};
  job.splits = {job.splits[split_or_default(job, split)]};
  require_files(job.fields[0]);
  job.fields[0] = with_stored_vars(job.fields[0]);  // A reader gives stored values only.
  job.fields[0].derived.clear();
  job.fields[0].computed.clear();
  job.fields[0].transform.clear();
  if (job.fields[0].match) job.fields[0].times.clear();
  job.fields[0].grid = GridUse::same;
  job.fields[0].margin = 0;
  job.grid.reset();
  job.fields[0].subsample.apart_from.clear();
  job.splits[0].importance.reset();
  job.splits[0].augment.reset();
  job.statistics = {};
  return job;
}

Series without_derived_variables(Series series) {
  std::erase_if(series.variables, [](const Variable& variable) { return variable.is_derived; });
  const std::vector<Channel> channels = std::exchange(series.channels, {});
  for (Index number = 0; number < std::ssize(series.variables); ++number) {
    Range& own = series.variables[number].channels;
    for (Index channel = own.begin; channel < own.end; ++channel)
      series.channels.emplace_back(channels[channel]).variable = number;
    own = {std::ssize(series.channels) - own.size(), std::ssize(series.channels)};
  }
  return series;
}

/// The step of a track that has just this time.
std::optional<Index> step_with_time(const Timeline& timeline, const Track& track, Time time) {
  const Index found = timeline.step_from(time, track);
  return found < track.steps.end && timeline.times[found] == time ? std::optional{found} : std::nullopt;
}

void require_job_grid(const FieldData& field) {
  if (field.spec->grid == GridUse::same) return;
  fail(ErrorCode::misuse, "keys count the cells of the job's grid, and field '{}' has another; use its y and x",
       field.spec->name);
}

/// What a reader that belongs to no dataset reads with.
struct OwnParts {
  OwnParts(Job job, Hooks hooks)
      : reporter(std::move(hooks)),
        opened(std::move(job), reporter),
        selection(select(opened, opened.job().splits[0], view_of(opened, opened.job().splits[0]), reporter)),
        engine(plan_memory({.budget_bytes = opened.job().memory.host_bytes,
                            .index_bytes = opened.index_bytes() + selection.view.own_list_bytes,
                            .series = {selection.fields[0].series}}),
               threads_for(opened.job()), reporter) {
    watch_stores(opened.fields()[0].series);
    cache::require_unrevised(opened, reporter);
  }

  Reporter reporter;
  const OpenedJob opened;
  const Selection selection;
  Engine engine;
};

}  // namespace

struct Reader::Impl {
  std::shared_ptr<const void> owner;  ///< Of the others.
  Engine& engine;
  const View& view;
  const Extent& extent;
  const AnchorAxis& anchors;
  const FieldData& field;
};

Reader::Reader(Job job, std::string_view field, std::string_view split, Hooks hooks) {
  if (!job.frozen.empty()) {  // Its fields cannot be opened apart from each other.
    job.device = "cpu";
    impl_ = Dataset{std::move(job), std::move(hooks)}.reader(field, split).impl_;
    return;
  }
  const auto own =
      share_in_this_process(std::make_unique<OwnParts>(narrowed(std::move(job), field, split), std::move(hooks)));
  impl_ = std::make_shared<Impl>(Impl{own, own->engine, own->selection.view, own->selection.fields[0],
                                      own->opened.anchor_axis(), own->opened.fields()[0]});
}

Reader Dataset::reader(std::string_view field, std::string_view split) const {
  const Job& job = impl_->opened().job();
  const SplitPlan& plan = impl_->plan().splits[split_or_default(job, split)];
  const Index number = field.empty() ? 0 : find_field(job, field);
  require_data(impl_->opened().fields()[number]);
  const Footprint& footprint = plan.footprints[number];
  require_files(*footprint.field().spec);
  const FieldData& data = footprint.field();
  struct Owner {
    std::shared_ptr<const Impl> dataset;
    Extent extent;
    Series stored_variables;
  };
  const auto owner = std::make_shared<Owner>(Owner{impl_.shared(), footprint.extent()});
  Extent& extent = owner->extent;
  if (data.stored_series) {
    // It gives the steps that the files have, and not the times that samples ask for.
    extent = steps_in(impl_->opened(), *plan.spec, *data.stored_series);
    extent.cells = footprint.extent().cells;
    extent.rows = footprint.extent().rows;
    extent.columns = footprint.extent().columns;
  }
  if (!data.derivations.empty()) extent.series = &(owner->stored_variables = without_derived_variables(*extent.series));
  return Reader{std::make_shared<Reader::Impl>(
      Reader::Impl{owner, impl_->engine(), plan.stored_view(number), extent, impl_->opened().anchor_axis(), data})};
}

ClimatologyMaps Dataset::climatology(std::string_view field) const {
  require_unforked();
  const Job& job = impl_->opened().job();
  const Index number = impl_->opened().field_or_default(field);
  const bool has_frozen_means = impl_->opened().fields()[number].frozen != nullptr;
  const SplitPlan& plan = impl_->values_plan().splits[has_frozen_means ? 0 : training_split(job)];
  struct Owner {
    std::shared_ptr<const Impl> dataset;
    std::shared_ptr<const Climatology> climatology;
    Extent extent;
  };
  const auto owner = std::make_shared<Owner>(
      Owner{impl_.shared(), impl_->calibrator_.climatology(number), plan.footprints[number].extent()});
  const Periods& periods = owner->climatology->periods();
  owner->extent.series = &owner->climatology->tested_series(impl_->engine().reporter());
  owner->extent.steps = {0, periods.count()};
  owner->extent.kept = nullptr;
  return {periods.numbers(), Reader{std::make_shared<Reader::Impl>(
                                 Reader::Impl{owner, impl_->engine(), plan.stored_view(number), owner->extent,
                                              impl_->opened().anchor_axis(), plan.footprints[number].field()})}};
}

Reader::Shape Reader::shape() const {
  const Extent& extent = impl_->extent;
  return {extent.steps.size(), std::ssize(extent.series->channels), extent.rows, extent.columns};
}

std::vector<std::string> Reader::channels() const {
  std::vector<std::string> names;
  for (const Channel& channel : impl_->extent.series->channels) names.push_back(channel.name);
  return names;
}

std::vector<Time> Reader::times() const {
  const Extent& extent = impl_->extent;
  const Timeline& timeline = extent.series->timeline;
  if (!timeline.has_dates()) return {};
  return {timeline.times.begin() + extent.steps.begin, timeline.times.begin() + extent.steps.end};
}

Calendar Reader::calendar() const { return impl_->extent.series->timeline.calendar; }
std::span<const double> Reader::y() const { return impl_->view.y_shown(); }
std::span<const double> Reader::x() const { return impl_->view.x_shown(); }

Reader::Shape Reader::index_of(const Key& key) const {
  const Extent& extent = impl_->extent;
  const FieldData& field = impl_->field;
  const AnchorAxis& anchors = impl_->anchors;
  require_job_grid(field);
  const Timeline& timeline = extent.series->timeline;
  std::optional<Index> step;
  if (Range{0, anchors.steps()}.contains(key.step)) {
    const Time time = anchors.time_of(key.step);
    const auto track =
        timeline.latest_track(field.own_members[anchors.member_of(key.step)], time - field.spec->delay.count());
    if (track) step = field.is_static ? track->steps.begin : step_with_time(timeline, *track, time);
  }
  const auto row = impl_->view.y.find_key(key.row);
  const auto column = impl_->view.x.find_key(key.column);
  if (step && extent.steps.contains(*step) && row && column) return {*step - extent.steps.begin, 0, *row, *column};
  fail(ErrorCode::not_found, "key {},{},{} lies outside this reader's {}; make the reader for the key's split",
       key.step, key.row, key.column, row && column ? "times" : "region");
}

Key Reader::key_of(const Shape& index) const {
  const Extent& extent = impl_->extent;
  const Shape all = shape();
  for (int axis = 0; axis < 4; ++axis) {
    if (index[axis] >= 0 && index[axis] < all[axis]) continue;
    fail(ErrorCode::not_found, "there is no index {} among the {} of axis {}; keep it inside shape()", index[axis],
         all[axis], axis);
  }
  require_job_grid(impl_->field);
  const Timeline& timeline = extent.series->timeline;
  const Index own_step = extent.steps.begin + index[0];
  const AnchorAxis& anchors = impl_->anchors;
  const std::vector<Index>& members = impl_->field.own_members;
  const auto member = std::find(members.begin(), members.end(), timeline.track_of(own_step).member);
  const auto moment = step_with_time(anchors.timeline, anchors.timeline.track(0), timeline.times[own_step]);
  if (!moment || member == members.end()) {
    fail(ErrorCode::not_found,
         "step {} of this reader has no time among the anchors'; use a reader of the field that changes most",
         index[0]);
  }
  return {anchors.step_of(*moment, member - members.begin()), impl_->view.y.key(index[2]), impl_->view.x.key(index[3])};
}

void Reader::read(const Shape& start, const Shape& count, std::span<float> out) const {
  require_unforked();
  const Shape all = shape();
  for (int axis = 0; axis < 4; ++axis) {
    if (start[axis] < 0 || count[axis] < 0 || start[axis] > all[axis] || count[axis] > all[axis] - start[axis]) {
      fail(ErrorCode::misuse,
           "read: {} cells from {} on do not lie within the {} of axis {}; keep the box inside shape()", count[axis],
           start[axis], all[axis], axis);
    }
  }
  if (std::ssize(out) != product(count))
    fail(ErrorCode::misuse, "read: got room for {} cells, and the box has {}; make them equal", out.size(),
         product(count));
  if (out.empty()) return;
  const Extent& extent = impl_->extent;
  Engine& engine = impl_->engine;
  const Range steps{extent.steps.begin + start[0], extent.steps.begin + start[0] + count[0]};
  const Walk rows = Walk::over(extent.cells.y, {start[2], start[2] + count[2]});
  const Walk columns = Walk::over(extent.cells.x, {start[3], start[3] + count[3]});
  const auto window_of = [&](Index plane) -> MapWindow {
    return {extent.series, steps.begin + plane / count[1], start[1] + plane % count[1], rows, columns, {&steps, 1}};
  };
  const auto read_plane = [&](Index plane) {
    read_window(engine.pieces(), window_of(plane), &out[plane * count[2] * count[3]]);
  };
  engine.run(count[0] * count[1], engine.threads(), read_plane,
             [&](Index plane, Needs& needs) { announce(engine.pieces(), window_of(plane), needs); });
}

void Reader::scan(const std::function<void(const Shape&, const Shape&, std::span<const float>)>& visit) const {
  require_unforked();
  Engine& engine = impl_->engine;
  const Extent& extent = impl_->extent;
  Extent every_step = extent;
  every_step.kept = nullptr;
  const Sweep sweep{every_step};
  const ThreadLease lease = sweep.lease_threads(engine);
  sweep.read_all(engine, "reading", lease.threads, [&](const Sweep::Strip& strip) {
    visit({strip.step - extent.steps.begin, strip.channel, strip.rows.begin, strip.columns.begin},
          {1, 1, strip.rows.size(), strip.columns.size()}, strip.cells);
  });
}

}  // namespace gridstream
