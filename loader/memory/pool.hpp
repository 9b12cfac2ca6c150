#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory_resource>
#include <optional>

#include "core/memory.hpp"
#include "loader/memory/budget.hpp"
#include "loader/memory/memory_plan.hpp"

namespace gridstream {

/// Counts the memory of a dataset. It hands out reservations, lends what is not reserved as buffers, and evicts pieces
/// and cutouts to make room. It reads nothing. Thread-safe.
///
/// Whoever waits for a buffer gets it in the end: cutouts, fetches and reservations leave `least_bytes`, which hold one
/// chunk, and a thread that has a buffer on loan, or a piece pinned, waits for no other buffer.
class Pool {
  /// What the pool knows of one Share.
  struct Account {
    struct Cutout {
      Index cost_bytes = 0;
      Buffer buffer;
      bool is_pinned = true;
    };

    Index wanted_bytes = 0;
    std::optional<Index> fetch_bytes;
    Index last_use = 0;  ///< On the pool's clock.
    std::map<Index, Cutout> cutouts;
    Index cost_bytes = 0;
    std::vector<Index> lost;
  };

 public:
  /// One stream's part of the pool, and its cutouts, which are numbered in the order of their use.
  ///
  /// Streams that run in turn share the pool evenly, unless one wants less. A stream keeps its cutouts up to its fair
  /// part. The pool takes back those that are not pinned, last needed first, from a stream that has more, from one that
  /// is idle, and for a reservation. A stream is idle once others have taken two poolfuls of batches since its last.
  class Share {
   public:
    /// A stream of cutouts gives `fetch_bytes`, the part of the pool that it leaves to fetches.
    Share(Pool& pool, Index wanted_bytes, std::optional<Index> fetch_bytes = {});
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
    /// The numbers of the cutouts that have been taken back since the last call.
    std::vector<Index> take_lost();

   private:
    Pool& pool_;
    std::list<Account>::iterator account_ GUARDED_BY(pool_.mutex_);
  };

  /// Room for stored bytes on their way, and the buffers within it. It is not set aside: pieces use it while
  /// nothing is fetched. So when a stream goes on to its next group of blocks, its fetches take the place of the pieces
  /// that it has finished.
  class FetchRoom {
   public:
    explicit FetchRoom(Pool& pool) : pool_(pool) {}
    FetchRoom(const FetchRoom&) = delete;
    FetchRoom& operator=(const FetchRoom&) = delete;
    ~FetchRoom() { clear(); }

    [[nodiscard]] Index size_bytes() const { return size_bytes_; }
    /// Takes as much of `wanted_bytes` as there is. A caller that `can_wait` gets them only if a quarter of all the
    /// room is then left for the others. Otherwise it gets nothing, and false.
    bool grow(Index wanted_bytes, bool can_wait);
    void clear();
    void take_from(FetchRoom& other, Index size_bytes);
    /// Memory that lives as long as the room, which grows if need be. It never waits, and throws if there is none now.
    std::byte* allocate(Index size_bytes);
    /// The same for memory that others will allocate.
    void set_aside(Index size_bytes);

   private:
    void make_room_to_spend(Index cost_bytes) REQUIRES(pool_.mutex_);

    Pool& pool_;
    Index size_bytes_ = 0;
    Index spent_bytes_ = 0;  ///< On buffers, and set aside.
    Index aside_bytes_ = 0;
    std::vector<Buffer> buffers_;
  };

  /// `evict_piece` gives up the buffer of the piece that is least missed, or an empty one. Any threads call it at once,
  /// with or without the pool's mutex. While reserve() waits, it calls `poll` now and then, which may end it by
  /// throwing.
  Pool(Budget budget, const PoolSizes& sizes, std::function<Buffer()> evict_piece, std::function<void()> poll = {})
      : budget_(std::move(budget)), sizes_(sizes), evict_piece_(std::move(evict_piece)), poll_(std::move(poll)) {}

  /// How much could be reserved now.
  [[nodiscard]] Index spare_bytes() const { return budget_->free_bytes - sizes_.least_bytes; }

  /// Takes bytes from the budget. To make them real it evicts, and may wait for fetches. Empty if the pool would be
  /// left too small.
  std::optional<Reservation> reserve(Index size_bytes);

