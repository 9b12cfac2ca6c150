#pragma once

#include <cstdint>
#include <type_traits>

#include "core/values/types.hpp"

namespace gridstream {

/// A stored value of any type in 64 bits: an integer as itself, a floating-point value as the bits of a double.
using Word = std::uint64_t;

template <class T>
GRIDSTREAM_SHARED Word to_word(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return same_bits<Word>(static_cast<double>(value));
  } else {
    return static_cast<Word>(value);
  }
}

template <class T>
GRIDSTREAM_SHARED T from_word(Word word) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(same_bits<double>(word));
  } else {
    return static_cast<T>(word);
  }
}

/// How the stored values of one variable in one file become physical ones. Readers fill it; devices apply it.
struct Packing {
  static constexpr int kMaxMissing = 8;

  double scale = 1;
  double offset = 0;
  Word low = 0;  ///< The valid range, ends included.
  Word high = 0;
  Word missing[kMaxMissing] = {};  // NOLINT(modernize-avoid-c-arrays): read by device code
  Word zero_code = 0;              ///< Stands for a physical 0: radar that looked and saw no rain.
  DType type = DType::float32;
  std::uint8_t missing_count = 0;
  bool scaled = false;
  bool has_zero_code = false;
};

/// Tells valid stored values from missing ones. It keeps in registers all that common files need.
template <class T>
class Validity {
 public:
  GRIDSTREAM_SHARED explicit Validity(const Packing& packing)
      : packing_(&packing),
        low_(from_word<T>(packing.low)),
        high_(from_word<T>(packing.high)),
        first_(from_word<T>(packing.missing[0])),
        second_(from_word<T>(packing.missing[packing.missing_count > 1 ? 1 : 0])),
        count_(packing.missing_count) {}

  /// Whether quick() is the whole test.
  [[nodiscard]] GRIDSTREAM_SHARED bool is_quick() const { return count_ <= 2; }

  /// Free of branches, so that loops over it vectorise. NaN fails the range test.
  [[nodiscard]] GRIDSTREAM_SHARED bool quick(T value) const {
    return (value >= low_) & (value <= high_) & ((count_ == 0) | ((value != first_) & (value != second_)));
  }

  GRIDSTREAM_SHARED bool operator()(T value) const {
    bool valid = quick(value);
    GRIDSTREAM_ROLLED
    for (int i = 2; i < count_; ++i) valid &= value != from_word<T>(packing_->missing[i]);
    return valid;
  }

 private:
  const Packing* packing_;
  T low_, high_, first_, second_;
  int count_;
};

}  // namespace gridstream
