#include <cmath>

#include "loader/dataset_impl.hpp"
#include "loader/statistics/climatology.hpp"

namespace gridstream {
namespace {

/// The climatology under one plane, subsampled as the plane was.
std::vector<float> baseline_of(Context& context, const SplitPlan& plan, const Climatology& climatology,
                               const Slot& slot, Index field, Index plane) {
  const FieldFormat& format = plan.fields[field].format;
  const Index sample = plane / format.channels / context.fields[field].times();
  const MapWindow window = window_under(context, plan, slot, field, plane);
  std::vector<float> cells(window.rows.count * window.columns.count);
  read_window(*context.pool, climatology.under(window), cells.data());
  if (format.mean_side == 1 && !format.points) return cells;

  std::vector<float> result(format.cells(), missing_cell());
  if (format.points) {
    for (const Point point : slot.fields[field].points[sample]) result[point.place] = cells[point.cell];
    return result;
  }
  std::vector<float> data(cells.size());  // The mean was over the cells where the data is valid.
  read_window(*context.pool, window, data.data());
  std::vector<std::pair<double, double>> sums(result.size());
  for (Index i = 0; i < std::ssize(cells); ++i) {
    if (is_missing(data[i])) continue;
    auto& [sum, count] = sums[i / window.columns.count / format.mean_side * format.columns() +
                              i % window.columns.count / format.mean_side];
    sum += cells[i];
    count += 1;
  }
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = mean_of(sums[i].first, sums[i].second);
  return result;
}

double undo(const Op& op, double x, float baseline) {
  switch (op.kind) {
    case Op::Kind::affine: return x / op.b + op.a;
    case Op::Kind::log1p: return std::expm1(x);
    case Op::Kind::anomaly: return x + baseline;
    default: return x;
  }
}

}  // namespace

MapWindow window_under(const Context& context, const SplitPlan& plan, const Slot& slot, Index field, Index plane) {
  const FieldLayout& layout = plan.fields[field];
  const Extent& extent = plan.selection.fields[field];
  const Index frame = plane / layout.format.channels;
  const Pick& pick = slot.picks[frame / context.fields[field].times()];
  return {extent.series, slot.fields[field].steps[frame], plane % layout.format.channels,
          Walk::over(extent.cells.y, {pick.row, pick.row + plan.sampler.y().patch}, layout.row_stride),
          Walk::over(extent.cells.x, {pick.column, pick.column + plan.sampler.x().patch}, layout.row_stride)};
}

void invert_plane(Context& context, const SplitPlan& plan, const Program& program, const Slot& slot, Index field,
                  Index plane, float* values, Index step) {
  const FieldFormat& format = plan.fields[field].format;
  const auto baseline =
      program.climatology ? baseline_of(context, plan, *program.climatology, slot, field, plane) : std::vector<float>{};
  const std::vector<Op>& ops = program.ops[plane % format.channels];
  for (Index i = 0, cells = format.cells(); i < cells; ++i) {
    double x = values[i * step];
    for (Index op = format.op_count - 1; op >= 0; --op) x = undo(ops[op], x, baseline.empty() ? 0 : baseline[i]);
    values[i * step] = static_cast<float>(x);
  }
}

void invert_field(Context& context, const SplitPlan& plan, const Program& program, const Slot& slot, Index field,
                  std::span<float> values) {
  const FieldFormat& format = plan.fields[field].format;
  const Index step = format.points ? format.channels : 1;
  const auto invert_one = [&](Index plane, const Workers::Stop& /*stop*/) {
    invert_plane(context, plan, program, slot, field, plane,
                 &values[plane / step * step * format.cells() + plane % step], step);
  };
  // A baseline is held outside the pool, so only one at a time.
  context.workers->run(format.planes, program.climatology ? 1 : context.threads, invert_one,
                       [&](Index /*done*/) { context.reporter.poll(); });
}

}  // namespace gridstream
