#include "loader/memory/pool.hpp"

#include <algorithm>

#include "core/threads/reporter.hpp"
#include "loader/memory/piece_shape.hpp"

namespace gridstream {
namespace {

/// New buffers are made several at a time.
constexpr Index kMostBytesAhead = 32 * kMiB;
constexpr Index kMostAhead = 512;

/// On the pool's clock. To fill its cutouts again costs a stream about as much as two poolfuls of batches do.
constexpr Index kPoolful = 1000;
constexpr Index kIdleAfter = 2 * kPoolful;

}  // namespace

Pool::Share::Share(Pool& pool, Index wanted_bytes) : pool_(pool) {
  const MutexLock lock{pool_.mutex_};
  account_ = pool_.accounts_.insert(pool_.accounts_.end(), Account{wanted_bytes, pool_.clock_});
}

Pool::Share::~Share() {
  const MutexLock lock{pool_.mutex_};
  while (!account_->cutouts.empty()) pool_.remove_cutout(*account_, account_->cutouts.begin()->first);
  pool_.accounts_.erase(account_);
}

void Pool::Share::note_batch(Index size_bytes) {
  const MutexLock lock{pool_.mutex_};
  // However large its batches are, a stream takes several before the others count as idle.
  pool_.clock_ += std::clamp<Index>(size_bytes * kPoolful / std::max(pool_.spare_bytes(), kKiB), 1, kPoolful / 4);
  account_->last_use = pool_.clock_;
  pool_.budget_->short_of_bytes = 0;
}

Index Pool::Share::fair_bytes() const {
  const MutexLock lock{pool_.mutex_};
  return pool_.fair_bytes(*account_);
}

bool Pool::Share::is_idle() const {
  const MutexLock lock{pool_.mutex_};
  return pool_.is_idle(*account_);
}

std::byte* Pool::Share::add(Index number, Index size_bytes) {
  const MutexLock lock{pool_.mutex_};
  const Index cost = pool_cost(size_bytes);
  if (account_->cost_bytes + cost > pool_.fair_bytes(*account_)) return nullptr;
  while (pool_.cutout_cost_ + cost > pool_.room_for_cutouts()) {
    if (!pool_.evict_cutout(false, &*account_)) return nullptr;
  }
  Buffer buffer = pool_.take_buffer(size_bytes, &*account_);
  if (buffer.data() == nullptr) return nullptr;
  account_->cost_bytes += cost;
  pool_.cutout_cost_ += cost;
  return account_->cutouts.emplace(number, Account::Cutout{std::move(buffer)}).first->second.buffer.data();
}

void Pool::Share::remove(Index number) {
  const MutexLock lock{pool_.mutex_};
  pool_.remove_cutout(*account_, number);
}

bool Pool::Share::set_pinned(Index number, bool is_pinned) {
  const MutexLock lock{pool_.mutex_};
  const auto cutout = account_->cutouts.find(number);
  if (cutout == account_->cutouts.end()) return false;
  cutout->second.is_pinned = is_pinned;
  if (pool_.promised_ > 0) pool_.changed_.notify_all();
  return true;
}

bool Pool::Share::holds(Index number) const {
  const MutexLock lock{pool_.mutex_};
  return account_->cutouts.contains(number);
}

Index Pool::Share::losses() const {
  const MutexLock lock{pool_.mutex_};
  return account_->losses;
}

bool Pool::is_idle(const Account& account) const { return clock_ - account.last_use >= kIdleAfter; }

void Pool::note_other_work() {
  const MutexLock lock{mutex_};
  clock_ += kIdleAfter;
  budget_->short_of_bytes = 0;
}

Index Pool::fair_bytes(const Account& account) const {
  Index streams = 1;
  for (const Account& other : accounts_) streams += &other != &account && !is_idle(other) ? 1 : 0;
  Index fair = room_for_cutouts();
  for (const Account& other : accounts_) {
    if (&other != &account && !is_idle(other)) fair -= std::min(other.wanted_bytes, room_for_cutouts() / streams);
  }
  return fair;
}

void Pool::remove_cutout(Account& account, Index number) {
  auto node = account.cutouts.extract(number);
  if (node.empty()) return;
  const Index cost = pool_cost(node.mapped().buffer.size_bytes());
  account.cost_bytes -= cost;
  cutout_cost_ -= cost;
  keep_spare(std::move(node.mapped().buffer));
  changed_.notify_all();
}

bool Pool::evict_cutout(bool of_any_stream, const Account* asker) {
  for (Account& account : accounts_) {
    if (&account == asker) continue;
    if (!of_any_stream && !is_idle(account) && account.cost_bytes <= fair_bytes(account)) continue;
    const auto last = std::find_if(account.cutouts.rbegin(), account.cutouts.rend(),
                                   [](const auto& entry) { return !entry.second.is_pinned; });
    if (last == account.cutouts.rend()) continue;
    ++account.losses;
    remove_cutout(account, last->first);
    return true;
  }
  return false;
}

void Pool::keep_spare(Buffer buffer) {
  const Index size = buffer.size_bytes();
  spare_cost_ += pool_cost(size);
  spares_.emplace(size, std::move(buffer));
  budget_->short_of_bytes = 0;
}

/// One step towards more room: a cutout or a piece becomes a spare, or, once there are enough of those, a spare is
/// freed.
bool Pool::free_something(const Account* asker) {
  constexpr Index kSpareShare = 32;
  if (spare_cost_ <= budget_->free_bytes / kSpareShare) {
    if (evict_cutout(false, asker)) return true;
    if (Buffer unused = evict_piece_(); unused.data() != nullptr) {
      const Index size_bytes = unused.size_bytes();
      keep_spare(std::move(unused));
      budget_->short_of_bytes = size_bytes;
      return true;
    }
  }
  // A pin that went just before the flag was raised tells nobody, so look once more after raising it.
  if (spares_.empty()) return !starved_.exchange(true);
  const auto largest = std::prev(spares_.end());
  spare_cost_ -= pool_cost(largest->first);
  cost_ -= pool_cost(largest->first);
  spares_.erase(largest);
  return true;
}

/// Empty if what is in use leaves no room.
Buffer Pool::take_buffer(Index size_bytes, const Account* asker) {
  Buffer buffer;
  while (buffer.data() == nullptr) {
    if (const auto end = spares_.upper_bound(size_bytes);
        end != spares_.begin() && std::prev(end)->first == size_bytes) {
      // The last that came back may still be in the processor's cache, and its pages are there.
      buffer = std::move(spares_.extract(std::prev(end)).mapped());
      spare_cost_ -= pool_cost(size_bytes);
    } else if (cost_ + pool_cost(size_bytes) <= budget_->free_bytes) {
      // Ahead of need only in step with what is in use, so that a small job stays small.
      const Index ahead = std::min({kMostBytesAhead, cost_ + kMiB, budget_->free_bytes - cost_});
      std::vector fresh = Buffer::several(size_bytes, std::clamp<Index>(ahead / pool_cost(size_bytes), 1, kMostAhead));
      for (; !fresh.empty(); fresh.pop_back()) {
        keep_spare(std::move(fresh.back()));
        cost_ += pool_cost(size_bytes);
      }
    } else if (!free_something(asker)) {
      break;
    }
  }
  return buffer;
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
    if (Buffer buffer = take_buffer(size_bytes); buffer.data() != nullptr || stalled_ns == nullptr) return buffer;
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
  if (size_bytes > room_for_cutouts()) return std::nullopt;
  // The cutouts must shrink first: those in use stay until their threads have got pieces, which need their own room.
  promised_ += size_bytes;
  try {
    while (cutout_cost_ > room_for_cutouts()) {
      if (!evict_cutout(false) && !evict_cutout(true)) wait_and_poll();
    }
  } catch (...) {
    promised_ -= size_bytes;
    throw;
  }
  promised_ -= size_bytes;
  reservation.emplace(budget_, size_bytes);
  while (cost_ > budget_->free_bytes) {
    if (!free_something()) wait_and_poll();
  }
  return reservation;
}

}  // namespace gridstream
