#pragma once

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
  std::span<const Op> ops;  ///< None is an anomaly.
};

/// The count, sum, sum of squared deviations and range of the finite values among some cells.
struct Summary {
  Index count = 0;
  double sum = 0;
  double squares = 0;
  float min = 0;
  float max = 0;
};

/// Copies stored values as they are, into a plane that is `columns` wide.
void copy_rect(const Rect& rect, std::byte* plane, Index columns);

/// Unpacks, transforms and casts.
void convert_rect(const Rect& rect, const Target& target);

/// Does for one staged plane what the GPU's kernel does.
void convert_plane(const FieldBuffers& buffers, Index plane);

/// In place. `baseline` may be null if no op is an anomaly.
void apply_ops(std::span<const Op> ops, std::span<float> cells, const float* baseline);

Summary summarise(std::span<const float> cells);

}  // namespace gridstream