  /// A buffer, which must come back by give_back() or as an evicted piece. It waits for room, unless `stalled_ns` is
  /// null. Then it is empty if there is none.
  Buffer lend(Index size_bytes, Index* stalled_ns);
  /// It may be empty.
  void give_back(Buffer buffer);

  /// For all fetches together.
  [[nodiscard]] Index room_for_fetches() const;
  void wait_for_fetches();

  /// A piece that was pinned can now be evicted.
  void note_unpinned();

  /// Work that is no stream begins, such as a pass. Until its next batch, each stream counts as idle.
  void note_other_work();

 private:
  /// Whether more buffers of a size will be wanted, as for pieces and cutouts.
  enum class Size { usual, odd };

  /// What cutouts could take now, beside those that there are and the fetches. Below 0 while reserve() waits.
  [[nodiscard]] Index unheld_bytes() const REQUIRES(mutex_);
  /// What the streams that have cutouts, and are not idle, leave to fetches. Empty if there is no such stream.
  [[nodiscard]] std::optional<Index> left_by_cutouts() const REQUIRES(mutex_);
  /// What fetches may take beside PoolSizes::fetch_bytes.
  [[nodiscard]] Index budget_for_fetches() const REQUIRES(mutex_);
  [[nodiscard]] Index free_for_fetches() const REQUIRES(mutex_);
  /// The budget, and PoolSizes::fetch_bytes once anything has been fetched.
  [[nodiscard]] Index most_cost() const REQUIRES(mutex_);
  [[nodiscard]] bool is_idle(const Account& account) const REQUIRES(mutex_);
  [[nodiscard]] Index fair_bytes(const Account& account) const REQUIRES(mutex_);
  void remove_cutout(Account& account, Index number) REQUIRES(mutex_);
  /// It takes no cutout from `asker`.
  bool evict_cutout(bool of_any_stream, const Account* asker = nullptr) REQUIRES(mutex_);
  void keep_spare(Buffer buffer) REQUIRES(mutex_);
  Buffer take_spare(Index size_bytes) REQUIRES(mutex_);

  // These let go of the mutex while the system maps or unmaps memory, which takes far longer than all the rest. So a
  // caller counts what it is about to take before it calls them.
  bool free_something(const Account* asker = nullptr) REQUIRES(mutex_);
  void make_spares(Index size_bytes, Index count) REQUIRES(mutex_);
  Buffer take_buffer(Index size_bytes, Size size, const Account* asker = nullptr) REQUIRES(mutex_);
  void wait_and_poll() REQUIRES(mutex_);

  const Budget budget_;
  const PoolSizes sizes_;
  const std::function<Buffer()> evict_piece_;
  const std::function<void()> poll_;

  /// `cost_` is within most_cost(), and cutouts and fetches leave `least_bytes` of that, except while reserve() waits.
  /// Whatever frees room notifies `changed_`. Only the locks of `evict_piece_` are taken under it.
  Mutex& mutex_ = budget_->mutex;
  Condition& changed_ = budget_->changed;
  std::list<Account> accounts_ GUARDED_BY(mutex_);
  Index clock_ GUARDED_BY(mutex_) = 0;     ///< The batches begun so far, in thousandths of the pool.
  Index promised_ GUARDED_BY(mutex_) = 0;  ///< To calls of reserve() that are waiting.
  std::atomic<bool> starved_ = false;      ///< Someone may be waiting for a pin to go.
  std::pmr::unsynchronized_pool_resource nodes_ GUARDED_BY(mutex_);
  /// Buffers that came back, by size. Reusing one spares the page faults of a new one.
  std::pmr::multimap<Index, Buffer> spares_ GUARDED_BY(mutex_){&nodes_};
  Index spare_cost_ GUARDED_BY(mutex_) = 0;
  Index spares_coming_ GUARDED_BY(mutex_) = 0;  ///< That a thread is making ahead of need.
  /// What fetches that have ended had set aside. It is kept like a spare, so that pieces do not come and go in it.
  Index spare_aside_ GUARDED_BY(mutex_) = 0;
  Index cutout_cost_ GUARDED_BY(mutex_) = 0;
  Index fetching_bytes_ GUARDED_BY(mutex_) = 0;  ///< The sizes of all FetchRooms.
  bool has_fetched_ GUARDED_BY(mutex_) = false;
  Index cost_ GUARDED_BY(mutex_) = 0;  ///< Of all buffers, with the spares, and of what fetches have set aside.
};

}  // namespace gridstream
