#include "gridstream/stream.hpp"

#include <algorithm>
#include <fstream>

#include "core/fail.hpp"
#include "core/threads/stopwatch.hpp"
#include "loader/read/workers.hpp"
#include "loader/stream/stream_impl.hpp"

namespace gridstream {
namespace {

/// Of this program alone: getrusage would also count the process that it was started from.
Index peak_rss_bytes() {
  std::ifstream status{"/proc/self/status"};
  Index kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes * kKiB;
}

}  // namespace

Stream::Epoch Stream::epoch(std::int64_t number) {
  require_unforked();
  const bool resumes = impl_->restored_ && number == impl_->epoch();
  if (!resumes) seek(number, 0);
  impl_->restored_ = false;
  return Epoch{*this};
}

void Stream::seek(std::int64_t epoch, std::int64_t batch) {
  require_unforked();
  if (epoch < 0 || epoch >= kHuge) fail(ErrorCode::invalid_job, "there is no epoch {}; count from 0", epoch);
  if (batch < 0 || batch > batches_per_epoch())
    fail(ErrorCode::invalid_job, "there is no batch {} in an epoch of {}; count from 0", batch, batches_per_epoch());
  impl_->restored_ = false;
  impl_->seek(epoch, batch);
}

std::optional<Batch> Stream::next() {
  require_unforked();
  Impl::Taken& taken = impl_->taken_;
  if (!taken.since_first_request) taken.since_first_request.emplace();
  std::optional<Batch> batch = impl_->next();
  if (!batch) return batch;
  if (taken.samples == 0) taken.first_wait_seconds = impl_->metrics().wait_seconds;
  taken.last_batch_seconds = taken.since_first_request->seconds();
  taken.samples += std::ssize(batch->samples());
  for (const Tensor& tensor : batch->fields()) taken.bytes += tensor.size_bytes();
  return batch;
}

std::int64_t Stream::batches_per_epoch() const { return impl_->batches_per_epoch(); }

std::int64_t Stream::current_epoch() const { return impl_->epoch() + (impl_->is_at_end_of_epoch() ? 1 : 0); }

std::vector<std::string> Stream::coming_parts(std::int64_t batches) const {
  return impl_->coming_parts(std::clamp<Index>(batches, 0, impl_->batches_left()));
}

std::string Stream::state() const { return impl_->state(); }

void Stream::restore(std::string_view state) {
  require_unforked();
  impl_->restore(state);
  impl_->restored_ = true;
}

Metrics Stream::metrics() const {
  Metrics metrics = impl_->metrics();
  metrics.samples = impl_->taken_.samples;
  metrics.sample_bytes = impl_->taken_.bytes;
  metrics.seconds = impl_->taken_.last_batch_seconds;
  metrics.first_batch_seconds = impl_->taken_.first_wait_seconds;
  metrics.peak_rss_bytes = peak_rss_bytes();
  return metrics;
}

}  // namespace gridstream
