#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory_resource>
#include <optional>

#include "core/memory.hpp"
#include "loader/memory/budget.hpp"

namespace gridstream {

/// Counts the memory of a dataset. It hands out reservations, lends what is not reserved as buffers, and evicts pieces
/// and cutouts to make room. It reads nothing. Thread-safe.
///
/// Whoever waits for a buffer gets it in the end: cutouts and reservations leave `least_bytes`, which hold one chunk,
/// and a thread that has a buffer on loan, or a piece pinned, waits for no other buffer.
class Pool {
  /// What the pool knows of one Share.
  struct Account {
    struct Cutout {
      Buffer buffer;
      bool is_pinned = true;
    };

    Index wanted_bytes = 0;
    Index last_use = 0;  ///< On the pool's clock.
    std::map<Index, Cutout> cutouts;
    Index cost_bytes = 0;
    Index losses = 0;
  };

 public:
  /// One stream's claim on the pool, and its cutouts, which are numbered in the order of their use.
  ///
  /// Streams that run in turn share the pool evenly, unless one wants less. A stream keeps its cutouts up to its fair
  /// part. The pool takes back those that are not pinned, last needed first, from a stream that has more, from one that
  /// is idle, and for a reservation. A stream is idle once others have taken two poolfuls of batches since its last.
  class Share {
   public:
    Share(Pool& pool, Index wanted_bytes);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

    /// The stream has begun a batch of this size.
    void note_batch(Index size_bytes);
    [[nodiscard]] Index fair_bytes() const;
    [[nodiscard]] bool is_idle() const;

    /// A pinned cutout. Null if there is no room; it never waits, and takes back none of this stream's own.
    std::byte* add(Index number, Index size_bytes);
    void remove(Index number);
    /// False if it has been taken back.
    bool set_pinned(Index number, bool is_pinned);
    [[nodiscard]] bool holds(Index number) const;
    /// How many have been taken back so far.
    [[nodiscard]] Index losses() const;

   private:
    Pool& pool_;
    std::list<Account>::iterator account_ GUARDED_BY(pool_.mutex_);
  };

  /// `evict_piece` gives up the buffer of the piece that is least missed, or an empty one. Any threads call it at once,
  /// with or without the pool's mutex. While reserve() waits, it calls `poll` now and then, which may end it by
  /// throwing.
  Pool(Budget budget, Index least_bytes, std::function<Buffer()> evict_piece, std::function<void()> poll = {})
      : budget_(std::move(budget)),
        least_bytes_(least_bytes),
        evict_piece_(std::move(evict_piece)),
        poll_(std::move(poll)) {}

  /// How much could be reserved now.
  [[nodiscard]] Index spare_bytes() const { return budget_->free_bytes - least_bytes_; }

  /// Takes bytes from the budget, evicting to make them real. Empty if the pool would be left too small.
  std::optional<Reservation> reserve(Index size_bytes);

  /// A buffer, which must come back by give_back() or as an evicted piece. It waits for room, unless `stalled_ns` is
  /// null. Then it is empty if there is none.
  Buffer lend(Index size_bytes, Index* stalled_ns);
  /// It may be empty.
  void give_back(Buffer buffer);

  /// A piece that was pinned can now be evicted.
  void note_unpinned();

  /// Work that is no stream begins, such as a pass. Until its next batch, each stream counts as idle.
  void note_other_work();

 private:
  [[nodiscard]] Index room_for_cutouts() const REQUIRES(mutex_) { return spare_bytes() - promised_; }
  [[nodiscard]] bool is_idle(const Account& account) const REQUIRES(mutex_);
  [[nodiscard]] Index fair_bytes(const Account& account) const REQUIRES(mutex_);
  void remove_cutout(Account& account, Index number) REQUIRES(mutex_);
  // These take no cutout from `asker`.
  bool evict_cutout(bool of_any_stream, const Account* asker = nullptr) REQUIRES(mutex_);
  bool free_something(const Account* asker = nullptr) REQUIRES(mutex_);
  Buffer take_buffer(Index size_bytes, const Account* asker = nullptr) REQUIRES(mutex_);
  void keep_spare(Buffer buffer) REQUIRES(mutex_);
  void wait_and_poll() REQUIRES(mutex_);

  const Budget budget_;
  const Index least_bytes_;
  const std::function<Buffer()> evict_piece_;
  const std::function<void()> poll_;

  /// `cost_` is within the budget, and the cutouts leave `least_bytes_` of it, except while reserve() waits for that.
  /// Whatever frees room notifies `changed_`. Only the locks of `evict_piece_` are taken under it.
  Mutex& mutex_ = budget_->mutex;
  Condition& changed_ = budget_->changed;
  std::list<Account> accounts_ GUARDED_BY(mutex_);
  Index clock_ GUARDED_BY(mutex_) = 0;     ///< The batches begun so far, in thousandths of the pool.
  Index promised_ GUARDED_BY(mutex_) = 0;  ///< To calls of reserve() that are waiting for cutouts to go.
  std::atomic<bool> starved_ = false;      ///< Someone may be waiting for a pin to go.
  std::pmr::unsynchronized_pool_resource nodes_ GUARDED_BY(mutex_);
  /// Buffers that came back, by size. Reusing one spares the page faults of a new one.
  std::pmr::multimap<Index, Buffer> spares_ GUARDED_BY(mutex_){&nodes_};
  Index spare_cost_ GUARDED_BY(mutex_) = 0;
  Index cutout_cost_ GUARDED_BY(mutex_) = 0;
  Index cost_ GUARDED_BY(mutex_) = 0;  ///< Of pieces, cutouts, loans and spares.
};

}  // namespace gridstream
