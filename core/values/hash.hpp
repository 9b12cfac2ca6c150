#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/function_ref.hpp"

namespace gridstream {

/// A running 64-bit XXH3 hash. Digests are saved in statistics and stream states, so they must never change.
class Digest {
 public:
  Digest& add(std::span<const std::byte> bytes);
  Digest& add(std::string_view text) { return add(std::as_bytes(std::span{text})); }
  Digest& add(std::int64_t number) { return add(std::as_bytes(std::span{&number, 1})); }

  /// As one add() of all the pieces joined, without the memory for that. An empty piece is the last.
  Digest& add_in_pieces(FunctionRef<std::span<const std::byte>()> next_piece);

  [[nodiscard]] std::int64_t value() const { return static_cast<std::int64_t>(value_); }
  [[nodiscard]] std::string hex() const;

 private:
  std::uint64_t value_ = 0;
};

}  // namespace gridstream
