#pragma once

#include <bit>
#include <cstdint>

#include "core/numbers.hpp"

// Saved stream states name positions in sequences that these functions define: their results must never change.

namespace gridstream {

/// A counter-based source of randomness: a pure function of the values that it was derived from.
class Seed {
 public:
  constexpr explicit Seed(std::uint64_t value) : bits_(scramble(value)) {}

  /// An independent seed for each `label`.
  [[nodiscard]] constexpr Seed operator/(Index label) const {
    return Seed{bits_ ^ scramble(~static_cast<std::uint64_t>(label))};
  }

  [[nodiscard]] constexpr std::uint64_t bits() const { return bits_; }

  /// Uniform in [0, bound).
  [[nodiscard]] constexpr Index below(Index bound) const {
    return static_cast<Index>((static_cast<__uint128_t>(bits_) * static_cast<std::uint64_t>(bound)) >> 64);
  }

  /// Uniform in [0, 1).
  [[nodiscard]] constexpr double unit() const { return static_cast<double>(bits_ >> 11) * 0x1p-53; }

 private:
  /// The output function of SplitMix64.
  static constexpr std::uint64_t scramble(std::uint64_t x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  std::uint64_t bits_;
};

/// A random order of [0, size) in constant memory: a Feistel network, applied again until it lands in range.
class Permutation {
 public:
  constexpr Permutation(Index size, Seed seed)
      : size_(size),
        seed_(seed),
        half_bits_(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(size - 1) | 8U) + 1) / 2),
        turn_(seed.below(size)) {}

  constexpr Index operator()(Index position) const {
    const Index mask = (Index{1} << half_bits_) - 1;
    do {
      Index left = position >> half_bits_;
      Index right = position & mask;
      for (int round = 0; round < kRounds; ++round) {
        const Index mixed = left ^ (static_cast<Index>(Seed{seed_.bits() + right * kRounds + round}.bits()) & mask);
        left = right;
        right = mixed;
      }
      position = (left << half_bits_) | right;
    } while (position >= size_);
    // A narrow network is slightly biased; the turn makes every value equally likely at every position.
    return (position + turn_) % size_;
  }

 private:
  static constexpr int kRounds = 6;

  Index size_;
  Seed seed_;
  int half_bits_;
  Index turn_;
};

}  // namespace gridstream
