#pragma once

#include <functional>
#include <span>
#include <string>

#include "core/numbers.hpp"

namespace gridstream::grib {

/// Turns the many small reads of a walk through a file into few. The walk only goes forwards, as gzip needs.
class ByteWindow {
 public:
  /// Fills as much of `out` as the file has, and returns how much that is.
  using ReadSome = std::function<Index(Index offset, std::span<std::byte> out)>;

  /// Enough for the sections before the values of a usual message.
  static constexpr Index kHeadBytes = 2 * kKiB;

  /// `held` are the file's bytes from `begin` on, if some are at hand.
  explicit ByteWindow(ReadSome read, Index begin = 0, std::string held = {})
      : read_(std::move(read)), begin_(begin), held_(std::move(held)) {}

  /// Fewer only at the end of the file. Valid until the next call, whose offset may not be lower.
  std::string_view at(Index offset, Index count) {
    if (offset + count > begin_ + std::ssize(held_)) {
      held_.erase(0, offset - begin_);
      begin_ = offset;
      const Index kept = std::ssize(held_);
      held_.resize(std::max(count, least_read_bytes));
      held_.resize(kept + read_(offset + kept, std::as_writable_bytes(std::span{held_}).subspan(kept)));
    }
    return std::string_view{held_}.substr(offset - begin_, count);
  }

  Index least_read_bytes = kHeadBytes;

 private:
  ReadSome read_;
  Index begin_;
  std::string held_;
};

}  // namespace gridstream::grib
