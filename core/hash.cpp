#include "core/hash.hpp"

#include <fmt/core.h>
#include <xxhash.h>

namespace gridstream {

Digest& Digest::add(std::span<const std::byte> bytes) {
  value_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), value_);
  return *this;
}

std::string Digest::hex() const { return fmt::format("{:016x}", value_); }

}  // namespace gridstream
