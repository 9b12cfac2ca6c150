#pragma once

#include <algorithm>
#include <optional>

#include "loader/memory/piece_shape.hpp"
#include "readers/catalogue/series.hpp"

namespace gridstream {

/// Passes over the data take it in tiles of about this many decoded bytes.
inline constexpr Index kSweepTileBytes = 4 * kMiB;

/// The disk pool writes so much at a time. Linux keeps aligned writes in large pages, which are a third quicker to
/// read.
inline constexpr Index kDiskWriteBytes = 128 * kKiB;
/// What each thread that reads or writes the disk pool's tiles takes: room for a write, and one more tile of float64.
inline constexpr Index kDiskBufferBytes = kDiskWriteBytes + 36 * kKiB;

struct PoolSizes {
  Index least_bytes = 0;    ///< The room below which the pool cannot work.
  Index scratch_bytes = 0;  ///< For each decoder.
  Index decoders = 1;
  bool threads_share_decoders = false;
  Index address_bytes = 0;
  /// Stored bytes on their way have `fetch_bytes` beside the pool. Where no stream has cutouts, they may also take
  /// 1/`fetch_share` of the pool, or half as much if streams want it all for pieces. A disk answers soon, so it gets
  /// less than a server.
  Index fetch_bytes = 0;
  Index fetch_share = 6;
};

struct MemoryNeeds {
  Index budget_bytes = 0;
  Index index_bytes = 0;
  std::vector<const Series*> series;
  Index slot_bytes = 0;  ///< One slot of each split's ring, together.
  std::optional<Index> slots;
  bool has_disk_pool = false;
};

/// How the host budget is divided. It follows from the job and the data alone, never from the threads or the device,
/// because the shuffle plan depends on it.
struct MemoryPlan {
  Index budget_bytes = 0;
  Index index_bytes = 0;
  Index slots = 0;
  Index ring_bytes = 0;
  PoolSizes sizes;
  Index pool_bytes = 0;
  Index least_budget_bytes = 0;
  /// The part of the pool that no shuffle plan needs. More threads may use it as scratch.
  Index unplanned_bytes = 0;
  Index disk_buffers = 0;  ///< For the threads that use the disk pool at once.
  bool has_remote_sources = false;

  [[nodiscard]] Index scratch_bytes(Index decoders) const;
  [[nodiscard]] Index disk_buffer_bytes() const;

  /// For how many decoders there is scratch.
  [[nodiscard]] Index decoders_for(Index threads) const;
  /// With at most one decoder for each thread. The scratch of the others is room for stored bytes.
  [[nodiscard]] PoolSizes sizes_for(Index threads) const;
};

/// Throws, naming the least budget that works, if this one does not.
MemoryPlan plan_memory(const MemoryNeeds& needs);

/// Under the least budget that works, in place of the one in `needs`.
MemoryPlan plan_least_memory(MemoryNeeds needs);

}  // namespace gridstream
