#pragma once

#include <array>
#include <span>

#include "core/function_ref.hpp"
#include "core/numbers.hpp"

namespace gridstream {

inline constexpr int kMaxRank = 8;

/// A place in an array, or in its grid of chunks. Entries past the rank are 0.
using Position = std::array<Index, kMaxRank>;

/// Row-major strides, in cells.
Position strides_of(std::span<const Index> shape);

/// Calls `visit` for each position in a box of the given sizes, in row-major order.
void for_each_position(std::span<const Index> sizes, FunctionRef<void(const Position&)> visit);

}  // namespace gridstream
