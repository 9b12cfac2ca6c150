#include "gpu/format.hpp"

#include "gpu/device.hpp"
#include "gpu/slot_layout.hpp"

namespace gridstream {

Index FieldFormat::staged_bytes() const {
  const Index baselines =
      baseline ? saturating_mul(staged_planes(), aligned(product({staged_rows, staged_columns, 4}))) : 0;
  const Index positions = is_interpolated() ? product({planes / channels / times, interpolation.positions(), 4}) : 0;
  return cells_offset() + cell_block_bytes + baselines + positions;
}

Index FieldFormat::output_bytes() const { return product({planes, rows(), columns(), size_bytes(dtype)}); }
Index FieldFormat::mask_bytes() const { return mask ? product({planes, rows(), columns()}) : 0; }

Index cuda_pinned_slot_bytes(std::span<const FieldFormat> formats) {
  SlotLayout layout;
  for (const FieldFormat& format : formats) layout.take(format.staged_bytes());
  return layout.used_bytes();
}

Index cuda_device_slot_bytes(std::span<const FieldFormat> formats) {
  SlotLayout layout;
  for (const FieldFormat& format : formats) layout.take(format, format.staged_bytes());
  return layout.used_bytes();
}

}  // namespace gridstream
