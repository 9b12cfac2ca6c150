// The pool's room for stored bytes on their way.

#include <algorithm>

#include "core/fail.hpp"
#include "loader/memory/pool.hpp"
#include "storage/http/client.hpp"

namespace gridstream {
namespace {

[[noreturn]] void fail_for_room() { fail(ErrorCode::memory, "the pool has no room to fetch ahead"); }

}  // namespace

bool Pool::FetchRoom::grow(Index wanted_bytes, bool can_wait) {
  if (wanted_bytes == 0) return true;
  const MutexLock lock{pool_.mutex_};
  pool_.has_fetched_ = true;
  const Index from_budget = pool_.budget_for_fetches();
  while (pool_.cutout_cost_ + from_budget > pool_.spare_bytes() && pool_.evict_cutout(false)) {
  }
  const Index free_bytes = pool_.free_for_fetches();
  if (can_wait && free_bytes - wanted_bytes < (pool_.sizes_.fetch_bytes + from_budget) / 4) return false;
  size_bytes_ += std::min(wanted_bytes, free_bytes);
  pool_.fetching_bytes_ += std::min(wanted_bytes, free_bytes);
  return true;
}

void Pool::FetchRoom::clear() {
  if (size_bytes_ == 0) return;
  const MutexLock lock{pool_.mutex_};
  for (Buffer& buffer : std::exchange(buffers_, {})) pool_.keep_spare(std::move(buffer));
  pool_.fetching_bytes_ -= std::exchange(size_bytes_, 0);
  pool_.spare_aside_ += std::exchange(aside_bytes_, 0);
  spent_bytes_ = 0;
  pool_.changed_.notify_all();
}

void Pool::FetchRoom::take_from(FetchRoom& other, Index size_bytes) {
  other.size_bytes_ -= size_bytes;
  size_bytes_ += size_bytes;
}

void Pool::FetchRoom::make_room_to_spend(Index cost_bytes) {
  const Index lacking_bytes = spent_bytes_ + cost_bytes - size_bytes_;
  if (lacking_bytes <= 0) return;
  if (lacking_bytes > pool_.free_for_fetches()) fail_for_room();
  size_bytes_ += lacking_bytes;
  pool_.fetching_bytes_ += lacking_bytes;
}

std::byte* Pool::FetchRoom::allocate(Index size_bytes) {
  constexpr Index kMostWaste = 4;  // To clear the pages of a new buffer costs more than to read into them.
  const MutexLock lock{pool_.mutex_};
  const Index affordable_bytes = size_bytes_ - spent_bytes_ + pool_.free_for_fetches() / 2;
  if (const auto spare = pool_.spares_.lower_bound(size_bytes); spare != pool_.spares_.end() &&
                                                                spare->first <= kMostWaste * size_bytes &&
                                                                pool_cost(spare->first) <= affordable_bytes)
    size_bytes = spare->first;
  make_room_to_spend(pool_cost(size_bytes));
  Buffer buffer = pool_.take_buffer(size_bytes, Size::odd);
  if (buffer.data() == nullptr) fail_for_room();
  spent_bytes_ += pool_cost(size_bytes);
  return buffers_.emplace_back(std::move(buffer)).data();
}

void Pool::FetchRoom::set_aside(Index size_bytes) {
  if (size_bytes == 0) return;
  const MutexLock lock{pool_.mutex_};
  make_room_to_spend(size_bytes);
  const Index reused_bytes = std::min(size_bytes, pool_.spare_aside_);
  pool_.spare_aside_ -= reused_bytes;
  aside_bytes_ += reused_bytes;
  while (pool_.cost_ + size_bytes - reused_bytes > pool_.most_cost()) {
    if (!pool_.free_something()) fail_for_room();
  }
  pool_.cost_ += size_bytes - reused_bytes;
  aside_bytes_ += size_bytes - reused_bytes;
  spent_bytes_ += size_bytes;
}

Index Pool::budget_for_fetches() const {
  Index unwanted_bytes = spare_bytes();
  for (const Account& account : accounts_) {
    if (!is_idle(account)) unwanted_bytes -= std::min(account.wanted_bytes, unwanted_bytes);
  }
  // Beyond what no stream wants, fetches evict pieces that may still be in use.
  const Index most_bytes = spare_bytes() / sizes_.fetch_share;
  const Index from_pieces = std::min(std::max(unwanted_bytes, most_bytes / 2), most_bytes);
  return std::min(left_by_cutouts().value_or(from_pieces), http::kMostBytesInFlight);
}

Index Pool::free_for_fetches() const {
  const Index from_budget = std::min(budget_for_fetches(), spare_bytes() - promised_ - cutout_cost_);
  return std::max<Index>(sizes_.fetch_bytes + from_budget - fetching_bytes_, 0);
}

Index Pool::room_for_fetches() const {
  const MutexLock lock{mutex_};
  return sizes_.fetch_bytes + budget_for_fetches();
}

void Pool::wait_for_fetches() {
  const MutexLock lock{mutex_};
  while (fetching_bytes_ > 0) changed_.wait(mutex_);
}

}  // namespace gridstream
