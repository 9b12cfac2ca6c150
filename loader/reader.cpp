#include "gridstream/reader.hpp"

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "loader/dataset_impl.hpp"
#include "loader/engine/memory_plan.hpp"
#include "loader/engine/sweep.hpp"

namespace gridstream {
namespace {

/// The job with only one field and one split, so that no other files are opened.
Job narrowed(Job whole, std::string_view field, std::string_view split) {
  Job job = validated(std::move(whole));
  job.fields = {job.fields[field.empty() ? 0 : find_field(job, field)]};
  job.splits = {job.splits[split.empty() ? 0 : find_split(job, split)]};
  job.splits[0].importance.reset();
  job.statistics = {};
  return job;
}

}  // namespace

struct Reader::Impl {
  [[nodiscard]] const Extent& extent() const { return selection.fields[field]; }

  std::shared_ptr<Context> context;
  Selection selection;
  Index field = 0;
};

Reader::Reader(Job job, std::string_view field, std::string_view split, Hooks hooks) {
  const auto context =
      share_in_this_process(std::make_unique<Context>(narrowed(std::move(job), field, split), std::move(hooks)));
  impl_ = std::make_shared<Impl>(Impl{context, select(*context, context->job.splits[0])});
  context->start(plan_memory({.budget_bytes = context->job.memory.host_bytes,
                              .index_bytes = context->index_bytes,
                              .series = {impl_->extent().series}}));
}

Reader Dataset::reader(std::string_view field, std::string_view split) const {
  const Job& job = impl_->context.job;
  return Reader{std::make_shared<Reader::Impl>(
      Reader::Impl{{impl_, &impl_->context},
                   impl_->plan.splits[split.empty() ? 0 : find_split(job, split)].selection,
                   field.empty() ? 0 : find_field(job, field)})};
}

Reader::Shape Reader::shape() const {
  const Extent& extent = impl_->extent();
  return {extent.steps.size(), std::ssize(extent.series->channels), extent.rows, extent.columns};
}

std::vector<std::string> Reader::channels() const {
  std::vector<std::string> names;
  for (const Channel& channel : impl_->extent().series->channels) names.push_back(channel.name);
  return names;
}

std::vector<Time> Reader::times() const {
  const Extent& extent = impl_->extent();
  const Timeline& timeline = extent.series->timeline;
  if (!timeline.has_dates()) return {};
  return {timeline.times.begin() + extent.steps.begin, timeline.times.begin() + extent.steps.end};
}

Calendar Reader::calendar() const { return impl_->extent().series->timeline.calendar; }
std::span<const double> Reader::y() const { return impl_->selection.view.y.values; }
std::span<const double> Reader::x() const { return impl_->selection.view.x.values; }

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
  const Extent& extent = impl_->extent();
  Context& context = *impl_->context;
  const Range steps{extent.steps.begin + start[0], extent.steps.begin + start[0] + count[0]};
  const Walk rows = Walk::over(extent.cells.y, {start[2], start[2] + count[2]});
  const Walk columns = Walk::over(extent.cells.x, {start[3], start[3] + count[3]});
  const auto read_plane = [&](Index plane, const Workers::Stop& /*stop*/) {
    read_window(
        *context.pool,
        {extent.series, steps.begin + plane / count[1], start[1] + plane % count[1], rows, columns, {&steps, 1}},
        &out[plane * count[2] * count[3]]);
  };
  context.workers->run(count[0] * count[1], context.threads, read_plane,
                       [&](Index /*done*/) { context.reporter.poll(); });
}

void Reader::scan(const std::function<void(const Shape&, const Shape&, std::span<const float>)>& visit) const {
  require_unforked();
  Context& context = *impl_->context;
  const Extent& extent = impl_->extent();
  Extent every_step = extent;
  every_step.kept = nullptr;
  const Sweep sweep{every_step};
  const Sweep::ThreadLease lease = sweep.lease_threads(context);
  const auto scan_tile = [&](Index tile, const Workers::Stop& stop) {
    sweep.read(*context.pool, sweep.tile(tile), {}, stop, [&](const Sweep::Strip& strip) {
      visit({strip.step - extent.steps.begin, strip.channel, strip.rows.begin, strip.columns.begin},
            {1, 1, strip.rows.size(), strip.columns.size()}, strip.cells);
    });
  };
  Progress progress{context.reporter, "reading", sweep.tiles()};
  context.workers->run(sweep.tiles(), lease.threads, scan_tile, [&](Index done) { progress.update(done); });
}

}  // namespace gridstream
