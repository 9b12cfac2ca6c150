#pragma once

#include <stop_token>

#include "loader/read/needs.hpp"
#include "loader/read/workers.hpp"

namespace gridstream {

/// Items of work that read, in the order in which they are wanted.
struct ReadWork {
  using Announce = std::function<void(Index item, Needs& needs)>;

  Workers::Turn turn = 0;
  Range items;
  Index width = kHuge;  ///< The most that run at once.
  /// Lists what an item will read. It runs on any threads, beside the bodies of earlier items, and may be empty. It
  /// only saves time: an item reads for itself whatever was not listed, and there meets any error that listing did.
  Announce announce;
  Workers::Body body;
  Workers::Done done;           ///< After which nothing above is called, though it may be destroyed later.
  std::stop_token stop;         ///< Ends the work early, perhaps with an interruption as its error.
  bool announce_waits = false;  ///< For storage, so several items should be announced at once.
};

/// The one way in which work that reads gets to the workers. Thread-safe.
///
/// From the page cache, items simply run. Where sources are remote, or the disk has proved slow, each item goes through
/// three stages:
///
///   listed     a lister has had its Needs announced
///   admitted   it has room in the pool, and its fetches are on their way, with no thread waiting
///   begun      they have arrived, and a worker runs its body
///
/// It cannot deadlock. A fetch waits for neither a worker nor the pool, and no thread waits for room. The items of one
/// work are admitted in order, so each admitted item comes to run, unless its work ends. Either end admits more.
/// While few items are admitted, the next one is admitted with whatever room there is, and reads the rest for itself.
class ReadService {
 public:
  ReadService(ChunkReader& reader, Pool& pool, const MemoryPlan& memory, Index threads);
  /// Every `done` must have been called.
  ~ReadService() { common_.pool.wait_for_fetches(); }

  [[nodiscard]] Workers& workers() { return workers_; }
  [[nodiscard]] bool fetches_ahead() const { return has_remote_sources_ || common_.reader.pace().is_slow(); }

  void start(ReadWork work);

 private:
  struct Errand;

  void start_errand(ReadWork work);
  void list_item(const std::shared_ptr<Errand>& errand, Index item);
  void queue_if_listed(const std::shared_ptr<Errand>& errand) REQUIRES(mutex_);
  bool admit_next() noexcept;
  void admit();
  void run_item(Errand& errand, Index item);

  const bool has_remote_sources_;
  const Index least_admitted_;
  Needs::Common common_;
  /// It is taken a few times for each item. Only the pool's mutex is taken under it, and no errand ends under it.
  Mutex mutex_;
  /// The errands whose next item is listed, by whether that item wants room, and then by their places.
  std::map<std::pair<bool, Workers::Place>, std::shared_ptr<Errand>> unadmitted_ GUARDED_BY(mutex_);
  std::atomic<Index> admitted_ = 0;  ///< Items that are admitted and have not ended.
  Workers workers_;
  Workers listers_;
};

}  // namespace gridstream
