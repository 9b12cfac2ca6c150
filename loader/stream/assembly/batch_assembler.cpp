#include "loader/stream/assembly/batch_assembler.hpp"

#include <bitset>
#include <memory>

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/threads/interruption.hpp"
#include "loader/fields/channels/values.hpp"
#include "loader/memory/piece_shape.hpp"
#include "loader/sampling/patches/augment.hpp"
#include "loader/sampling/patches/points_apart.hpp"
#include "readers/cf/values/packing_rules.hpp"

namespace gridstream {
namespace {

/// Enough work to dwarf the cost of handing it to a thread, and small enough that a batch has work for many.
constexpr Index kItemCells = 64 * kKiB;
/// Where pieces are blocks, neighbouring maps share one. Items of several blocks keep threads out of each other's way.
constexpr Index kItemCellsOfBlocks = 512 * kKiB;
constexpr Index kMostTasksPerItem = 64;
/// A window up to this size is put together before it is turned. That is among a thread's own memory.
constexpr Index kMostJoinedBytes = 256 * kKiB;
/// Of the inputs of an expression together. They stay in the second-level cache, and are among a thread's own memory.
constexpr Index kWorkedOutCells = 32 * kKiB;

/// The centres of `count` output cells along one axis: every `stride`th from `origin` on, or the means of `side` cells.
void centres(const ViewAxis& axis, std::optional<double> west, Range patch, Index stride, Index side, Index count,
             double* out) {
  const auto value = [&](Index cell) { return axis.values[cell < axis.size() ? cell : cell % axis.size()]; };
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

/// On the globe, between some cells of a flat grid.
Place middle_of(const View& view, Range cells) {
  Vector3 sum;
  bool has_negative_longitude = false;
  for (Index cell = cells.begin; cell < cells.end; ++cell) {
    const Place place{view.latitudes[cell], view.longitudes[cell]};
    if (!place.is_known()) continue;
    const Vector3 centre = Vector3::of(place);
    sum = {sum.x + centre.x, sum.y + centre.y, sum.z + centre.z};
    has_negative_longitude = has_negative_longitude || place.longitude < 0;
  }
  if (sum.length() == 0) return {};
  return {std::atan2(sum.z, std::hypot(sum.x, sum.y)) / kRadiansPerDegree,
          wrap_longitude(std::atan2(sum.y, sum.x) / kRadiansPerDegree, has_negative_longitude ? -180 : 0)};
}

/// As centres(), for the latitudes and longitudes of a flat grid.
void positions(const View& view, Range patch, Index stride, Index side, Index count, double* latitudes,
               double* longitudes) {
  for (Index i = 0; i < count; ++i) {
    const Index first = patch.begin + i * stride * side;
    const Place place = side == 1 ? Place{view.latitudes[first], view.longitudes[first]}
                                  : middle_of(view, {first, std::min(first + side, patch.end)});
    latitudes[i] = place.latitude;
    longitudes[i] = place.longitude;
  }
}

}  // namespace

BatchAssembler::BatchAssembler(const Sources& sources, Ring& ring)
    : pieces_(sources.engine.pieces()),
      disk_pool_(sources.engine.disk_pool()),
      plan_(sources.plan),
      shuffle_(sources.shuffle),
      calibration_(sources.calibration),
      tally_(sources.tally),
      ring_(ring) {
  for (Index field = 0; field < std::ssize(plan_.fields); ++field) {
    const FieldFormat& format = plan_.fields[field].format;
    add_items(field, sources.engine.threads());
    for (std::vector<Op>& ops : direct_ops_.emplace_back(calibration_.programs[field].ops))
      std::erase_if(ops, [](const Op& op) { return op.kind == Op::Kind::none; });
    for (Index slot = 0; slot < std::ssize(ring.slots); ++slot) {
      for (Index channel = 0; channel < format.channels; ++channel) {
        const std::vector<Op>& ops = calibration_.programs[field].ops[channel];
        std::copy(ops.begin(), ops.end(), ring.device->buffers(slot, field).ops(channel));
      }
    }
  }
}

void BatchAssembler::add_items(Index field, Index threads) {
  const FieldFormat& format = plan_.fields[field].format;
  if (format.points) {
    // Points that keep apart from another field's are drawn in that field's task.
    const Index samples =
        field_kept_apart_from(plan_.footprints, field) ? 0 : format.planes / format.times / format.channels;
    items_.add_field(samples, 1);
    return;
  }
  const Index planes_per_task = format.reference == FieldFormat::Reference::none ? 1 : format.times;
  const Index tasks = format.planes / planes_per_task;
  const Index cells_per_task =
      saturating_mul(planes_per_task, std::max(product({format.staged_rows, format.staged_columns}), format.cells()));
  const auto& variables = plan_.footprints[field].field().series.variables;
  const bool has_blocks = !variables.empty() && PieceShape::in_pool(variables[0].segments[0].source).is_block;
  const Index item_cells = has_blocks ? kItemCellsOfBlocks : kItemCells;
  // Whole maps that go straight into place share a block with the next, which one thread decodes only once.
  const Index least = reads_once(field) && cells_per_task >= kItemCellsOfBlocks ? tasks / (4 * threads) : 1;
  items_.add_field(tasks, std::clamp<Index>(std::max(item_cells / cells_per_task, least), 1, kMostTasksPerItem));
}

bool BatchAssembler::reads_once(Index field) const {
  // Going through the pool costs a third more, so it pays from that share of hits on.
  constexpr double kLeastWaste = 0.7;
  const FieldData& data = plan_.footprints[field].field();
  return shuffle_.little_reuse && shuffle_.waste() > kLeastWaste && !plan_.fields[field].format.points &&
         !data.is_static && !data.follows_anchors && !plan_.footprints[field].resident_bytes();
}

void BatchAssembler::describe(Index index) {
  const TraceRange range{"gridstream choose"};
  Slot& slot = ring_.slots[index];
  const View& view = plan_.view;
  for (Index sample = 0; sample < std::ssize(slot.picks); ++sample) {
    const Pick& pick = slot.picks[sample];
    const Pick whole = plan_.slice.to_patch(pick);
    slot.samples[sample] = {{plan_.anchors.anchor_step(pick.anchor), view.y.key(whole.row), view.x.key(whole.column)},
                            pick.padding ? Window{} : plan_.slice.turned_core(pick),
                            pick.probability,
                            pick.padding,
                            pick.augmentation};
    for (Index field = 0; field < std::ssize(slot.fields); ++field) {
      describe_sample(slot, sample, field);
      if (!plan_.fields[field].format.is_interpolated() || plan_.fields[field].format.points) continue;
      write_turned_positions(plan_.footprints[field], plan_.fields[field], pick,
                             ring_.device->buffers(index, field).positions(sample));
    }
  }
}

void BatchAssembler::describe_sample(Slot& slot, Index sample, Index field) const {
  const Pick& pick = slot.picks[sample];
  const FieldData& data = plan_.footprints[field].field();
  const FieldLayout& layout = plan_.fields[field];
  SlotField& out = slot.fields[field];
  for (Index time = 0; time < data.times(); ++time) {
    const Index place = sample * data.times() + time;
    out.steps[place] = plan_.anchors.step(pick.anchor, field, time);
    out.times[place] = plan_.footprints[field].stamp(plan_.anchors.anchor_step(pick.anchor), time);
    if (!data.has_runs()) continue;
    out.runs[place] = data.series.timeline.track_of(out.steps[place]).run;
    out.leads[place] = out.times[place] - out.runs[place];
  }
  if (plan_.footprints[field].resident_bytes()) {
    out.steps_to_keep[sample] = {{0, kHuge}};
  } else {
    plan_.anchors.steps_in_use(pick.anchors_nearby, field, out.steps_to_keep[sample]);
  }
  if (layout.format.points) return;
  const Index first_y = sample * layout.y_count();
  const Index first_x = sample * layout.x_count();
  write_coordinates(plan_.slice.augmented(pick, {}), field, &out.y[first_y], &out.x[first_x]);
  if (!ring_.augments) return;
  if (plan_.footprints[field].given_cells(pick).rows == out.given_cells.rows)
    return write_coordinates(pick, field, &out.y_in_place[first_y], &out.x_in_place[first_x]);
  // A turned slice that is not square has another shape in place.
  std::fill_n(&out.y_in_place[first_y], layout.y_count(), std::numeric_limits<double>::quiet_NaN());
  std::fill_n(&out.x_in_place[first_x], layout.x_count(), std::numeric_limits<double>::quiet_NaN());
}

void BatchAssembler::write_coordinates(const Pick& pick, Index field, double* y, double* x) const {
  const FieldLayout& layout = plan_.fields[field];
  const View& view = plan_.given_view(field);
  const Window cells = plan_.footprints[field].given_cells(pick);
  const Index side = layout.format.mean_side;
  if (layout.has_positions)
    return positions(view, {cells.column, cells.column + cells.columns}, layout.spacing, side, layout.x_count(), y, x);
  const auto skipped =
      Orientation{pick.augmentation}.skipped_by(layout.spacing, layout.spacing, {cells.rows, cells.columns});
  centres(view.y, std::nullopt, {cells.row + skipped[0], cells.row + cells.rows}, layout.spacing, side,
          layout.y_count(), y);
  centres(view.x, view.west, {cells.column + skipped[1], cells.column + cells.columns}, layout.spacing, side,
          layout.x_count(), x);
}

BatchAssembler::PlaneOwner BatchAssembler::owner_of(const Place& place) const {
  const FieldFormat& format = plan_.fields[place.field].format;
  const Index channel = place.plane % format.channels;
  if (place.plane >= format.planes) return {(place.plane - format.planes) / format.channels, format.times, channel};
  const Index frame = place.plane / format.channels;
  return {frame / format.times, frame % format.times, channel};
}

std::optional<Index> BatchAssembler::plane_of(Index field, const PlaneOwner& owner) const {
  const FieldFormat& format = plan_.fields[field].format;
  if (owner.frame < format.times) return (owner.sample * format.times + owner.frame) * format.channels + owner.channel;
  const std::vector<Op>& ops = calibration_.programs[field].ops[owner.channel];
  if (difference_place(ops.data(), format.op_count) == format.op_count) return std::nullopt;
  return format.reference_plane(owner.sample, owner.channel);
}

SignedChannel BatchAssembler::source_of(const Place& place) const {
  const FieldVectors& vectors = plan_.vectors[place.field];
  if (vectors.parts.empty()) return {place.plane % plan_.fields[place.field].format.channels};
  const PlaneOwner owner = owner_of(place);
  return vectors.source_of(owner.channel, Orientation{ring_.slots[place.slot].picks[owner.sample].augmentation});
}

BatchAssembler::Turning BatchAssembler::turning_of(const Place& place, const MapWindow& window) const {
  const ShapeInPlace shape{window.rows.count, window.columns.count};
  if (!plan_.augments) return {{}, shape};
  const Pick& pick = ring_.slots[place.slot].picks[owner_of(place).sample];
  return {gathering_orientation(plan_.fields[place.field], window.channel, pick), shape};
}

bool BatchAssembler::is_direct(const Place& place) const {
  const FieldData& data = plan_.footprints[place.field].field();
  return ring_.device->is_direct(place.field) && !data.is_worked_out(source_of(place).channel);
}

MapWindow BatchAssembler::window_of(const Place& place) const {
  const Slot& slot = ring_.slots[place.slot];
  const FieldLayout& layout = plan_.fields[place.field];
  const Footprint& footprint = plan_.footprints[place.field];
  const SlotField& held = slot.fields[place.field];
  const auto [sample, frame, channel] = owner_of(place);
  const Pick& pick = slot.picks[sample];
  const Index step = frame < layout.format.times ? held.steps[sample * layout.format.times + frame]
                                                 : plan_.anchors.step(pick.anchor, place.field, frame);
  Strides strides = layout.strides;
  if (is_direct(place)) strides.columns *= layout.format.column_stride;
  MapWindow window = footprint.window(pick, step, source_of(place).channel, strides);
  window.steps_to_keep = held.steps_to_keep[sample];
  if (!slot.cutouts.empty()) window.cutout = slot.cutouts[sample];
  if (shuffle_.holding == Holding::disk) window.disk = disk_pool_;
  window.once = reads_once(place.field);
  return window;
}

Time BatchAssembler::time_of(const Place& place) const {
  const PlaneOwner owner = owner_of(place);
  return plan_.footprints[place.field].time(ring_.slots[place.slot].samples[owner.sample].key.step, owner.frame);
}

std::optional<MapWindow> BatchAssembler::baseline_under(const Place& place, const MapWindow& window) const {
  const Program& program = calibration_.programs[place.field];
  if (!has_op(program.ops[window.channel], Op::Kind::anomaly)) return std::nullopt;
  return program.climatology->under(window);
}

void BatchAssembler::give_sign_of_source(const Place& place, std::span<float> baseline) const {
  if (source_of(place).sign > 0) return;
  for (float& mean : baseline) mean = -mean;
}

bool BatchAssembler::read(const MapWindow& window, Reading reading, FunctionRef<void(const Rect&)> visit) {
  return gather(pieces_, window, reading.waits, reading.counters, visit);
}

/// A band of a few stored rows would turn into many short ones, which are slow to convert. So the rectangles of a small
/// window are first joined into one.
bool BatchAssembler::read_turned(const MapWindow& window, const Turning& turned, Reading reading, RectVisitor visit) {
  const Index rows = window.rows.count;
  const Index columns = window.columns.count;
  if (!turned.orientation.swaps_axes || rows * columns * size_bytes(window.source().packing.type) > kMostJoinedBytes)
    return read(window, reading, [&](const Rect& rect) { visit(turned(rect)); });
  const Packing packing = window.packing();
  using Bytes = std::byte[];  // NOLINT(modernize-avoid-c-arrays): a vector would be zeroed first
  std::unique_ptr<Bytes> joined;
  const auto join = [&](const Rect& rect) {
    if (rect.rows.size() == rows && rect.columns.size() == columns) return visit(turned(rect));
    if (!joined) joined = std::make_unique_for_overwrite<Bytes>(rows * columns * size_bytes(packing.type));
    copy_rect(rect, joined.get(), columns);
  };
  if (!read(window, reading, join)) return false;
  if (joined) visit(turned({joined.get(), &packing, columns, 1, {0, rows}, {0, columns}}));
  return true;
}

void BatchAssembler::work_out_plane(const Place& place, const MapWindow& window, Reading reading, RectVisitor visit) {
  const auto gather_cells = [&](const MapWindow& input, RectVisitor visit_input) {
    read(input, {true, reading.counters}, visit_input);
    reading.counters.gathered_bytes += input.rows.count * input.columns.count * input.variable().cell_bytes;
  };
  work_out(plan_.footprints[place.field], window, time_of(place), kWorkedOutCells, gather_cells, visit);
}

/// Writes the plane's entry in the table, and returns where its values go.
std::byte* BatchAssembler::describe_plane(const Place& place, const MapWindow& window, Index valid_cells) {
  static const Packing plain_floats = to_packing({});
  const bool is_worked_out = plan_.footprints[place.field].field().is_worked_out(window.channel);
  const FieldBuffers& buffers = ring_.device->buffers(place.slot, place.field);
  const Index offset = plan_.fields[place.field].offset_of(place.plane);
  buffers.plane(place.plane) = {is_worked_out ? plain_floats : window.packing(), offset, valid_cells,
                                plan_.fields[place.field].kinds[window.channel]};
  if (source_of(place).sign < 0) {
    Packing& packing = buffers.plane(place.plane).packing;
    packing.scale = -packing.scale;
    packing.offset = -packing.offset;
    packing.scaled = true;
  }
  return buffers.staged + offset;
}

bool BatchAssembler::checks_float16(const Place& place) const {
  const std::vector<bool>& channels = calibration_.programs[place.field].may_overflow;
  if (channels.empty()) return false;
  const Index channel = place.plane % std::ssize(channels);
  const SignedChannel source = source_of(place);
  return channels[channel] || source.channel != channel || source.sign < 0;
}

void BatchAssembler::fail_float16(const Place& place) const {
  const FieldData& data = plan_.footprints[place.field].field();
  const MapWindow window = window_of(place);
  std::string where = key_of(*data.spec, "dtype");
  if (!data.is_computed(window.channel)) {
    const Variable& variable = data.series.variables[data.series.channels[window.channel].variable];
    where = variable.locate(window.step).segment->source.file->shown + ": " + where;
  }
  const Time time = time_of(place);
  fail(ErrorCode::invalid_job,
       "{}: float16 overflows past 65504, and channel {} goes beyond that at {}; normalise, scale or clip it, or use "
       "bfloat16",
       where, data.channel_name(owner_of(place).channel),
       time == kNoTime ? fmt::format("step {}", window.step) : format_time(time, data.series.timeline.calendar));
}

void BatchAssembler::hand_to_device(const Place& place) {
  if (checks_float16(place) && !fits_float16(ring_.device->buffers(place.slot, place.field), place.plane))
    fail_float16(place);
  ring_.device->plane_staged(place.slot, place.field, place.plane);
}

bool BatchAssembler::convert_directly(const Place& place, Reading reading) {
  const FieldBuffers& buffers = ring_.device->buffers(place.slot, place.field);
  const FieldFormat& format = buffers.format;
  MapWindow window = window_of(place);
  window.factor = source_of(place).sign;
  const Turning turned = turning_of(place, window);
  const Index cells = window.rows.count * window.columns.count;
  bool overflows = false;
  const Target target{static_cast<std::byte*>(buffers.output) + place.plane * cells * size_bytes(format.dtype),
                      format.mask ? buffers.mask + place.plane * cells : nullptr,
                      turned.columns(),
                      format.dtype,
                      direct_ops_[place.field][place.plane % format.channels],
                      checks_float16(place) ? &overflows : nullptr};
  if (!read_turned(window, turned, reading, [&](const Rect& rect) { convert_rect(rect, target); })) return false;
  if (overflows) fail_float16(place);
  reading.counters.gathered_bytes += cells * size_bytes(window.packing().type);
  return true;
}

bool BatchAssembler::stage_plane(const Place& place, Reading reading) {
  const Footprint& footprint = plan_.footprints[place.field];
  const MapWindow window = window_of(place);
  const Turning turned = turning_of(place, window);
  const Index columns = turned.columns();
  const Index cells = window.rows.count * window.columns.count;
  const auto copy = [&](const MapWindow& from, void* to) {
    return read_turned(from, turned, reading,
                       [&](const Rect& rect) { copy_rect(rect, static_cast<std::byte*>(to), columns); });
  };
  if (float* baseline = ring_.device->buffers(place.slot, place.field).baseline(place.plane)) {
    const std::optional<MapWindow> means = baseline_under(place, window);
    const FieldFormat& format = plan_.fields[place.field].format;
    if (!means) std::fill_n(baseline, format.staged_rows * format.staged_columns, 0.0F);
    if (means && !copy(*means, baseline)) return false;
    if (means) give_sign_of_source(place, {baseline, static_cast<std::size_t>(cells)});
  }
  std::byte* staged = describe_plane(place, window, cells);
  const std::span floats{reinterpret_cast<float*>(staged), static_cast<std::size_t>(cells)};
  const bool is_computed = footprint.field().is_computed(window.channel);
  if (is_computed && !turned.orientation.moves_cells()) {
    compute_values(footprint, window, time_of(place), floats.data());
    return true;
  }
  if (is_computed || footprint.field().derivation_of(window.channel) != nullptr) {
    if (!reading.waits) return false;  // An expression cannot be broken off.
    work_out_plane(place, window, reading, [&](const Rect& rect) { copy_rect(turned(rect), staged, columns); });
    return true;
  }
  const std::optional<Sum>& sum = footprint.field().sum_of(window.channel);
  if (sum) {
    if (!reading.waits) return false;  // A sum cannot be broken off.
    const auto add_step = [&](const MapWindow& term) {
      read_turned(term, turned, reading, [&](const Rect& rect) { add_rect(rect, floats.data(), columns); });
    };
    sum_steps(*sum, window, add_step, floats);
  } else if (!copy(window, staged)) {
    return false;
  }
  reading.counters.gathered_bytes += (sum ? sum->steps : 1) * cells * size_bytes(window.packing().type);
  return true;
}

bool BatchAssembler::run_task(Index slot, Index field, Index task, Reading reading) {
  const FieldFormat& format = plan_.fields[field].format;
  const auto fill_plane = [&](Index plane) {
    const Place place{slot, field, plane};
    if (is_direct(place)) return convert_directly(place, reading);
    if (!stage_plane(place, reading)) return false;
    hand_to_device(place);
    return true;
  };
  if (format.reference == FieldFormat::Reference::none) return fill_plane(task);

  const Index sample = task / format.channels;
  const Index channel = task % format.channels;
  const auto reference = plane_of(field, {sample, format.times, channel});
  if (reference && !stage_plane({slot, field, *reference}, reading)) return false;
  for (Index time = 0; time < format.times; ++time) {
    Interruptible::poll();
    if (!fill_plane(*plane_of(field, {sample, time, channel}))) return false;
  }
  return true;
}

/// First all that needs no waiting, so that threads which want the same chunks decode different ones.
void BatchAssembler::run_tasks(Index slot, Index field, Range tasks, WorkCounters& counters) {
  std::bitset<kMostTasksPerItem> done;
  for (const bool waits : {false, true}) {
    for (Index i = 0; i < tasks.size(); ++i) {
      Interruptible::poll();
      if (!done[i]) done[i] = run_task(slot, field, tasks.begin + i, {waits, counters});
    }
  }
}

void BatchAssembler::announce(Index slot, const WorkItems::Item& item, Needs& needs) const {
  const Footprint& footprint = plan_.footprints[item.field];
  const FieldFormat& format = plan_.fields[item.field].format;
  const auto add = [&](const MapWindow& window) { gridstream::announce(pieces_, window, needs); };
  const auto add_plane = [&](std::optional<Index> plane) {
    if (!plane) return;
    const Place place{slot, item.field, *plane};
    const MapWindow window = window_of(place);
    if (const auto means = format.baseline ? baseline_under(place, window) : std::nullopt) add(*means);
    for_each_stored_window(footprint, window, add);
  };
  for (Index task = item.tasks.begin; task < item.tasks.end; ++task) {
    if (format.points) {
      for (Index i = 0; i < footprint.field().frames() * format.channels; ++i)
        add_plane(plane_of(item.field, {task, i / format.channels, i % format.channels}));
    } else if (format.reference == FieldFormat::Reference::none) {
      add_plane(task);
    } else {
      for (Index frame = -1; frame < format.times; ++frame)
        add_plane(
            plane_of(item.field, {task / format.channels, frame < 0 ? format.times : frame, task % format.channels}));
    }
  }
}

void BatchAssembler::fill(Index slot, const WorkItems::Item& item) {
  const TraceRange range{"gridstream gather"};
  tally_.count([&](WorkCounters& counters) {
    if (plan_.fields[item.field].format.points) {
      fill_points(slot, item.field, item.tasks.begin, {.waits = true, .counters = counters});
    } else {
      run_tasks(slot, item.field, item.tasks, counters);
    }
  });
}

}  // namespace gridstream
