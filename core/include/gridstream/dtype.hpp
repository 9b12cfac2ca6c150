#pragma once

#include <cstdint>
#include <string_view>

#include "gridstream/export.hpp"

namespace gridstream {

/// The type of one cell. Batches hold float32, float16 or bfloat16; files may store the others.
enum class DType : std::uint8_t {
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float32,
  float64,
  float16,
  bfloat16,
};

[[nodiscard]] GRIDSTREAM_API std::int64_t size_bytes(DType type) noexcept;
[[nodiscard]] GRIDSTREAM_API std::string_view name(DType type) noexcept;

}  // namespace gridstream
