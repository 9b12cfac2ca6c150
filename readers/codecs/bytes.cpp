#include "readers/codecs/bytes.hpp"

#include <cstring>

#include "core/simd_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "readers/codecs/bytes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gridstream::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void unshuffle(const std::uint8_t* planes, Index stride, Index element_bytes, Index count, std::uint8_t* out) {
  const hn::ScalableTag<std::uint8_t> tag;
  const auto lanes = static_cast<Index>(hn::Lanes(tag));
  Index i = 0;
  if (element_bytes == 2) {
    for (; i + lanes <= count; i += lanes) {
      hn::StoreInterleaved2(hn::LoadU(tag, planes + i), hn::LoadU(tag, planes + stride + i), tag, out + 2 * i);
    }
  } else if (element_bytes == 4) {
    for (; i + lanes <= count; i += lanes) {
      hn::StoreInterleaved4(hn::LoadU(tag, planes + i), hn::LoadU(tag, planes + stride + i),
                            hn::LoadU(tag, planes + 2 * stride + i), hn::LoadU(tag, planes + 3 * stride + i), tag,
                            out + 4 * i);
    }
  } else if (element_bytes == 8) {  // Highway has no eight-way store, but the compiler finds one.
    for (; i < count; ++i) {
      std::uint64_t value = 0;
      for (int byte = 0; byte < 8; ++byte) value |= std::uint64_t{planes[byte * stride + i]} << (8 * byte);
      std::memcpy(out + 8 * i, &value, 8);
    }
  }
  for (; i < count; ++i) {
    for (Index byte = 0; byte < element_bytes; ++byte) out[i * element_bytes + byte] = planes[byte * stride + i];
  }
}

void unshuffle_bits(const std::uint8_t* planes, Index stride, Index count, std::uint8_t* out) {
  // A word then has a byte of each plane: a square of 8 x 8 bits, which is mirrored in squares of 2, 4 and 8.
  unshuffle(planes, stride, 8, count / 8, out);
  const auto exchange = [](std::uint64_t word, std::uint64_t lower_bits, unsigned distance) {
    const std::uint64_t differing = (word ^ word >> distance) & lower_bits;
    return word ^ differing ^ differing << distance;
  };
  for (Index at = 0; at < count; at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, out + at, 8);
    word = exchange(word, 0x00aa00aa00aa00aa, 7);
    word = exchange(word, 0x0000cccc0000cccc, 14);
    word = exchange(word, 0x00000000f0f0f0f0, 28);
    std::memcpy(out + at, &word, 8);
  }
}

template <class T>
void swap_each(std::uint8_t* bytes, Index size) {
  for (Index at = 0; at < size; at += sizeof(T)) {
    T value;
    std::memcpy(&value, bytes + at, sizeof(T));
    if constexpr (sizeof(T) == 2) value = __builtin_bswap16(value);
    if constexpr (sizeof(T) == 4) value = __builtin_bswap32(value);
    if constexpr (sizeof(T) == 8) value = __builtin_bswap64(value);
    std::memcpy(bytes + at, &value, sizeof(T));
  }
}

void swap_bytes(std::uint8_t* bytes, Index size, Index element_bytes) {
  if (element_bytes == 2) swap_each<std::uint16_t>(bytes, size);
  if (element_bytes == 4) swap_each<std::uint32_t>(bytes, size);
  if (element_bytes == 8) swap_each<std::uint64_t>(bytes, size);
}

}  // namespace
}  // namespace gridstream::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <bit>

namespace gridstream {

static_assert(std::endian::native == std::endian::little, "the eight-byte unshuffle assumes it");

HWY_EXPORT(unshuffle);
HWY_EXPORT(unshuffle_bits);
HWY_EXPORT(swap_bytes);

void unshuffle(const std::byte* planes, Index plane_stride, Index element_bytes, Index count, std::byte* out) {
  HWY_DYNAMIC_DISPATCH(unshuffle)
  (reinterpret_cast<const std::uint8_t*>(planes), plane_stride, element_bytes, count,
   reinterpret_cast<std::uint8_t*>(out));
}

void unshuffle_bits(const std::byte* planes, Index plane_stride, Index count, std::byte* out) {
  HWY_DYNAMIC_DISPATCH(unshuffle_bits)
  (reinterpret_cast<const std::uint8_t*>(planes), plane_stride, count, reinterpret_cast<std::uint8_t*>(out));
}

void swap_byte_order(std::span<std::byte> elements, Index element_bytes) {
  HWY_DYNAMIC_DISPATCH(swap_bytes)
  (reinterpret_cast<std::uint8_t*>(elements.data()), std::ssize(elements), element_bytes);
}

}  // namespace gridstream
#endif
