#pragma once

#include <span>

#include "core/numbers.hpp"

// Vectorised byte shuffling. Each function picks the widest instructions that the CPU has.

namespace gridstream {

/// Undoes HDF5's shuffle for `count` elements: byte b of element i is at planes[b * plane_stride + i]. A negative
/// stride, from the last plane, swaps the byte order at no cost.
void unshuffle(const std::byte* planes, Index plane_stride, Index element_bytes, Index count, std::byte* out);

/// The same for `count` bytes, a multiple of 8: bit b of byte i is bit i of the plane at planes[b * plane_stride].
void unshuffle_bits(const std::byte* planes, Index plane_stride, Index count, std::byte* out);

void swap_byte_order(std::span<std::byte> elements, Index element_bytes);

}  // namespace gridstream
