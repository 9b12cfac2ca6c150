#pragma once

#include <vector>

#include "core/values/random.hpp"
#include "gpu/cpu/convert.hpp"

namespace gridstream {

/// A chosen point: its cell in the patch, and its place in the output.
struct Point {
  Index cell;
  Index place;
};

/// Sets to 0 the entries of `validity`, a patch that is `columns` wide, where the rectangle's cells are missing.
void mark_missing(const Rect& rect, std::span<std::uint8_t> validity, Index columns);

/// Up to `count` distinct valid cells, each set of them equally likely. Their places are in random order.
void choose_points(std::span<const std::uint8_t> validity, Index count, Seed seed, std::vector<Point>& points);

/// Copies the stored values of the points that lie in the rectangle to their places in `out`.
void copy_points(const Rect& rect, std::span<const Point> points, Index columns, std::byte* out);

/// Adds their physical values to those places instead.
void add_points(const Rect& rect, std::span<const Point> points, Index columns, float* out);

}  // namespace gridstream
