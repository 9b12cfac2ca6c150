// How the pool is shared among streams, and their cutouts.

#include <algorithm>

#include "loader/memory/pool.hpp"

namespace gridstream {
namespace {

/// On the pool's clock. To fill its cutouts again costs a stream about as much as two poolfuls of batches do.
constexpr Index kPoolful = 1000;
constexpr Index kIdleAfter = 2 * kPoolful;

}  // namespace

Pool::Share::Share(Pool& pool, Index wanted_bytes, std::optional<Index> fetch_bytes) : pool_(pool) {
  const MutexLock lock{pool_.mutex_};
  account_ = pool_.accounts_.insert(pool_.accounts_.end(), Account{wanted_bytes, fetch_bytes, pool_.clock_});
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
  while (cost > pool_.unheld_bytes()) {
    if (!pool_.evict_cutout(false, &*account_)) return nullptr;
  }
  Buffer& buffer = account_->cutouts.emplace(number, Account::Cutout{cost}).first->second.buffer;
  account_->cost_bytes += cost;
  pool_.cutout_cost_ += cost;
  try {
    buffer = pool_.take_buffer(size_bytes, Size::usual, &*account_);
  } catch (...) {
    pool_.remove_cutout(*account_, number);
    throw;
  }
  if (buffer.data() != nullptr) return buffer.data();
  pool_.remove_cutout(*account_, number);
  return nullptr;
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

std::vector<Index> Pool::Share::take_lost() {
  const MutexLock lock{pool_.mutex_};
  return std::exchange(account_->lost, {});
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
  const Index room = spare_bytes() - promised_ - left_by_cutouts().value_or(0);
  Index fair = room;
  for (const Account& other : accounts_) {
    if (&other != &account && !is_idle(other)) fair -= std::min(other.wanted_bytes, room / streams);
  }
  return fair;
}

void Pool::remove_cutout(Account& account, Index number) {
  auto node = account.cutouts.extract(number);
  if (node.empty()) return;
  account.cost_bytes -= node.mapped().cost_bytes;
  cutout_cost_ -= node.mapped().cost_bytes;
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
    account.lost.push_back(last->first);
    remove_cutout(account, last->first);
    return true;
  }
  return false;
}

std::optional<Index> Pool::left_by_cutouts() const {
  // No plan foresees that a disk turns slow. So once anything has been fetched, fetches get at least a tenth.
  constexpr Index kLeastShare = 10;
  const Index unforeseen = has_fetched_ ? spare_bytes() / kLeastShare - sizes_.fetch_bytes : 0;
  std::optional<Index> least;
  for (const Account& account : accounts_) {
    if (account.fetch_bytes && !is_idle(account))
      least = std::min(least.value_or(spare_bytes() / 2), std::max(*account.fetch_bytes, unforeseen));
  }
  return least;
}

}  // namespace gridstream
