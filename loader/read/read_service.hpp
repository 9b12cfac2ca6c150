#pragma once

#include <array>
#include <deque>
#include <set>
#include <stop_token>

#include "loader/memory/pool.hpp"
#include "loader/read/needs.hpp"
#include "loader/read/workers.hpp"

namespace gridstream {

/// Items of work that read, in the order in which they are wanted.
struct ReadWork {
  using Announce = std::function<void(Index item, Needs& needs)>;

  Workers::Turn turn = 0;
  Index count = 0;
  Index width = kHuge;  ///< The most that run at once.
  /// Lists what an item will read. It runs on any threads, beside the bodies of earlier items, and may be empty. It
  /// only saves time: an item reads for itself whatever was not listed, and there meets any error that listing did.
  Announce announce;
  Workers::Body body;
  Workers::Done done;    ///< After which nothing above is called.
  std::stop_token stop;  ///< Ends the work early, perhaps with an interruption as its error.
  Index first = 0;       ///< The items before it have been done.
};

/// The one way in which work that reads gets to the workers. Thread-safe.
///
/// From the page cache, items simply run. Where sources are remote, or the disk has proved slow, each item goes
/// through four states, in the order of the items:
///
///   listed     a listing thread has had its needs announced
///   admitted   its stored bytes have room, and are on their way, with no thread waiting
///   ready      they have come, so a worker may take it
///   begun      its body decodes from them, through with_fetched()
///
/// An item that needs more than its part of the room, such as a shard of a cache, has a window of its needs in flight,
/// which moves on as the item decodes. Items that want the same piece share one fetch.
///
/// Its mutex is taken a few times for each item and each fetch, to count. What goes need by need runs outside it.
///
/// It cannot deadlock. A fetch needs neither a worker nor the pool. Only admitted items hold room, and the items before
/// them are admitted too, so they all come to run. While fewer are admitted than there are threads, the next one is
/// admitted without room.
class ReadService {
 public:
  /// More room for stored bytes while it lives, if the pool can spare that.
  class ExtraRoom {
   public:
    ExtraRoom(ReadService& service, Pool& pool, Index size_bytes);
    ExtraRoom(const ExtraRoom&) = delete;
    ExtraRoom& operator=(const ExtraRoom&) = delete;
    ~ExtraRoom();

   private:
    ReadService& service_;
    const Index size_bytes_;
    std::optional<Reservation> memory_;
  };

  /// The caller has set `room_bytes` aside for stored bytes.
  ReadService(ChunkReader& reader, Index threads, Index room_bytes, bool has_remote_sources);
  /// Every `done` must have been called.
  ~ReadService();

  [[nodiscard]] Workers& workers() { return workers_; }
  [[nodiscard]] bool fetches_ahead() const { return has_remote_sources_ || reader_.pace().is_slow(); }

  void start(ReadWork work);

  /// Within the body of an item: calls `use` with a reader that has fetched what the item announced for a byte of a
  /// decoded chunk. False if there is none.
  static bool with_fetched(const Source& source, const Position& chunk, Index offset, ReadCounters& counters,
                           FunctionRef<void(ArrayReader&)> use);

  /// Whether that item announced the byte.
  static bool is_announced(const Source& source, const Position& chunk, Index offset);

 private:
  struct Fetch;
  struct Ticket;
  struct Errand;

  using Fetches = std::vector<std::shared_ptr<Fetch>>;

  /// The fetches that items share, by their needs. No fetch is destroyed under its mutex, and only the pieces' locks
  /// are taken.
  struct Stripe {
    Mutex mutex;
    std::map<Needs::Key, std::weak_ptr<Fetch>> fetches GUARDED_BY(mutex);
  };

  void start_errand(ReadWork work);
  void add_lister(Errand& errand) REQUIRES(mutex_);
  void list_items(Errand& errand);
  void admit() REQUIRES(mutex_);
  Index wanted_room(Ticket& ticket) REQUIRES(mutex_);
  Index grant_room(Index wanted_bytes) REQUIRES(mutex_);
  void give_back_room(Index size_bytes) REQUIRES(mutex_);
  void launch(Ticket& ticket, Index granted_bytes);
  Fetches extend(Ticket& ticket, Index& granted_bytes) EXCLUDES(mutex_);
  Stripe& stripe_of(const Needs::Key& key);
  void allow_ready(Errand& errand) REQUIRES(mutex_);
  void step_elsewhere(std::shared_ptr<Fetch> fetch);
  void step(const std::shared_ptr<Fetch>& fetch);
  std::byte* allocate(Fetch& fetch, Index size_bytes);
  void drop_spares(std::vector<Buffer>& dropped) REQUIRES(mutex_);
  void forget(Fetch& fetch);
  void run_item(Errand& errand, Index item);
  std::shared_ptr<Fetch> wait_for(Ticket& ticket, Index entry);
  void leave(Errand& errand);

  static thread_local Ticket* running;

  ChunkReader& reader_;
  const Index threads_;
  const bool has_remote_sources_;
  Workers workers_;

  std::array<Stripe, 61> shared_;  ///< A prime number of them, since addresses and sizes are multiples of 2.

  /// `used_bytes_` is what the living fetches take and what has been granted for more. It is within `room_bytes_`
  /// unless that has just shrunk, and the spares give way to it before memory is allocated. No fetch or ticket is
  /// destroyed under it. It is taken after the ring's mutex and the lookahead's, and before those of the workers and
  /// the pool.
  Mutex mutex_;
  Condition changed_;
  std::map<Workers::Place, std::unique_ptr<Errand>> errands_ GUARDED_BY(mutex_);
  std::set<Workers::Place> unadmitted_ GUARDED_BY(mutex_);  ///< The errands whose next item is listed.
  Index room_bytes_ GUARDED_BY(mutex_);
  Index used_bytes_ GUARDED_BY(mutex_) = 0;
  /// Of fetches that have ended, oldest first. To clear the pages of a new buffer costs more than to read into them.
  std::deque<Buffer> spares_ GUARDED_BY(mutex_);
  Index spare_bytes_ GUARDED_BY(mutex_) = 0;
  std::vector<Reservation> lapsed_ GUARDED_BY(mutex_);  ///< Of extra room that has gone, but is still in use.
  Index admitted_ GUARDED_BY(mutex_) = 0;               ///< Items that are admitted and have not ended.
  Index listers_ GUARDED_BY(mutex_) = 1;                ///< For each errand: more while announcing has to wait.
};

}  // namespace gridstream
