#include "loader/stream/assembly/sample_maps.hpp"

#include <algorithm>
#include <functional>

#include "config/values.hpp"
#include "core/fail.hpp"
#include "gpu/resample.hpp"
#include "loader/fields/channels/values.hpp"
#include "loader/fields/frozen/link.hpp"
#include "loader/sampling/patches/augment.hpp"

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
  return footprint_.window(pick, plan_.anchors.step(pick.anchor, field_, frame), source_of(of).channel,
                           {stride, stride});
}

SignedChannel SampleMaps::source_of(const SampleChannel& of) const {
  return plan_.vectors[field_].source_of(of.channel, Orientation{of.samples.picks[of.sample].augmentation});
}

std::vector<float> SampleMaps::as_staged(const SampleChannel& of, const MapWindow& window,
                                         std::vector<float> cells) const {
  if (source_of(of).sign < 0) std::transform(cells.begin(), cells.end(), cells.begin(), std::negate{});
  return gathering_orientation(plan_.fields[field_], of.channel, of.samples.picks[of.sample])
      .turned(std::move(cells), {window.rows.count, window.columns.count});
}

std::vector<float> SampleMaps::put_back(const SampleChannel& of, std::vector<float> map) const {
  if (source_of(of).sign < 0) std::transform(map.begin(), map.end(), map.begin(), std::negate{});
  if (format().points) return map;
  const Orientation orientation{of.samples.picks[of.sample].augmentation};
  if (orientation.swaps_axes && format().rows() != format().columns()) {
    fail(ErrorCode::misuse,
         "field '{}': a turned slice of {}x{} has another shape in place; cut square slices, like 0/2x2",
         field().spec->name, format().rows(), format().columns());
  }
  return orientation.turned_back(std::move(map), {format().rows(), format().columns()});
}

std::vector<float> SampleMaps::read(const SampleChannel& of, const MapWindow& window, Time time) const {
  std::vector<float> cells(window.rows.count * window.columns.count);
  read_values(pieces_, footprint_, window, time, cells.data());
  return as_staged(of, window, std::move(cells));
}

std::vector<float> SampleMaps::subsample(const SampleChannel& of, std::vector<float> cells,
                                         const float* baseline) const {
  const FieldLayout& layout = plan_.fields[field_];
  if (!format().is_interpolated() && format().mean_side == 1 && !format().points && baseline == nullptr) return cells;
  // The window holds every cell that points are chosen from, and the host has applied any stride.
  FieldFormat whole = format();
  if (format().points) whole.interpolation = layout.onto_patch;
  whole.staged_columns = ceil_div(footprint_.columns(), layout.strides.rows);
  whole.column_stride = 1;
  std::vector<std::uint32_t> positions(whole.interpolation.positions());
  const Pick& pick = of.samples.picks[of.sample];
  if (whole.is_interpolated() && format().points) footprint_.write_positions(pick, layout.spacing, positions.data());
  if (whole.is_interpolated() && !format().points) write_turned_positions(footprint_, layout, pick, positions.data());
  if (!whole.is_interpolated() && format().points) {
    whole.staged_rows = footprint_.given_cells(pick).rows;
    whole.staged_columns = footprint_.given_cells(pick).columns;
  }

  const auto load = [&](Index at) { return cells[at]; };
  const Plane::Kind kind = layout.kinds[of.channel];
  const Resampler<true, decltype(load)> between{whole, kind, load, baseline, positions.data()};
  const Resampler<false, decltype(load)> on_cells{whole, kind, load, baseline, nullptr};
  const auto value_of = [&](Index cell) {
    const Index row = cell / whole.columns();
    const Index column = cell % whole.columns();
    const ResampledCell found = whole.is_interpolated() ? between(row, column) : on_cells(row, column);
    return baseline != nullptr ? found.baseline : found.value;
  };
  std::vector<float> result(format().cells(), missing_cell());
  if (format().points) {
    for (const Point point : of.samples.points[field_][of.sample]) result[point.place] = value_of(point.cell);
  } else {
    for (Index cell = 0; cell < std::ssize(result); ++cell) result[cell] = value_of(cell);
  }
  return result;
}

bool SampleMaps::has_data(Index channel) const { return !field().is_output || field().frozen->has_data[channel]; }

std::vector<float> SampleMaps::of_twin(const SampleChannel& of, Index frame, bool or_last) const {
  const std::optional<FrozenLink::Twin>& twin = field().frozen->twins[of.channel];
  if (!twin) return {};
  const SampleMaps maps{pieces_, plan_, twin->field, program_};
  if (maps.format().cells() != format().cells()) return {};
  const SampleChannel same{of.samples, of.sample, twin->channel};
  const Time time = time_of(of, frame);
  for (Index own = 0; own < maps.field().frames(); ++own) {
    const bool is_then = time == kNoTime ? amount_of(maps.field().offset_of(own)) == amount_of(field().offset_of(frame))
                                         : maps.time_of(same, own) == time;
    if (is_then) return maps.physical(same, own);
  }
  return or_last ? maps.physical(same, maps.field().times() - 1) : std::vector<float>{};
}

std::vector<float> SampleMaps::physical(const SampleChannel& of, Index frame) const {
  if (has_data(of.channel)) return subsample(of, read(of, window_of(of, frame), time_of(of, frame)));
  if (std::vector<float> cells = of_twin(of, frame, false); !cells.empty()) return cells;
  fail(ErrorCode::misuse,
       "field '{}' is an output, and no input has '{}' at {} to add its differences to; invert them with `previous`",
       field().spec->name, field().channel_name(of.channel), format_time_offset(field().offset_of(frame)));
}

void SampleMaps::restore_missing(const SampleChannel& of, Index frame, std::span<float> map) const {
  const std::vector<float> source = has_data(of.channel) ? physical(of, frame) : of_twin(of, frame, true);
  for (std::size_t i = 0; i < source.size(); ++i) map[i] = is_missing(source[i]) ? source[i] : map[i];
}

std::vector<float> SampleMaps::baseline(const SampleChannel& of, Time time) const {
  if (!has_op(ops(of.channel), Op::Kind::anomaly)) return {};
  MapWindow window = window_of(of, 0);
  std::vector<float> cells(window.rows.count * window.columns.count);
  read_window(pieces_, program_.climatology->under(window, time), cells.data());
  cells = as_staged(of, window, std::move(cells));

  // Where there is data for that time, its mean was over the cells where it is valid, and so was the baseline's.
  const Timeline& timeline = field().series.timeline;
  const Track track = timeline.track_of(window.step);
  window.step = timeline.step_from(time, track);
  const bool has_step = has_data(of.channel) && window.step < track.steps.end && timeline.times[window.step] == time &&
                        footprint_.steps_under(window.step, of.channel);
  return subsample(of, format().mean_side > 1 && has_step ? read(of, window, time) : cells, cells.data());
}

void SampleMaps::announce_physical(const SampleChannel& of, Index frame, Needs& needs) const {
  if (!has_data(of.channel)) return;  // Its twin is an input of the batch, whose pieces have just been read.
  for_each_stored_window(footprint_, window_of(of, frame),
                         [&](const MapWindow& map) { announce(pieces_, map, needs); });
}

void SampleMaps::announce_baseline(const SampleChannel& of, Time time, Needs& needs) const {
  if (has_op(ops(of.channel), Op::Kind::anomaly))
    announce(pieces_, program_.climatology->under(window_of(of, 0), time), needs);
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
  std::vector<float> cells = subsample(of, read(of, window_of(of, 0), time));
  apply_ops(ops(of.channel), cells, nullptr);
  return cells;
}

}  // namespace gridstream
