#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory_resource>
#include <unordered_map>

#include "core/threads/mutex.hpp"
#include "readers/formats/chunks/chunk_reader.hpp"

namespace gridstream {

/// Finds the pool's pieces, and knows which was used longest ago.
///
/// Pieces are spread over many stripes, each with its own lock, and threads share no other. Thread-safe.
class PieceTable {
 public:
  struct Key {
    const SourceFile* file;
    const Layout* layout;
    Index unit;   ///< The number of a chunk, or of a piece that decodes alone. One unit's pieces share a stripe.
    Index piece;  ///< In its chunk.

    friend bool operator==(const Key&, const Key&) = default;
  };

  struct Entry {
    Key key;
    Buffer buffer;
    std::atomic<Index> pins = 1;
    Index published = 0;  ///< On the table's clock. Zero while it is only claimed.
    Index used = 0;
    Index announced_uses = 0;  ///< That are still to come.
  };

  struct Found {
    Entry* pinned = nullptr;      ///< Null if another thread is loading it.
    std::vector<Entry*> claimed;  ///< If it was absent: itself and some others, by number. They must be published.
  };

  PieceTable();

  /// Pins a piece. If that is absent, it claims it, with the absent ones among `others` of its unit that `is_wanted`.
  /// `stalled_ns` is null if it must not wait for another thread's claim.
  Found pin(const Key& key, Range others, FunctionRef<bool(Index piece)> is_wanted, Index* stalled_ns);

  /// Ends the claims. Those that have no buffer are removed, and of the rest only `found.pinned` stays pinned.
  void publish(const Found& found);

  /// False if the piece is not published. Otherwise its use counts now, and not when it is pinned. So a piece that a
  /// later batch awaits outlasts the older pieces that earlier batches use meanwhile.
  bool announce_use(const Key& key);

  /// True if that was the last pin. The entry may be gone by the time it returns.
  static bool unpin(Entry& entry) { return --entry.pins == 0; }

  /// Removes the unpinned piece that was used longest ago. Empty if there is none.
  Buffer take_oldest();

 private:
  static constexpr std::size_t kStripes = 64;

  struct KeyHash {
    std::size_t operator()(const Key& key) const noexcept;
  };

  /// An entry is published, or claimed by a thread that will notify `loaded`. It gains a pin only under the mutex, so
  /// one that is found unpinned can be removed. No other lock is taken under it.
  struct alignas(64) Stripe {
    Mutex mutex;
    Condition loaded;
    /// Taken from malloc one by one, each node would pin a hole of the size of blosc's last buffer.
    std::pmr::unsynchronized_pool_resource nodes;
    std::pmr::unordered_map<Key, Entry, KeyHash> entries GUARDED_BY(mutex){&nodes};
    /// The published entries, by rank_of(). A use only stamps an entry, and take_oldest() moves it.
    std::pmr::multimap<Index, Entry*> ranks GUARDED_BY(mutex){&nodes};
  };

  static std::size_t stripe_of(Key key);

  std::array<Stripe, kStripes> stripes_;
  /// For each stripe, the first of its `ranks`, or kNoRank. It is written under that stripe's mutex.
  std::array<std::atomic<Index>, kStripes> first_ranks_;
  std::atomic<Index> clock_ = 0;  ///< Counts publications and announced uses.
};

}  // namespace gridstream
