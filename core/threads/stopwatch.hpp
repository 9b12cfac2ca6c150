#pragma once

#include <atomic>
#include <chrono>

#include "core/numbers.hpp"

namespace gridstream {

class Stopwatch {
 public:
  [[nodiscard]] Index nanoseconds() const { return std::chrono::nanoseconds{Clock::now() - start_}.count(); }
  [[nodiscard]] double seconds() const { return static_cast<double>(nanoseconds()) * 1e-9; }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace gridstream
