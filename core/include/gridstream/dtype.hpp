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

[[nodiscard]] constexpr std::int64_t size_bytes(DType type) noexcept {
  switch (type) {
    case DType::int8:
    case DType::uint8: return 1;
    case DType::int32:
    case DType::uint32:
    case DType::float32: return 4;
    case DType::int64:
    case DType::uint64:
    case DType::float64: return 8;
    case DType::int16:
    case DType::uint16:
    case DType::float16:
    case DType::bfloat16: break;
  }
  return 2;
}

[[nodiscard]] GRIDSTREAM_API std::string_view name(DType type) noexcept;

}  // namespace gridstream
