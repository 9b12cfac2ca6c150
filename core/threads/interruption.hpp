#pragma once

#include <functional>
#include <utility>

#include "core/fail.hpp"

namespace gridstream {

/// While it lives, this thread's waits and long loops call `check` now and then, which ends them by throwing.
class Interruptible {
 public:
  explicit Interruptible(std::function<void()> check)
      : check_(std::move(check)), outer_(std::exchange(innermost, this)) {}
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible() { innermost = outer_; }

  /// Throws if the calling thread should stop.
  static void poll() {
    for (const Interruptible* scope = innermost; scope != nullptr; scope = scope->outer_) scope->check_();
  }

 private:
  static inline thread_local const Interruptible* innermost = nullptr;

  std::function<void()> check_;
  const Interruptible* outer_;
};

}  // namespace gridstream
