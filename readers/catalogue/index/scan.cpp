#include "readers/catalogue/index/scan.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <optional>
#include <thread>
#include <vector>

#include "core/threads/mutex.hpp"

namespace gridstream {
namespace {

/// What happened in opening one file.
struct Outcome {
  std::set<std::string> notes;
  std::exception_ptr error;
};

/// Plain threads, not oneTBB: they spend their time waiting for storage or for HDF5's lock, and the calling thread
/// must stay free to show progress and look for Ctrl-C.
class Scan {
 public:
  Scan(Index count, FunctionRef<void(Index, Reporter&)> open) : count_(count), open_(open), outcomes_(kScanWindow) {}
  Scan(const Scan&) = delete;
  Scan& operator=(const Scan&) = delete;

  ~Scan() {
    {
      const MutexLock lock{mutex_};
      given_up_ = true;
    }
    room_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void start(Index threads) {
    threads_.reserve(threads);
    for (Index i = 0; i < threads; ++i) threads_.emplace_back([this] { work(); });
  }

  /// Of the first file that is not yet released. Empty if it takes longer than the poll interval.
  std::optional<Outcome> wait() {
    const MutexLock lock{mutex_};
    std::optional<Outcome>& place = outcomes_[released_ % kScanWindow];
    opened_.wait_for(mutex_, kPollInterval, [&] { return place.has_value(); });
    return std::exchange(place, std::nullopt);
  }

  void release() {
    {
      const MutexLock lock{mutex_};
      ++released_;
    }
    room_.notify_one();
  }

 private:
  void work() {
    const MutexLock lock{mutex_};
    while (true) {
      while (!given_up_ && next_ < count_ && next_ >= released_ + kScanWindow) room_.wait(mutex_);
      if (given_up_ || next_ == count_) return;
      const Index file = next_++;
      Outcome outcome;
      {
        const MutexUnlock unlocked{mutex_};
        outcome = attempt(file);
      }
      outcomes_[file % kScanWindow] = std::move(outcome);
      if (file == released_) opened_.notify_one();
    }
  }

  Outcome attempt(Index file) {
    try {
      Hooks hooks;
      hooks.note = [](std::string_view /*passed on in order*/) {};
      hooks.progress = [](auto... /*the calling thread shows that of the whole scan*/) {};
      hooks.interrupted = [this] { return given_up_.load(); };
      Reporter reporter{std::move(hooks)};
      open_(file, reporter);
      return {reporter.notes()};
    } catch (...) {
      return {.error = std::current_exception()};
    }
  }

  Index count_;
  FunctionRef<void(Index, Reporter&)> open_;
  /// released_ <= next_ <= released_ + kScanWindow, so no two unreleased files share a place. Files are opened outside
  /// it.
  Mutex mutex_;
  Condition room_, opened_;
  std::vector<std::optional<Outcome>> outcomes_ GUARDED_BY(mutex_);
  Index next_ GUARDED_BY(mutex_) = 0;
  Index released_ GUARDED_BY(mutex_) = 0;
  std::atomic<bool> given_up_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace

void scan_files(Index count, Index threads, Reporter& reporter, FunctionRef<void(Index, Reporter&)> open,
                FunctionRef<void(Index)> take) {
  Progress progress{reporter, "opening files", count};
  if (count == 1) {
    open(0, reporter);
    take(0);
    return;
  }
  Scan scan{count, open};
  scan.start(std::min(threads, count));
  for (Index file = 0; file < count;) {
    if (const std::optional<Outcome> outcome = scan.wait()) {
      if (outcome->error) std::rethrow_exception(outcome->error);
      for (const std::string& note : outcome->notes) reporter.note(note);
      take(file++);
      scan.release();
    }
    progress.update(file);
  }
}

}  // namespace gridstream
