#include "loader/stream/batch_assembler.hpp"

#include <bitset>
#include <cstring>

#include "core/hash.hpp"
#include "loader/sampling/points.hpp"

namespace gridstream {
namespace {

/// Enough work to dwarf the cost of handing it to a thread, and small enough that a batch has work for many.
constexpr Index kItemCells = 64 * kKiB;
constexpr Index kMostPlanesPerItem = 64;

/// The centres of `count` output cells along one axis: every `stride`th from `origin` on, or the means of `side` cells.
void centres(const ViewAxis& axis, std::optional<double> west, Range patch, Index stride, Index side, Index count,
             double* out) {
  const auto value = [&](Index cell) { return axis.values[cell < axis.size() ? cell : cell - axis.size()]; };
  for (Index i = 0; i < count; ++i) {
    const Index first = patch.begin + i * stride * side;
    const Index cells = std::min(side, patch.end - first);
    double shift = 0;
    for (Index j = 1; j < cells; ++j)
      shift += west ? longitude_difference(value(first), value(first + j)) : value(first + j) - value(first);
    out[i] = value(first) + shift / static_cast<double>(cells);
    if (west && cells > 1) out[i] = wrap_longitude(out[i], *west);
  }
}

}  // namespace

BatchAssembler::BatchAssembler(ChunkPool& pool, const SplitPlan& plan, const Calibration& calibration, Ring& ring)
    : pool_(pool), plan_(plan), calibration_(calibration), ring_(ring), first_items_{0} {
  for (Index field = 0; field < std::ssize(plan.fields); ++field) {
    const FieldFormat& format = plan.fields[field].format;
    planes_per_item_.push_back(
        format.points
            ? plan.footprints[field].field().times() * format.channels
            : std::clamp<Index>(kItemCells / (format.staged_rows * format.staged_columns), 1, kMostPlanesPerItem));
    first_items_.push_back(first_items_.back() + ceil_div(format.planes, planes_per_item_.back()));
    for (Index slot = 0; slot < std::ssize(ring.slots); ++slot) {
      for (Index channel = 0; channel < format.channels; ++channel) {
        const std::vector<Op>& ops = calibration.programs[field].ops[channel];
        std::copy(ops.begin(), ops.end(), ring.device->buffers(slot, field).ops(channel));
      }
    }
  }
}

void BatchAssembler::choose(Index index, const BatchRequest& request) {
  const TraceRange range{"gridstream choose"};
  Slot& slot = ring_.slots[index];
  const Sampler& sampler = plan_.sampler;
  if (!slot.order || slot.order_of != std::pair{request.epoch, request.shuffle}) {
    slot.order = sampler.order(request.shuffle, request.epoch);
    slot.order_of = {request.epoch, request.shuffle};
  }
  const View& view = plan_.view;
  const Weights* weights = calibration_.weights ? &*calibration_.weights : nullptr;
  for (Index sample = 0; sample < std::ssize(slot.picks); ++sample) {
    const auto position = request.schedule->position(request.rank, request.batch, sample);
    Pick& pick = slot.picks[sample];
    pick = sampler.pick(*slot.order, request.epoch, position.value_or(sampler.samples() - 1), weights, slot.weights);
    if (plan_.shuffle.all_fits) pick.anchors_nearby = {0, plan_.anchors.count()};
    if (!position) pick.padding = true;
    slot.samples[sample] = {{plan_.anchors.anchor_step(pick.anchor), view.y.key(pick.row), view.x.key(pick.column)},
                            pick.padding ? Window{} : pick.core,
                            pick.probability,
                            pick.padding};
    for (Index field = 0; field < std::ssize(slot.fields); ++field) describe_sample(slot, sample, field);
  }
}

void BatchAssembler::describe_sample(Slot& slot, Index sample, Index field) const {
  const Pick& pick = slot.picks[sample];
  const FieldData& data = plan_.footprints[field].field();
  const FieldLayout& layout = plan_.fields[field];
  SlotField& out = slot.fields[field];
  for (Index time = 0; time < data.times(); ++time) {
    const Index step = plan_.anchors.step(pick.anchor, field, time);
    out.steps[sample * data.times() + time] = step;
    out.times[sample * data.times() + time] = data.is_static ? kNoTime : data.series.timeline.date(step);
  }
  plan_.anchors.steps_in_use(pick.anchors_nearby, field, out.steps_to_keep[sample]);
  if (!layout.format.points)
    write_coordinates(pick, field, &out.y[sample * layout.y_count()], &out.x[sample * layout.x_count()]);
}

void BatchAssembler::write_coordinates(const Pick& pick, Index field, double* y, double* x) const {
  const FieldLayout& layout = plan_.fields[field];
  const View& view = plan_.view;
  const Footprint& footprint = plan_.footprints[field];
  const Index side = layout.format.mean_side;
  centres(view.y, std::nullopt, {pick.row, pick.row + footprint.rows()}, layout.strides.rows, side, layout.y_count(),
          y);
  centres(view.x, view.west, {pick.column, pick.column + footprint.columns()}, layout.strides.rows, side,
          layout.x_count(), x);
}

MapWindow BatchAssembler::window_of(const Place& place) const {
  const Slot& slot = ring_.slots[place.slot];
  const FieldLayout& layout = plan_.fields[place.field];
  const Footprint& footprint = plan_.footprints[place.field];
  const SlotField& held = slot.fields[place.field];
  const Index frame = place.plane / layout.format.channels;
  const Index sample = frame / footprint.field().times();
  Strides strides = layout.strides;
  if (ring_.device->is_direct(place.field)) strides.columns *= layout.format.column_stride;
  MapWindow window =
      footprint.window(slot.picks[sample], held.steps[frame], place.plane % layout.format.channels, strides);
  window.steps_to_keep = held.steps_to_keep[sample];
  window.once = plan_.shuffle.little_reuse && !layout.format.points && !footprint.field().is_static;
  return window;
}

/// Writes the plane's entry in the table, and returns where its stored values go.
std::byte* BatchAssembler::describe_plane(const Place& place, const MapWindow& window, Index valid_cells) {
  const FieldLayout& layout = plan_.fields[place.field];
  const FieldBuffers& buffers = ring_.device->buffers(place.slot, place.field);
  const Index frame = place.plane / layout.format.channels;
  const Index offset =
      layout.format.cells_offset() + frame * layout.channel_offsets.back() + layout.channel_offsets[window.channel];
  buffers.plane(place.plane) = {window.packing(), offset, valid_cells};
  return buffers.staged + offset;
}

bool BatchAssembler::fill_plane(const Place& place, bool wait, AssemblyCounters& counters) {
  const FieldBuffers& buffers = ring_.device->buffers(place.slot, place.field);
  const FieldFormat& format = buffers.format;
  const MapWindow window = window_of(place);
  const Index cells = window.rows.count * window.columns.count;
  const auto gather_into = [&](const MapWindow& from, auto visit) {
    return gather(pool_, from, wait, counters, visit);
  };
  if (ring_.device->is_direct(place.field)) {
    const Target target{static_cast<std::byte*>(buffers.output) + place.plane * cells * size_bytes(format.dtype),
                        format.mask ? buffers.mask + place.plane * cells : nullptr, window.columns.count, format.dtype,
                        calibration_.programs[place.field].ops[window.channel]};
    if (!gather_into(window, [&](const Rect& rect) { convert_rect(rect, target); })) return false;
  } else {
    std::byte* staged = describe_plane(place, window, cells);
    if (!gather_into(window, [&](const Rect& rect) { copy_rect(rect, staged, window.columns.count); })) return false;
    auto* baseline = reinterpret_cast<std::byte*>(buffers.baseline(place.plane));
    const auto& climatology = calibration_.programs[place.field].climatology;
    if (climatology && !gather_into(climatology->under(window),
                                    [&](const Rect& rect) { copy_rect(rect, baseline, window.columns.count); }))
      return false;
    ring_.device->plane_staged(place.slot, place.field, place.plane);
  }
  counters.gathered_bytes += cells * size_bytes(window.packing().type);
  return true;
}

/// First all that needs no waiting, so that threads which want the same chunks decode different ones.
void BatchAssembler::fill_planes(Index slot, Index field, Range planes, AssemblyCounters& counters) {
  std::bitset<kMostPlanesPerItem> filled;
  for (const bool wait : {false, true}) {
    for (Index i = 0; i < planes.size() && !ring_.slots[slot].cancelled; ++i) {
      if (!filled[i]) filled[i] = fill_plane({slot, field, planes.begin + i}, wait, counters);
    }
  }
}

/// Points are chosen on the host, so that only their values cross the bus.
void BatchAssembler::fill_points(Index index, Index field, Index sample, AssemblyCounters& counters) {
  Slot& slot = ring_.slots[index];
  SlotField& out = slot.fields[field];
  const Index count = plan_.fields[field].x_count();
  const Index columns = plan_.footprints[field].columns();
  const Index cells = plan_.footprints[field].cells();
  const Range planes{sample * planes_per_item_[field], (sample + 1) * planes_per_item_[field]};
  const auto& climatology = calibration_.programs[field].climatology;
  const auto gather_into = [&](const MapWindow& from, auto visit) { gather(pool_, from, true, counters, visit); };

  const std::span validity = std::span{out.validity}.subspan(sample * cells, cells);
  std::fill(validity.begin(), validity.end(), 1);
  for (Index plane = planes.begin; plane < planes.end && !slot.cancelled; ++plane) {
    const MapWindow window = window_of({index, field, plane});
    const auto mark = [&](const Rect& rect) { mark_missing(rect, validity, columns); };
    gather_into(window, mark);
    if (climatology) gather_into(climatology->under(window), mark);
    counters.gathered_bytes += cells * size_bytes(window.packing().type);
  }
  const Pick& pick = slot.picks[sample];
  std::vector<Point>& points = out.points[sample];
  choose_points(validity, count, pick.seed / Digest{}.add(plan_.footprints[field].field().spec->name).value(), points);

  const View& view = plan_.view;
  std::fill_n(&out.y[sample * count], count, std::numeric_limits<double>::quiet_NaN());
  std::fill_n(&out.x[sample * count], count, std::numeric_limits<double>::quiet_NaN());
  for (const Point point : points) {
    out.y[sample * count + point.place] = view.y.values[pick.row + point.cell / columns];
    out.x[sample * count + point.place] = view.x.values[(pick.column + point.cell % columns) % view.x.size()];
  }
  const auto stage = [&](const MapWindow& from, std::byte* staged) {
    std::memset(staged, 0, count * size_bytes(from.packing().type));
    gather_into(from, [&](const Rect& rect) { copy_points(rect, points, columns, staged); });
  };
  for (Index plane = planes.begin; plane < planes.end && !slot.cancelled; ++plane) {
    const MapWindow window = window_of({index, field, plane});
    stage(window, describe_plane({index, field, plane}, window, std::ssize(points)));
    if (climatology)
      stage(climatology->under(window),
            reinterpret_cast<std::byte*>(ring_.device->buffers(index, field).baseline(plane)));
    ring_.device->plane_staged(index, field, plane);
  }
}

void BatchAssembler::fill(Index slot, Index item) {
  const TraceRange range{"gridstream gather"};
  const Stopwatch busy;
  AssemblyCounters counters;
  const Index field = std::upper_bound(first_items_.begin(), first_items_.end(), item) - first_items_.begin() - 1;
  const Index nth = item - first_items_[field];
  const FieldFormat& format = plan_.fields[field].format;
  if (format.points) {
    fill_points(slot, field, nth, counters);
  } else {
    fill_planes(slot, field,
                {nth * planes_per_item_[field], std::min((nth + 1) * planes_per_item_[field], format.planes)},
                counters);
  }
  const Index busy_ns = busy.nanoseconds();
  const std::scoped_lock lock{mutex_};
  totals_.busy_ns += busy_ns;
  totals_.gathered_bytes += counters.gathered_bytes;
  totals_.read_ns += counters.read_ns;
  totals_.decode_ns += counters.decode_ns;
  totals_.stalled_ns += counters.stalled_ns;
  totals_.read_bytes += counters.read_bytes;
  totals_.decoded_bytes += counters.decoded_bytes;
}

AssemblyCounters BatchAssembler::counters() const {
  const std::scoped_lock lock{mutex_};
  return totals_;
}

}  // namespace gridstream
