#pragma once

#include <optional>

#include "core/threads/reporter.hpp"
#include "gridstream/job.hpp"
#include "loader/hold/disk/disk_pool.hpp"
#include "loader/hold/piece_cache.hpp"
#include "loader/memory/memory_plan.hpp"
#include "loader/read/read_service.hpp"

namespace gridstream {

/// How many threads may work on something at once, and the memory for their own buffers.
struct ThreadLease {
  Index threads = 1;
  std::optional<Reservation> memory;
};

/// What reads a job's data: the pool, the pieces that fill it, the disk pool, and the read service.
/// Thread-safe.
class Engine {
 public:
  using Work = FunctionRef<void(Index item)>;

  /// `reporter` must outlive it.
  Engine(const MemoryPlan& memory, Index threads, Reporter& reporter, const DiskPool::Settings& disk = {});

  [[nodiscard]] Index threads() const { return threads_; }
  [[nodiscard]] Reporter& reporter() const { return reporter_; }
  [[nodiscard]] Pool& pool() const { return pieces_->pool(); }
  [[nodiscard]] PieceCache& pieces() const { return *pieces_; }
  /// Null unless the job has one.
  [[nodiscard]] DiskPool* disk_pool() const { return disk_pool_.get(); }
  [[nodiscard]] Workers& workers() { return service_.workers(); }
  [[nodiscard]] ReadService& service() { return service_; }

  /// Does items 0 to `count` - 1 on up to `width` threads, and waits for them. An interrupt stops it.
  /// See ReadWork for `announce`.
  void run(Index count, Index width, Work work, ReadWork::Announce announce = {});

  /// The same, with its progress shown as `task`.
  void run(std::string_view task, Index count, Index width, Work work, ReadWork::Announce announce = {});

  /// The same, but it calls `poll` now and then with the number of finished items. If that throws, the items that are
  /// running throw at their next Interruptible::poll().
  void run(Index count, Index width, Work work, ReadWork::Announce announce, FunctionRef<void(Index done)> poll);

  /// For work on one batch, between two of a stream. The streams do not count as idle for it, so they keep
  /// their cutouts.
  void run_beside_streams(Index count, Index width, Work work, ReadWork::Announce announce);

 private:
  void run_items(Index count, Index width, Work work, ReadWork::Announce announce, FunctionRef<void(Index done)> poll);

  const Index threads_;
  Reporter& reporter_;
  const std::unique_ptr<PieceCache> pieces_;
  const std::unique_ptr<DiskPool> disk_pool_;
  ReadService service_;
};

/// The job's `threads`, or this rank's share of the cores.
Index threads_for(const Job& job);

/// Throws if the job wants a disk pool, and there is no folder for it.
DiskPool::Settings disk_pool_for(const Job& job);

}  // namespace gridstream
