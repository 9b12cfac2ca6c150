#include "loader/hold/piece_table.hpp"

#include <algorithm>
#include <limits>

namespace gridstream {
namespace {

constexpr Index kNoRank = std::numeric_limits<Index>::max();

/// Pieces go in this order: by their last use, and then by their age.
Index rank_of(const PieceTable::Entry& entry) {
  constexpr Index kAges = Index{1} << 18;
  return entry.used * kAges - std::min(entry.used - entry.published, kAges - 1);
}

}  // namespace

std::size_t PieceTable::KeyHash::operator()(const Key& key) const noexcept {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  const auto source = reinterpret_cast<std::uintptr_t>(key.file) * kOdd + reinterpret_cast<std::uintptr_t>(key.layout);
  return (source * kOdd + key.unit) * kOdd + key.piece;
}

std::size_t PieceTable::stripe_of(Key key) {
  key.piece = 0;
  return KeyHash{}(key) / (SIZE_MAX / kStripes + 1);
}

PieceTable::PieceTable() { std::fill(first_ranks_.begin(), first_ranks_.end(), kNoRank); }

PieceTable::Found PieceTable::pin(const Key& key, Range others, FunctionRef<bool(Index piece)> is_wanted,
                                  Index* stalled_ns) {
  Stripe& stripe = stripes_[stripe_of(key)];
  const MutexLock lock{stripe.mutex};
  for (auto known = stripe.entries.find(key); known != stripe.entries.end(); known = stripe.entries.find(key)) {
    if (Entry& entry = known->second; entry.published > 0) {
      if (entry.announced_uses > 0) {
        --entry.announced_uses;
      } else {
        entry.used = clock_.load(std::memory_order_relaxed);
      }
      ++entry.pins;
      return {&entry};
    }
    if (stalled_ns == nullptr) return {};
    const Stopwatch stalled;
    stripe.loaded.wait(stripe.mutex);
    *stalled_ns += stalled.nanoseconds();
  }
  Found found;
  for (Key other{key.file, key.layout, key.unit, others.begin}; other.piece < others.end; ++other.piece) {
    if (other != key && (stripe.entries.contains(other) || !is_wanted(other.piece))) continue;
    found.claimed.push_back(&stripe.entries[other]);
    found.claimed.back()->key = other;
    if (other == key) found.pinned = found.claimed.back();
  }
  return found;
}

void PieceTable::publish(const Found& found) {
  const std::size_t number = stripe_of(found.pinned->key);
  Stripe& stripe = stripes_[number];
  const MutexLock lock{stripe.mutex};
  for (Entry* entry : found.claimed) {
    if (entry != found.pinned) unpin(*entry);
    if (entry->buffer.data() == nullptr) {
      stripe.entries.erase(Key{entry->key});  // Whoever waits for it tries again, and gets any error first-hand.
    } else {
      entry->used = entry->published = ++clock_;
      stripe.ranks.emplace(rank_of(*entry), entry);
      first_ranks_[number] = stripe.ranks.begin()->first;
    }
  }
  stripe.loaded.notify_all();
}

bool PieceTable::announce_use(const Key& key) {
  Stripe& stripe = stripes_[stripe_of(key)];
  const MutexLock lock{stripe.mutex};
  const auto known = stripe.entries.find(key);
  if (known == stripe.entries.end() || known->second.published == 0) return false;
  known->second.used = ++clock_;
  ++known->second.announced_uses;
  return true;
}

Buffer PieceTable::take_oldest() {
  std::array<Index, kStripes> least{};  // For each stripe: none of its unpinned pieces ranks below this.
  std::copy(first_ranks_.begin(), first_ranks_.end(), least.begin());
  Buffer buffer;
  while (buffer.data() == nullptr) {
    const std::size_t number = std::min_element(least.begin(), least.end()) - least.begin();
    if (least[number] == kNoRank) break;
    Stripe& stripe = stripes_[number];
    const MutexLock lock{stripe.mutex};
    auto& ranks = stripe.ranks;
    const auto first = std::find_if(ranks.begin(), ranks.end(), [](const auto& one) { return one.second->pins == 0; });
    if (first == ranks.end() || first->first > least[number]) {
      least[number] = first == ranks.end() ? kNoRank : first->first;
      continue;
    }
    Entry& entry = *first->second;
    const bool was_used_since = rank_of(entry) != first->first;
    ranks.erase(first);
    if (was_used_since) {
      ranks.emplace(rank_of(entry), &entry);
    } else {
      buffer = std::move(entry.buffer);
      stripe.entries.erase(Key{entry.key});
    }
    first_ranks_[number] = least[number] = ranks.empty() ? kNoRank : ranks.begin()->first;
  }
  return buffer;
}

}  // namespace gridstream
