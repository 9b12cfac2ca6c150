#pragma once

#include <optional>
#include <span>

#include "readers/codecs/coding.hpp"

namespace gridstream {

/// Undoes a cast, a delta or a fixed scale and offset, with NumPy's arithmetic. Returns how much of `out` it filled,
/// or nothing if `in` has an impossible size.
std::optional<std::size_t> undo_number_filter(const Filter& filter, std::span<const std::byte> in,
                                              std::span<std::byte> out);

/// The value of an IEEE half-precision number.
float float16_value(std::uint16_t bits);

}  // namespace gridstream
