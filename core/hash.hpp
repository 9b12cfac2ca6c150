#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace gridstream {

/// A running 64-bit XXH3 hash. Digests are saved in statistics and stream states, so they must never change.
class Digest {
 public:
  Digest& add(std::span<const std::byte> bytes);
  Digest& add(std::string_view text) { return add(std::as_bytes(std::span{text})); }
  Digest& add(std::int64_t number) { return add(std::as_bytes(std::span{&number, 1})); }

  [[nodiscard]] std::int64_t value() const { return static_cast<std::int64_t>(value_); }
  [[nodiscard]] std::string hex() const;

 private:
  std::uint64_t value_ = 0;
};

}  // namespace gridstream
