#include "readers/formats/layout.hpp"

#include <algorithm>

namespace gridstream {
namespace {

/// Large enough that a read's fixed cost is small; small enough that a patch wastes few rows above and below it.
constexpr Index kBandBytes = 128 * kKiB;
/// Rows longer than this are cut too, or a patch would pay for the whole width of a very wide grid.
constexpr Index kLongestRowBytes = 32 * kKiB;
constexpr Index kCutRowBytes = 4 * kKiB;

}  // namespace

Index Layout::chunk_count() const {
  Index count = 1;
  for (int axis = 0; axis < rank(); ++axis) count = saturating_mul(count, ceil_div(shape[axis], chunk[axis]));
  return count;
}

Index Layout::chunk_number(const Position& chunk_position) const {
  Index number = 0;
  for (int axis = 0; axis < rank(); ++axis) number = number * ceil_div(shape[axis], chunk[axis]) + chunk_position[axis];
  return number;
}

Position Layout::chunk_position(Index number) const {
  Position position{};
  for (int axis = rank() - 1; axis >= 0; --axis) {
    const Index count = ceil_div(shape[axis], chunk[axis]);
    position[axis] = number % count;
    number /= count;
  }
  return position;
}

Position Layout::stored_cells(const Position& chunk_position) const {
  Position cells{};
  for (int axis = 0; axis < rank(); ++axis) {
    cells[axis] = std::clamp<Index>(extent[axis] - chunk_position[axis] * chunk[axis], 0, chunk[axis]);
  }
  return cells;
}

void cut_into_bands(Layout& layout) {
  layout.chunk.assign(layout.rank(), 1);
  Index bytes = size_bytes(layout.stored_type);
  for (int axis = layout.rank() - 1; axis >= 0; --axis) {
    const Index length = std::max<Index>(layout.shape[axis], 1);
    const bool long_row = axis == layout.rank() - 1 && axis == std::max(layout.y_axis, layout.x_axis) &&
                          layout.y_axis >= 0 && length * bytes > kLongestRowBytes;
    const Index most = std::max<Index>(1, (long_row ? kCutRowBytes : kBandBytes) / bytes);
    layout.chunk[axis] = ceil_div(length, ceil_div(length, most));
    bytes *= layout.chunk[axis];
    if (layout.chunk[axis] < length && !long_row) break;
  }
  if (layout.scheme->traits().has_records) layout.chunk[0] = 1;
}

}  // namespace gridstream
