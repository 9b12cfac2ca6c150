#pragma once

#include "gpu/format.hpp"

namespace gridstream {

/// Hands out consecutive pieces of one allocation. Without a base it only adds up their sizes.
class SlotLayout {
 public:
  /// What cudaMalloc gives, and what frameworks expect of a tensor.
  static constexpr Index kAlignment = 256;

  explicit SlotLayout(std::byte* base = nullptr) : base_(base) {}

  std::byte* take(Index size_bytes) {
    std::byte* piece = base_ != nullptr && size_bytes > 0 ? base_ + used_ : nullptr;
    used_ = saturating_add(used_, round_up(size_bytes, kAlignment));
    return piece;
  }

  /// The staged block, the output and the mask of one field.
  FieldBuffers take(const FieldFormat& format, Index staged_bytes) {
    return {format, take(staged_bytes), take(format.output_bytes()),
            reinterpret_cast<std::uint8_t*>(take(format.mask_bytes()))};
  }

  [[nodiscard]] Index used_bytes() const { return used_; }

 private:
  std::byte* base_;
  Index used_ = 0;
};

}  // namespace gridstream
