#pragma once

#include <atomic>
#include <deque>
#include <memory_resource>
#include <queue>
#include <unordered_map>

#include "core/threads/mutex.hpp"
#include "readers/formats/chunks/chunk_reader.hpp"

namespace gridstream {

/// Finds the pool's pieces, and knows which was used longest ago.
///
/// A sample looks up dozens of pieces and loads few, so `pin`, `touch` and `unpin` may be called from any thread and
/// share no lock but one of many stripes'. The owner makes all other calls under a lock of its own.
class PieceTable {
 public:
  struct Key {
    const SourceFile* file;
    const Layout* layout;
    Index piece;

    friend bool operator==(const Key&, const Key&) = default;
  };

  struct Entry {
    Key key;
    Buffer buffer;
    std::atomic<Index> pins = 1;
    Index used = 0;  ///< On the table's clock. Zero until it is published.
  };

  PieceTable();

  /// Null if the piece is absent, or not yet published.
  Entry* pin(const Key& key);
  /// Whether pin() would find it. This counts as a use.
  bool touch(const Key& key);
  /// True if that was the last pin. The entry may be gone by the time it returns.
  static bool unpin(Entry& entry) { return --entry.pins == 0; }

  /// It takes no stripe's mutex, since the owner's lock already keeps entries from coming and going.
  [[nodiscard]] bool contains(const Key& key) UNCHECKED_LOCKING { return stripe_of(key).entries.contains(key); }
  /// Pinned once. It must later be given a buffer and published, or else abandoned.
  Entry& add(const Key& key);
  void publish(Entry& entry);
  void abandon(Entry& entry);

  /// Removes the unpinned piece that was used longest ago. Empty if there is none.
  Buffer take_oldest();

 private:
  struct KeyHash {
    std::size_t operator()(const Key& key) const noexcept;
  };

  /// Adding and removing take both the owner's lock and this one, so looking needs either. An entry gains a pin
  /// and changes its `used` only under this one, so one that is found unpinned can be removed.
  struct alignas(64) Stripe {
    explicit Stripe(std::pmr::memory_resource* nodes) : entries(nodes) {}

    Mutex mutex;
    std::pmr::unordered_map<Key, Entry, KeyHash> entries GUARDED_BY(mutex);
  };

  /// A use only stamps the entry. The queue catches up when the entry comes to its head.
  struct Age {
    Index used, published;
    Entry* entry;

    friend bool operator>(const Age& a, const Age& b) {
      return std::pair{a.used, a.published} > std::pair{b.used, b.published};
    }
  };

  Stripe& stripe_of(const Key& key);
  Entry* use(Stripe& stripe, const Key& key) REQUIRES(stripe.mutex);
  static Buffer remove(Stripe& stripe, Entry& entry) REQUIRES(stripe.mutex);

  /// Taken from malloc one by one, each node would pin a hole of the size of blosc's last buffer.
  std::pmr::unsynchronized_pool_resource nodes_;
  std::deque<Stripe> stripes_;
  std::priority_queue<Age, std::vector<Age>, std::greater<>> ages_;
  std::atomic<Index> clock_ = 0;  ///< Counts publications.
};

}  // namespace gridstream
