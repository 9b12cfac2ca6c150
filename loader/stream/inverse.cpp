#include "loader/stream/inverse.hpp"

#include <cmath>

namespace gridstream {
namespace {

double undo(const Op& op, double x, float baseline) {
  switch (op.kind) {
    case Op::Kind::affine: return x / op.b + op.a;
    case Op::Kind::log1p: return std::expm1(x);
    case Op::Kind::anomaly: return x + baseline;
    default: return x;
  }
}

}  // namespace

Index Inverse::sample_of(Index plane) const {
  return plane / format().channels / plan_.footprints[field_].field().times();
}

MapWindow Inverse::window_under(const PickedSamples& samples, Index plane) const {
  const Footprint& footprint = plan_.footprints[field_];
  const Pick& pick = samples.picks[sample_of(plane)];
  const Index time = plane / format().channels % footprint.field().times();
  const Index stride = plan_.fields[field_].strides.rows;
  return footprint.window(pick, plan_.anchors.step(pick.anchor, field_, time), plane % format().channels,
                          {stride, stride});
}

/// The climatology under one plane, subsampled as the plane was.
std::vector<float> Inverse::baseline_of(const PickedSamples& samples, Index plane) const {
  const MapWindow window = window_under(samples, plane);
  std::vector<float> cells(window.rows.count * window.columns.count);
  read_window(engine_.pool(), program_.climatology->under(window), cells.data());
  const Index side = format().mean_side;
  if (side == 1 && !format().points) return cells;

  std::vector<float> result(format().cells(), missing_cell());
  if (format().points) {
    for (const Point point : samples.points[field_][sample_of(plane)]) result[point.place] = cells[point.cell];
    return result;
  }
  std::vector<float> data(cells.size());  // The mean was over the cells where the data is valid.
  read_window(engine_.pool(), window, data.data());
  std::vector<std::pair<double, double>> sums(result.size());
  for (Index i = 0; i < std::ssize(cells); ++i) {
    if (is_missing(data[i])) continue;
    const Index row = i / window.columns.count / side;
    const Index column = i % window.columns.count / side;
    auto& [sum, count] = sums[row * format().columns() + column];
    sum += cells[i];
    count += 1;
  }
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = mean_of(sums[i].first, sums[i].second);
  return result;
}

void Inverse::invert_plane(const PickedSamples& samples, Index plane, float* values, Index step) const {
  const auto baseline = program_.climatology ? baseline_of(samples, plane) : std::vector<float>{};
  const std::vector<Op>& ops = program_.ops[plane % format().channels];
  const Index cells = format().cells();
  for (Index i = 0; i < cells; ++i) {
    double x = values[i * step];
    for (auto op = ops.rbegin(); op != ops.rend(); ++op) x = undo(*op, x, baseline.empty() ? 0 : baseline[i]);
    values[i * step] = static_cast<float>(x);
  }
}

void Inverse::invert(const PickedSamples& samples, std::span<float> values) const {
  const Index step = format().points ? format().channels : 1;  // Points have their channels last.
  const auto invert_one = [&](Index plane, const Workers::Stop& /*stop*/) {
    const Index first = plane / step * step * format().cells() + plane % step;
    invert_plane(samples, plane, &values[first], step);
  };
  // A baseline is held outside the pool, so only one at a time.
  engine_.run(format().planes, program_.climatology ? 1 : engine_.threads(), invert_one);
}

}  // namespace gridstream
