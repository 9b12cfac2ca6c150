#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "readers/codecs/coding.hpp"

// The numbers in a section of a message. Octets count from 1, as in the WMO's tables.

namespace gridstream::grib {

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Big-endian, of up to 8 octets. Throws DamagedBytes past the end of the section.
inline std::uint64_t raw_at(std::string_view section, Index octet, Index count) {
  if (octet < 1 || octet - 1 + count > std::ssize(section)) throw DamagedBytes{"one of its sections is too short"};
  std::uint64_t value = 0;
  for (const char byte : section.substr(octet - 1, count)) value = value << 8U | static_cast<std::uint8_t>(byte);
  return value;
}

/// Of up to 4 octets, as are the next two.
inline Index unsigned_at(std::string_view section, Index octet, Index count = 1) {
  return static_cast<Index>(raw_at(section, octet, count));
}

/// The first bit is the sign, and the rest the magnitude.
inline Index signed_at(std::string_view section, Index octet, Index count = 1) {
  const Index value = unsigned_at(section, octet, count);
  const Index sign = Index{1} << (8 * count - 1);
  return value >= sign ? sign - value : value;
}

inline bool is_missing_at(std::string_view section, Index octet, Index count = 1) {
  return unsigned_at(section, octet, count) == (Index{1} << (8 * count)) - 1;
}

/// The section must have these octets.
inline void put_at(std::string& section, Index octet, Index count, Index value) {
  for (Index i = count - 1; i >= 0; --i, value >>= 8) section.at(octet - 1 + i) = static_cast<char>(value & 0xff);
}

/// Reads numbers of 0 to 32 bits that follow each other without padding. Past the end it reads zeros, so callers
/// check sizes first.
class BitReader {
 public:
  explicit BitReader(std::string_view bytes, Index first_bit = 0) : bytes_(bytes), bit_(first_bit) {}

  std::uint32_t next(int bits) {
    static_assert(std::endian::native == std::endian::little);
    const Index byte = bit_ >> 3;
    std::uint64_t word = 0;
    if (byte + 8 <= std::ssize(bytes_)) {
      std::memcpy(&word, bytes_.data() + byte, 8);
    } else if (byte < std::ssize(bytes_)) {
      std::memcpy(&word, bytes_.data() + byte, bytes_.size() - byte);
    }
    word = __builtin_bswap64(word) << (bit_ & 7);
    bit_ += bits;
    return static_cast<std::uint32_t>(word >> 32U >> (32 - bits));
  }

  [[nodiscard]] Index bits_left() const { return 8 * std::ssize(bytes_) - bit_; }

 private:
  std::string_view bytes_;
  Index bit_;
};

}  // namespace gridstream::grib
