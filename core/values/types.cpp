#include "core/values/types.hpp"

#include <array>

namespace gridstream {

std::string_view name(DType type) noexcept {
  constexpr std::array kNames{"int8",  "uint8",  "int16",   "uint16",  "int32",   "uint32",
                              "int64", "uint64", "float32", "float64", "float16", "bfloat16"};
  return kNames[static_cast<int>(type)];
}

}  // namespace gridstream
