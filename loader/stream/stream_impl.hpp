#pragma once

#include "core/numbers.hpp"
#include "core/threads/stopwatch.hpp"
#include "gridstream/stream.hpp"

namespace gridstream {

/// What gives a Stream its batches: one job, or the parts of a mixture. Each call is as Stream describes it.
class Stream::Impl {
 public:
  Impl() = default;
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  virtual ~Impl() = default;

  static Impl& of(const Stream& stream) { return *stream.impl_; }

  /// Goes to a batch of a whole epoch. Batches that are on their way are kept if they are the right ones.
  virtual void seek(Index epoch, Index batch) = 0;
  virtual std::optional<Batch> next() = 0;
  [[nodiscard]] virtual Index batches_per_epoch() const = 0;
  /// The epoch that it is in, even if that has no batches left.
  [[nodiscard]] virtual Index epoch() const = 0;
  [[nodiscard]] virtual Index batches_left() const = 0;
  [[nodiscard]] bool is_at_end_of_epoch() const { return batches_left() == 0; }
  /// `batches` are no more than are left.
  [[nodiscard]] virtual std::vector<std::string> coming_parts(Index batches) const = 0;
  [[nodiscard]] virtual std::string state() const = 0;
  virtual void restore(std::string_view state) = 0;
  /// Without what Stream counts itself: the samples, the time that has passed, and the memory of the process.
  [[nodiscard]] virtual Metrics metrics() const = 0;

 private:
  friend class Stream;

  /// What the program has taken from the stream, and when.
  struct Taken {
    std::optional<Stopwatch> since_first_request;
    double first_wait_seconds = 0;
    double last_batch_seconds = 0;
    Index samples = 0;
    Index bytes = 0;
  };

  Taken taken_;
  bool restored_ = false;  ///< And Stream::epoch has not been called since.
};

}  // namespace gridstream
