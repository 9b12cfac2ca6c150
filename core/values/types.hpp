#pragma once

#include <cstdint>

#include "gridstream/dtype.hpp"

/// Marks code that is compiled for both the host and the GPU.
#ifdef __CUDACC__
#define GRIDSTREAM_SHARED __host__ __device__ __forceinline__
#else
#define GRIDSTREAM_SHARED inline __attribute__((always_inline))
#endif

/// Before a short or rare loop: unrolled on the GPU, it would cost registers and so threads.
#ifdef __CUDA_ARCH__
#define GRIDSTREAM_ROLLED _Pragma("unroll 1")
#else
#define GRIDSTREAM_ROLLED
#endif

namespace gridstream {

constexpr bool is_integer(DType type) { return type <= DType::uint64; }

/// Calls `visitor` with a zero of the C++ type that stores `type`, which is one that files hold.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Visitor>
GRIDSTREAM_SHARED auto visit_stored(DType type, Visitor&& visitor) {
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type
  switch (type) {
    case DType::int8: return visitor(std::int8_t{});
    case DType::uint8: return visitor(std::uint8_t{});
    case DType::int16: return visitor(std::int16_t{});
    case DType::uint16: return visitor(std::uint16_t{});
    case DType::int32: return visitor(std::int32_t{});
    case DType::uint32: return visitor(std::uint32_t{});
    case DType::int64: return visitor(std::int64_t{});
    case DType::uint64: return visitor(std::uint64_t{});
    case DType::float64: return visitor(double{});
    default: return visitor(float{});
  }
  // NOLINTEND(bugprone-branch-clone)
}

/// std::bit_cast, which device code cannot call.
template <class To, class From>
GRIDSTREAM_SHARED To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace gridstream
