#pragma once

#include <algorithm>
#include <span>

#include "gpu/format.hpp"

// The arithmetic of cell.hpp over rows of cells, with the widest vector instructions that the CPU has.

namespace gridstream {

/// Stored cells somewhere in memory, and their place in a plane. Steps are in cells, and may be negative.
struct Rect {
  const std::byte* data = nullptr;
  const Packing* packing = nullptr;
  Index row_step = 0;
  Index column_step = 1;
  Range rows, columns;
};

/// A plane of the output, with its transforms.
struct Target {
  void* cells = nullptr;
  std::uint8_t* mask = nullptr;  ///< May be null.
  Index columns = 0;
  DType dtype = DType::float32;
  std::span<const Op> ops;            ///< None is an anomaly or a difference.
  bool* overflows_float16 = nullptr;  ///< If given, it is set where a finite value is too large for float16.
};

/// Copies stored values as they are, into a plane that is `columns` wide.
void copy_rect(const Rect& rect, std::byte* plane, Index columns);

/// Adds physical values to those in a plane that is `columns` wide.
void add_rect(const Rect& rect, float* plane, Index columns);

/// Unpacks, transforms and casts.
void convert_rect(const Rect& rect, const Target& target);

/// Does for one plane what the GPU's kernel does. It must be staged, and so must the one that a difference subtracts.
void convert_plane(const FieldBuffers& buffers, Index plane);

/// Whether float16 holds all finite values that a staged plane gives. It writes nothing, so the output may lie on a
/// GPU.
bool fits_float16(const FieldBuffers& buffers, Index plane);

/// In place. `baseline` may be null if no op is an anomaly, and `reference` if none is a difference.
void apply_ops(std::span<const Op> ops, std::span<float> cells, const float* baseline,
               const float* reference = nullptr);

inline bool has_op(std::span<const Op> ops, Op::Kind kind) {
  return std::any_of(ops.begin(), ops.end(), [&](const Op& op) { return op.kind == kind; });
}

}  // namespace gridstream
