#include "loader/stream/sample_maps.hpp"

#include "config/values.hpp"
#include "core/fail.hpp"
#include "loader/sampling/fields/values.hpp"

namespace gridstream {

Time SampleMaps::time_at(const SampleChannel& of, const TimeOffset& offset) const {
  const auto time = footprint_.time_from(plan_.anchors.anchor_step(of.samples.picks[of.sample].anchor), offset);
  if (time) return *time;
  fail(ErrorCode::misuse, "an offset of {} steps goes past the data, whose steps have no one length; give a duration",
       amount_of(offset));
}

Time SampleMaps::time_of(const SampleChannel& of, Index frame) const {
  return footprint_.time(plan_.anchors.anchor_step(of.samples.picks[of.sample].anchor), frame);
}

MapWindow SampleMaps::window_of(const SampleChannel& of, Index frame) const {
  const Pick& pick = of.samples.picks[of.sample];
  const Index stride = plan_.fields[field_].strides.rows;
  return footprint_.window(pick, plan_.anchors.step(pick.anchor, field_, frame), of.channel, {stride, stride});
}

std::vector<float> SampleMaps::read(const MapWindow& window, Time time) const {
  std::vector<float> cells(window.rows.count * window.columns.count);
  read_values(pool_, footprint_, window, time, cells.data());
  return cells;
}

std::vector<float> SampleMaps::interpolated(const SampleChannel& of, std::span<const float> cells) const {
  const FieldFormat::Interpolation& onto = format().interpolation;
  const Pick& pick = of.samples.picks[of.sample];
  std::vector<std::uint32_t> positions(onto.positions());
  footprint_.overlay()->write_positions(pick.row, pick.column, plan_.fields[field_].spacing, positions.data());
  std::vector<float> result;
  result.reserve(format().cells());
  for (Index row = 0; row < onto.rows; ++row) {
    for (Index column = 0; column < onto.columns; ++column) {
      result.push_back(interpolate([&](Index at) { return cells[at]; }, format().staged_columns,
                                   onto.y_of(positions.data(), row, column), onto.x_of(positions.data(), row, column)));
    }
  }
  return result;
}

/// `cells` are those of a window.
std::vector<float> SampleMaps::subsample(const SampleChannel& of, std::vector<float> cells) const {
  if (format().is_interpolated()) return interpolated(of, cells);
  const Index side = format().mean_side;
  if (side == 1 && !format().points) return cells;
  std::vector<float> result(format().cells(), missing_cell());
  if (format().points) {
    for (const Point point : of.samples.points[field_][of.sample]) result[point.place] = cells[point.cell];
    return result;
  }
  std::vector<std::pair<double, double>> sums(result.size());
  for (Index i = 0; i < std::ssize(cells); ++i) {
    if (is_missing(cells[i])) continue;
    const Index row = i / format().staged_columns / side;
    const Index column = i % format().staged_columns / side;
    auto& [sum, count] = sums[row * format().columns() + column];
    sum += cells[i];
    count += 1;
  }
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = mean_of(sums[i].first, sums[i].second);
  return result;
}

std::vector<float> SampleMaps::physical(const SampleChannel& of, Index frame) const {
  return subsample(of, read(window_of(of, frame), time_of(of, frame)));
}

std::vector<float> SampleMaps::baseline(const SampleChannel& of, Time time) const {
  if (!has_op(ops(of.channel), Op::Kind::anomaly)) return {};
  MapWindow window = window_of(of, 0);
  std::vector<float> cells(window.rows.count * window.columns.count);
  read_window(pool_, program_.climatology->under(window, time), cells.data());

  // Where there is data for that time, its mean was over the cells where it is valid, and so was the baseline's.
  const Timeline& timeline = field().series.timeline;
  const Track track = timeline.track_of(window.step);
  window.step = timeline.step_from(time, track);
  const bool has_data = window.step < track.steps.end && timeline.times[window.step] == time &&
                        footprint_.steps_under(window.step, of.channel);
  if (format().mean_side > 1 && has_data) {
    const std::vector<float> data = read(window, time);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (is_missing(data[i])) cells[i] = missing_cell();
    }
  }
  return subsample(of, std::move(cells));
}

std::vector<float> SampleMaps::reference(const SampleChannel& of) const {
  const std::span<const Op> all = ops(of.channel);
  const Index place = difference_place(all.data(), std::ssize(all));
  if (place == std::ssize(all)) return {};
  const Index frame = field().reference_of(0);
  const Time time = time_of(of, frame);
  std::vector<float> cells = physical(of, frame);
  const auto means = has_op(all.first(place), Op::Kind::anomaly) ? baseline(of, time) : std::vector<float>{};
  apply_ops(all.first(place), cells, means.data());
  return cells;
}

std::vector<float> SampleMaps::computed(const SampleChannel& of, Time time) const {
  std::vector<float> cells = subsample(of, read(window_of(of, 0), time));
  apply_ops(ops(of.channel), cells, nullptr);
  return cells;
}

}  // namespace gridstream
