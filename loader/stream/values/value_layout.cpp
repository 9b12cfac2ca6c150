#include "loader/stream/values/value_layout.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"

namespace gridstream {
namespace {

/// Calls `visit(cell of the values, cell of the whole map)` for each cell that the values have.
template <class Visit>
void for_each_given_cell(const ValueLayout& layout, const MapPlace& place, Visit visit) {
  const Index cells = layout.rows * layout.columns;
  const Index frame = (place.sample * layout.members + place.member) * layout.times + place.time;
  const Index first = frame * layout.channels * cells + (layout.channels_last ? place.channel : place.channel * cells);
  const Index step = layout.channels_last ? layout.channels : 1;
  const Index whole_columns = layout.columns + 2 * layout.halo_columns;
  for (Index row = 0; row < layout.rows; ++row) {
    const Index given = first + row * layout.columns * step;
    const Index whole = (row + layout.halo_rows) * whole_columns + layout.halo_columns;
    for (Index column = 0; column < layout.columns; ++column) visit(given + column * step, whole + column);
  }
}

/// In the order of the field's own last axes.
std::vector<Index> frame_shape(const FieldFormat& format) {
  if (format.points) return {format.columns(), format.channels};
  return {format.channels, format.rows(), format.columns()};
}

std::vector<Index> expected_shape(const FieldData& field, const FieldFormat& format, const KnownLengths& known) {
  std::vector<Index> shape{known.samples};
  if (known.members.value_or(1) > 1) shape.push_back(*known.members);
  shape.push_back(known.times.value_or(field.times()));
  const std::vector<Index> frame = frame_shape(format);
  shape.insert(shape.end(), frame.begin(), frame.end());
  return shape;
}

std::optional<ValueLayout> read_shape(const FieldFormat& format, const KnownLengths& known,
                                      std::span<const Index> shape) {
  const std::size_t frame_rank = frame_shape(format).size();
  if (shape.size() < frame_rank + 1 || shape.size() > frame_rank + 3) return std::nullopt;
  const auto frame = shape.last(frame_rank);
  ValueLayout layout{.samples = shape[0], .channels = frame[1], .rows = 1, .columns = frame[0], .channels_last = true};
  if (!format.points) layout = {.samples = shape[0], .channels = frame[0], .rows = frame[1], .columns = frame[2]};
  layout.halo_rows = (format.rows() - layout.rows) / 2;
  layout.halo_columns = (format.columns() - layout.columns) / 2;

  const auto between = shape.subspan(1, shape.size() - frame_rank - 1);
  if (between.size() == 2) {
    layout.members = between[0];
    layout.times = between[1];
  } else if (between.size() == 1 && known.members.value_or(1) > 1) {
    layout.members = between[0];
  } else if (between.size() == 1) {
    layout.times = between[0];
  }
  return layout;
}

bool fits(const ValueLayout& layout, const FieldData& field, const FieldFormat& format, const KnownLengths& known) {
  const auto is_centred = [&](Index given, Index halo, Index whole) {
    return given > 0 && halo >= 0 && given + 2 * halo == whole && (halo == 0 || !format.points);
  };
  return layout.samples == known.samples && layout.members > 0 && layout.times > 0 && layout.channels > 0 &&
         layout.members == known.members.value_or(layout.members) &&
         layout.times == known.times.value_or(layout.times) &&
         (layout.channels == field.channels() || layout.channels == field.stored_channels()) &&
         is_centred(layout.rows, layout.halo_rows, format.rows()) &&
         is_centred(layout.columns, layout.halo_columns, format.columns());
}

}  // namespace

void ValueLayout::load(std::span<const float> values, const MapPlace& place, std::span<float> map) const {
  if (halo_rows > 0 || halo_columns > 0) std::fill(map.begin(), map.end(), missing_cell());
  for_each_given_cell(*this, place, [&](Index given, Index whole) { map[whole] = values[given]; });
}

void ValueLayout::store(std::span<const float> map, const MapPlace& place, std::span<float> values) const {
  for_each_given_cell(*this, place, [&](Index given, Index whole) { values[given] = map[whole]; });
}

ValueLayout lay_out_values(const FieldData& field, const FieldFormat& format, const KnownLengths& known,
                           std::span<const Index> shape) {
  const std::vector<Index> expected = expected_shape(field, format, known);
  const auto layout = read_shape(format, known, shape.empty() ? std::span{expected} : shape);
  if (layout && fits(*layout, field, format, known)) return *layout;
  fail(ErrorCode::misuse,
       "got values of shape [{}] for field '{}', which takes [{}]; only a time axis of length 1, the computed channels "
       "and a halo on both sides may be left out",
       fmt::to_string(fmt::join(shape, ", ")), field.spec->name, fmt::to_string(fmt::join(expected, ", ")));
}

}  // namespace gridstream
