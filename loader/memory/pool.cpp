#include "loader/memory/pool.hpp"

#include <algorithm>

#include "core/threads/reporter.hpp"
#include "loader/memory/piece_shape.hpp"

namespace gridstream {
namespace {

/// New buffers are made several at a time.
constexpr Index kMostBytesAhead = 32 * kMiB;
constexpr Index kMostAhead = 512;

}  // namespace

Index Pool::most_cost() const { return budget_->free_bytes + (has_fetched_ ? sizes_.fetch_bytes : 0); }

Index Pool::unheld_bytes() const {
  return spare_bytes() - promised_ - cutout_cost_ - std::max<Index>(fetching_bytes_ - sizes_.fetch_bytes, 0);
}

void Pool::keep_spare(Buffer buffer) {
  const Index size = buffer.size_bytes();
  if (size == 0) return;
  spare_cost_ += pool_cost(size);
  spares_.emplace(size, std::move(buffer));
  budget_->short_of_bytes = 0;
}

/// One step towards more room: a cutout or a piece becomes a spare, or, once there are enough of those, a spare is
/// freed. More are kept while there are fetches, whose buffers come and go in bursts.
bool Pool::free_something(const Account* asker) {
  constexpr Index kSpareShare = 32;
  if (spares_coming_ > 0) {
    changed_.wait(mutex_);  // Until they are there, the pool looks fuller than it is.
    return true;
  }
  const Index kept_for_fetches = std::min(fetching_bytes_, free_for_fetches());
  if (spare_cost_ + spare_aside_ <= budget_->free_bytes / kSpareShare + kept_for_fetches) {
    if (evict_cutout(false, asker)) return true;
    if (Buffer unused = evict_piece_(); unused.data() != nullptr) {
      const Index size_bytes = unused.size_bytes();
      keep_spare(std::move(unused));
      budget_->short_of_bytes = size_bytes;
      return true;
    }
  }
  if (spare_aside_ > 0) {
    cost_ -= std::exchange(spare_aside_, 0);
    return true;
  }
  // A pin that went just before the flag was raised tells nobody, so look once more after raising it.
  if (spares_.empty()) return !starved_.exchange(true);
  Buffer largest = take_spare(spares_.rbegin()->first);
  const Index cost = pool_cost(largest.size_bytes());
  {
    const MutexUnlock unlocked{mutex_};
    largest = {};
  }
  cost_ -= cost;
  changed_.notify_all();
  return true;
}

/// The last that came back may still be in the processor's cache, and its pages are there.
Buffer Pool::take_spare(Index size_bytes) {
  spare_cost_ -= pool_cost(size_bytes);
  return std::move(spares_.extract(std::prev(spares_.upper_bound(size_bytes))).mapped());
}

void Pool::make_spares(Index size_bytes, Index count) {
  std::vector<Buffer> fresh;
  std::exception_ptr error;
  cost_ += count * pool_cost(size_bytes);
  spares_coming_ += count - 1;
  try {
    const MutexUnlock unlocked{mutex_};
    fresh = Buffer::several(size_bytes, count);
  } catch (...) {
    cost_ -= count * pool_cost(size_bytes);
    error = std::current_exception();
  }
  spares_coming_ -= count - 1;
  for (; !fresh.empty(); fresh.pop_back()) keep_spare(std::move(fresh.back()));
  changed_.notify_all();
  if (error) std::rethrow_exception(error);
}

/// Empty if what is in use leaves no room.
Buffer Pool::take_buffer(Index size_bytes, Size size, const Account* asker) {
  while (true) {
    if (spares_.contains(size_bytes)) return take_spare(size_bytes);
    if (spares_coming_ == 0 && cost_ + pool_cost(size_bytes) <= most_cost()) {
      // Ahead of need only in step with what is in use, so that a small job stays small.
      const Index ahead = size == Size::odd ? 0 : std::min({kMostBytesAhead, cost_ + kMiB, most_cost() - cost_});
      make_spares(size_bytes, std::clamp<Index>(ahead / pool_cost(size_bytes), 1, kMostAhead));
    } else if (!free_something(asker)) {
      return {};
    }
  }
}

Buffer Pool::lend(Index size_bytes, Index* stalled_ns) {
  // In a full pool, each new piece takes an old one's buffer. That changes no count, so it needs no lock.
  if (budget_->short_of_bytes == size_bytes) {
    Buffer oldest = evict_piece_();
    if (oldest.size_bytes() == size_bytes) return oldest;
    give_back(std::move(oldest));
  }
  const MutexLock lock{mutex_};
  while (true) {
    Buffer buffer = take_buffer(size_bytes, Size::usual);
    if (buffer.data() != nullptr || stalled_ns == nullptr) return buffer;
    const Stopwatch stalled;
    changed_.wait(mutex_);
    *stalled_ns += stalled.nanoseconds();
  }
}

void Pool::give_back(Buffer buffer) {
  if (buffer.data() == nullptr) return;
  const MutexLock lock{mutex_};
  keep_spare(std::move(buffer));
  changed_.notify_all();
}

void Pool::note_unpinned() {
  if (!starved_) return;
  const MutexLock lock{mutex_};
  starved_ = false;
  changed_.notify_all();
}

/// Room may be held by reads from a server that has stalled.
void Pool::wait_and_poll() {
  changed_.wait_for(mutex_, kPollInterval);
  const MutexUnlock unlocked{mutex_};
  if (poll_) poll_();
}

std::optional<Reservation> Pool::reserve(Index size_bytes) {
  std::optional<Reservation> reservation;  // Outlives the lock, which its destructor takes.
  const MutexLock lock{mutex_};
  if (size_bytes > spare_bytes() - promised_) return std::nullopt;
  // Cutouts and fetches must shrink first: those in use stay until their threads have got pieces, which need their own
  // room.
  promised_ += size_bytes;
  try {
    while (unheld_bytes() < 0) {
      if (!evict_cutout(false) && !evict_cutout(true)) wait_and_poll();
    }
  } catch (...) {
    promised_ -= size_bytes;
    throw;
  }
  promised_ -= size_bytes;
  reservation.emplace(budget_, size_bytes);
  while (cost_ > most_cost()) {
    if (!free_something()) wait_and_poll();
  }
  return reservation;
}

}  // namespace gridstream
