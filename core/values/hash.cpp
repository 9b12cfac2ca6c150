#include "core/values/hash.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <memory>
#include <new>

namespace gridstream {

Digest& Digest::add(std::span<const std::byte> bytes) {
  value_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), value_);
  return *this;
}

Digest& Digest::add_in_pieces(FunctionRef<std::span<const std::byte>()> next_piece) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state{XXH3_createState(), XXH3_freeState};
  if (!state) throw std::bad_alloc{};
  XXH3_64bits_reset_withSeed(state.get(), value_);
  for (auto piece = next_piece(); !piece.empty(); piece = next_piece())
    XXH3_64bits_update(state.get(), piece.data(), piece.size());
  value_ = XXH3_64bits_digest(state.get());
  return *this;
}

std::string Digest::hex() const { return fmt::format("{:016x}", value_); }

}  // namespace gridstream
