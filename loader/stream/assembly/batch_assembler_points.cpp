// The assembler's work on fields of points. They are chosen on the host, so that only their values cross the bus.

#include <algorithm>
#include <cstring>

#include "core/threads/interruption.hpp"
#include "core/values/hash.hpp"
#include "loader/fields/channels/values.hpp"
#include "loader/sampling/patches/points_apart.hpp"
#include "loader/stream/assembly/batch_assembler.hpp"

namespace gridstream {
namespace {

void write_point_coordinates(const View& view, const Window& cells, std::span<const Point> points, std::span<double> y,
                             std::span<double> x) {
  std::fill(y.begin(), y.end(), std::numeric_limits<double>::quiet_NaN());
  std::fill(x.begin(), x.end(), std::numeric_limits<double>::quiet_NaN());
  for (const Point point : points) {
    const Index column = (cells.column + point.cell % cells.columns) % view.x.size();
    y[point.place] =
        view.latitudes.empty() ? view.y.values[cells.row + point.cell / cells.columns] : view.latitudes[column];
    x[point.place] = view.x_shown()[column];
  }
}

/// Sets to 0 the entries of `validity` for the cells of a patch that need a missing cell of the window under it.
void mark_needing_missing(const FieldLayout& layout, Plane::Kind kind, std::span<const std::uint8_t> window,
                          std::span<const std::uint32_t> positions, std::span<std::uint8_t> validity) {
  const FieldFormat::Interpolation& onto = layout.onto_patch;
  const auto load = [&](Index at) { return window[at] != 0 ? 0 : missing_cell(); };
  for (Index row = 0; row < onto.rows; ++row) {
    for (Index column = 0; column < onto.columns; ++column) {
      const auto [y, x] = onto.place_of(positions.data(), row, column, kind);
      if (is_missing(interpolate(load, layout.format.staged_columns, y, x))) validity[row * onto.columns + column] = 0;
    }
  }
}

/// `positions` are those of all cells of the patch.
void write_point_positions(const FieldLayout& layout, std::span<const std::uint32_t> positions,
                           std::span<const Point> points, std::uint32_t* out) {
  const FieldFormat::Interpolation& onto = layout.onto_patch;
  for (const Point point : points) {
    out[point.place] = positions[onto.is_by_cell ? point.cell : point.cell / onto.columns];
    out[layout.x_count() + point.place] =
        positions[onto.is_by_cell ? onto.rows * onto.columns + point.cell : onto.rows + point.cell % onto.columns];
  }
}

}  // namespace

/// Those of the sample whose first plane this is.
void BatchAssembler::for_planes(const Place& first, Index frames, FunctionRef<void(const Place&)> visit) const {
  const Index sample = owner_of(first).sample;
  const Index channels = plan_.fields[first.field].format.channels;
  for (Index i = 0; i < frames * channels; ++i) {
    Interruptible::poll();
    const auto plane = plane_of(first.field, {sample, i / channels, i % channels});
    if (plane) visit({first.slot, first.field, *plane});
  }
}

/// Classes need only their nearest cell, so they are judged apart.
void BatchAssembler::mark_missing_between_cells(const Place& first, std::span<const std::uint32_t> positions,
                                                std::span<std::uint8_t> validity, Reading reading) {
  const FieldLayout& layout = plan_.fields[first.field];
  const Footprint& footprint = plan_.footprints[first.field];
  std::vector<std::uint8_t> window;
  for (const Plane::Kind kind : {Plane::Kind::quantity, Plane::Kind::classes}) {
    window.assign(footprint.cells(), 1);
    for_planes(first, footprint.field().frames(), [&](const Place& place) {
      if (layout.kinds[owner_of(place).channel] == kind) mark_missing_cells(place, window, reading);
    });
    if (std::find(window.begin(), window.end(), 0) != window.end())
      mark_needing_missing(layout, kind, window, positions, validity);
  }
}

void BatchAssembler::mark_missing_cells(const Place& place, std::span<std::uint8_t> validity, Reading reading) {
  const FieldData& data = plan_.footprints[place.field].field();
  const MapWindow window = window_of(place);
  if (data.is_computed(window.channel)) return;
  const auto mark_rect = [&](const Rect& rect) { mark_missing(rect, validity, window.columns.count); };
  const auto mark = [&](const MapWindow& from) { read(from, reading, mark_rect); };
  if (const auto means = baseline_under(place, window)) mark(*means);
  if (data.derivation_of(window.channel) != nullptr) return work_out_plane(place, window, reading, mark_rect);
  const std::optional<Sum>& sum = data.sum_of(window.channel);
  const Index steps = sum ? sum->steps : 1;
  for_each_term_of(sum, window, mark);
  reading.counters.gathered_bytes += steps * std::ssize(validity) * size_bytes(window.packing().type);
}

void BatchAssembler::stage_points(const Place& place, std::span<const Point> points, Reading reading) {
  const Footprint& footprint = plan_.footprints[place.field];
  const MapWindow window = window_of(place);
  const FieldBuffers& buffers = ring_.device->buffers(place.slot, place.field);
  if (buffers.format.is_interpolated() && !footprint.field().is_computed(window.channel)) {
    stage_plane(place, reading);
    buffers.plane(place.plane).valid_cells = std::ssize(points);
    return;
  }
  const Index columns = window.columns.count;
  const Index count = plan_.fields[place.field].x_count();
  const auto copy = [&](const MapWindow& from, void* to) {
    read(from, reading, [&](const Rect& rect) { copy_points(rect, points, columns, static_cast<std::byte*>(to)); });
  };
  if (float* baseline = buffers.baseline(place.plane)) {
    std::fill_n(baseline, buffers.format.staged_rows * buffers.format.staged_columns, 0.0F);
    if (const auto means = baseline_under(place, window)) copy(*means, baseline);
    give_sign_of_source(place, {baseline, static_cast<std::size_t>(count)});
  }
  std::byte* staged = describe_plane(place, window, std::ssize(points));
  std::memset(staged, 0, plan_.fields[place.field].channel_blocks[window.channel].plane_bytes);
  auto* floats = reinterpret_cast<float*>(staged);
  if (footprint.field().is_computed(window.channel)) {
    compute_points(footprint, window, time_of(place), points, floats);
  } else if (footprint.field().derivation_of(window.channel) != nullptr) {
    work_out_plane(place, window, reading, [&](const Rect& rect) { copy_points(rect, points, columns, staged); });
  } else if (const std::optional<Sum>& sum = footprint.field().sum_of(window.channel)) {
    const auto add_step = [&](const MapWindow& term) {
      read(term, reading, [&](const Rect& rect) { add_points(rect, points, columns, floats); });
    };
    sum_steps(*sum, window, add_step, {floats, static_cast<std::size_t>(count)});
  } else {
    copy(window, staged);
  }
}

void BatchAssembler::fill_points(Index index, Index field, Index sample, Reading reading) {
  Slot& slot = ring_.slots[index];
  SlotField& out = slot.fields[field];
  const Footprint& footprint = plan_.footprints[field];
  const FieldData& data = footprint.field();
  const FieldLayout& layout = plan_.fields[field];
  const Pick& pick = slot.picks[sample];
  const Place first{index, field, sample * data.times() * data.channels()};

  const Index cells = footprint.count_given_cells();
  const std::span validity = std::span{out.validity}.subspan(sample * cells, cells);
  std::fill(validity.begin(), validity.end(), 1);
  std::vector<std::uint32_t> positions(layout.onto_patch.positions());
  if (positions.empty()) {
    for_planes(first, data.frames(), [&](const Place& place) { mark_missing_cells(place, validity, reading); });
  } else {
    footprint.overlay()->write_positions(pick.row, pick.column, 1, positions.data());
    mark_missing_between_cells(first, positions, validity, reading);
  }

  const Index count = layout.x_count();
  for (auto other = field_kept_apart_from(plan_.footprints, field); other;
       other = field_kept_apart_from(plan_.footprints, *other)) {
    for (const Point taken : slot.fields[*other].points[sample]) validity[taken.cell] = 0;
  }
  std::vector<Point>& points = out.points[sample];
  choose_points(validity, count, pick.seed / Digest{}.add(data.spec->name).value(), points);
  const Window in_place = footprint.given_cells(pick);
  const auto write_coordinates_of = [&](const Window& window, std::span<const Point> some, std::span<double> y,
                                        std::span<double> x) {
    write_point_coordinates(plan_.given_view(field), window, some, y.subspan(sample * count, count),
                            x.subspan(sample * count, count));
  };
  if (ring_.augments) {
    std::vector<Point> turned = points;
    for (Point& point : turned)
      point.cell = Orientation{pick.augmentation}.turn(point.cell, {in_place.rows, in_place.columns});
    write_coordinates_of(footprint.given_cells(plan_.slice.augmented(pick, {})), turned, out.y, out.x);
    write_coordinates_of(in_place, points, out.y_in_place, out.x_in_place);
  } else {
    write_coordinates_of(in_place, points, out.y, out.x);
  }

  if (!positions.empty())
    write_point_positions(layout, positions, points, ring_.device->buffers(index, field).positions(sample));
  for_planes(first, data.frames(), [&](const Place& place) { stage_points(place, points, reading); });
  for_planes(first, data.times(), [&](const Place& place) { hand_to_device(place); });

  for (Index other = 0; other < std::ssize(plan_.fields); ++other) {
    if (field_kept_apart_from(plan_.footprints, other) == field) fill_points(index, other, sample, reading);
  }
}

}  // namespace gridstream
