#include "core/threads/reporter.hpp"

#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

void print_note(std::string_view message) { std::fputs(fmt::format("gridstream: {}\n", message).c_str(), stderr); }

/// Redraws a bar on a terminal, and writes a line now and then to a log.
class ProgressBar {
 public:
  void operator()(std::string_view task, Index done, Index total) {
    constexpr Index kWidth = 24;
    constexpr double kSecondsPerLogLine = 10;
    const bool finished = done >= total;
    if (!started_) first_ = {done, Stopwatch{}};
    const std::string count = fmt::format("{}/{}{}", done, total, pace(done, total));
    if (::isatty(STDERR_FILENO) != 0) {
      const std::string bar(mul_add_div(done, kWidth, 0, total), '#');
      std::fputs(fmt::format("\r\x1b[K{} [{:<{}}] {}{}", task, bar, kWidth, count, finished ? "\n" : "").c_str(),
                 stderr);
    } else if (finished || !started_ || last_line_.seconds() > kSecondsPerLogLine) {
      print_note(fmt::format("{}: {}", task, count));
      last_line_ = {};
    }
    started_ = !finished;
  }

 private:
  /// The rate and the time left, once there is something to go by.
  [[nodiscard]] std::string pace(Index done, Index total) const {
    if (done <= first_.first) return {};
    const double rate = static_cast<double>(done - first_.first) / first_.second.seconds();
    const auto left = std::llround(static_cast<double>(total - done) / rate);
    return fmt::format(", {:.{}f}/s, {}:{:02}:{:02} left", rate, rate < 10 ? 1 : 0, left / 3600, left / 60 % 60,
                       left % 60);
  }

  std::pair<Index, Stopwatch> first_;
  Stopwatch last_line_;
  bool started_ = false;
};

}  // namespace

Reporter::Reporter(Hooks hooks) : hooks_(std::move(hooks)) {
  if (!hooks_.note) hooks_.note = print_note;
  if (!hooks_.progress) hooks_.progress = ProgressBar{};
}

void Reporter::note(std::string_view message) {
  const std::string text = printable(message);
  {
    const MutexLock lock{mutex_};
    if (!notes_.insert(text).second) return;
  }
  hooks_.note(text);
}

std::set<std::string> Reporter::notes() const {
  const MutexLock lock{mutex_};
  return notes_;
}

void Reporter::poll() const {
  if (hooks_.interrupted && hooks_.interrupted()) fail(ErrorCode::interrupted, "interrupted");
}

Progress::Progress(const Reporter& reporter, std::string_view task, Index total)
    : reporter_(reporter), task_(printable(task)), total_(total) {}

void Progress::update(Index done) {
  reporter_.poll();
  const bool finished = done >= total_;
  if (finished ? !shown_ : clock_.seconds() < next_report_) return;
  reporter_.hooks_.progress(task_, done, total_);
  next_report_ = clock_.seconds() + 0.1;
  shown_ = !finished;
}

}  // namespace gridstream
