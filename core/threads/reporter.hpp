#pragma once

#include <chrono>
#include <set>
#include <string>

#include "core/threads/mutex.hpp"
#include "core/threads/stopwatch.hpp"
#include "gridstream/hooks.hpp"

namespace gridstream {

/// How long a wait may last before it looks for an interrupt.
inline constexpr std::chrono::milliseconds kPollInterval{50};

/// The host program's Hooks, with their defaults filled in.
class Reporter {
 public:
  explicit Reporter(Hooks hooks);

  /// Passes each distinct message on once.
  void note(std::string_view message);
  [[nodiscard]] std::set<std::string> notes() const;

  /// Throws if the host program wants to stop.
  void poll() const;

 private:
  friend class Progress;

  Hooks hooks_;
  /// No hook is called under it.
  mutable Mutex mutex_;
  std::set<std::string> notes_ GUARDED_BY(mutex_);
};

/// One long task. It stays silent if the task turns out short.
class Progress {
 public:
  Progress(const Reporter& reporter, std::string_view task, Index total);

  /// Also polls for an interrupt. Cheap enough to call for every item.
  void update(Index done);

 private:
  const Reporter& reporter_;
  std::string task_;
  Index total_;
  Stopwatch clock_;
  double next_report_ = 0.5;
  bool shown_ = false;
};

}  // namespace gridstream
