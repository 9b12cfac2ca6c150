#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "core/numbers.hpp"

namespace gridstream::grib {

inline bool is_gzip(std::string_view head) { return head.starts_with("\x1f\x8b"); }

/// The bytes inside a file under gzip, from the first on, in little memory. It throws DamagedBytes.
class GzipStream {
 public:
  using ReadPacked = std::function<void(Index offset, std::span<std::byte> out)>;

  /// About what one takes.
  static constexpr Index kMemoryBytes = 256 * kKiB;

  GzipStream(Index packed_bytes, ReadPacked read);
  ~GzipStream();

  /// Returns how much of `out` it filled: less only at the end. `offset` is not before the end of the last read.
  Index read(Index offset, std::span<std::byte> out);

  /// How much of the file itself it has read.
  [[nodiscard]] Index packed_position() const { return packed_position_; }

 private:
  struct State;

  Index inflate(std::span<std::byte> out);
  bool refill();

  Index packed_bytes_;
  ReadPacked read_;
  std::unique_ptr<State> state_;
  Index packed_position_ = 0;
  Index position_ = 0;
};

}  // namespace gridstream::grib
