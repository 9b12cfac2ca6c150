#include "loader/memory/memory_plan.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/formats/chunks/array_reader.hpp"

namespace gridstream {
namespace {

/// Shares of the budget, as divisors.
constexpr Index kAddressShare = 64;
constexpr Index kRingShare = 4;
constexpr Index kScratchShare = 10;
constexpr Index kDiskBufferShare = 32;
/// Of the pool. Passes leave that much to spare.
constexpr Index kRemoteFetchShare = 3;

/// One slot in the program's hands, one on the GPU, and two being filled.
constexpr Index kUsualSlots = 4;
constexpr Index kLeastSlots = 2;
/// The scratch that no thread uses holds stored bytes on their way from slow storage.
constexpr Index kMostPlannedDecoders = 128;
constexpr Index kMostDiskBuffers = 128;
/// What libdeflate keeps between chunks.
constexpr Index kDecoderStateBytes = 32 * kKiB;
/// A climatology is read through the pool too. This holds one of its bands, with the bookkeeping.
constexpr Index kClimatologyBandBytes = 160 * kKiB;

PoolSizes least_sizes(const std::vector<const Series*>& all) {
  PoolSizes sizes;
  for (const Series* series : all) {
    for (const Variable& variable : series->variables) {
      const Layout* previous = nullptr;
      for (const Segment& segment : variable.segments) {
        const Layout& layout = *segment.source.layout;
        if (std::exchange(previous, &layout) == &layout) continue;
        const PieceShape piece{layout};
        const Index chunk = piece.decoded_cost_bytes();
        const Index tile = std::min(kSweepTileBytes, product({piece.cost_bytes(), piece.count, layout.chunk_count()}));
        sizes.least_bytes = std::max({sizes.least_bytes, chunk, tile});
        sizes.scratch_bytes = std::max(sizes.scratch_bytes, Scratch::bytes_for(layout));
      }
    }
  }

  sizes.least_bytes = std::max(sizes.least_bytes, kClimatologyBandBytes);
  return sizes;
}

/// A pass reads whole rows of its tiles, and a flat grid's one row may be long. Short ones are among the program's own
/// memory.
Index bytes_for_long_rows(const std::vector<const Series*>& all) {
  constexpr Index kShortRowBytes = kMiB;
  Index cells = 0;
  for (const Series* series : all) {
    for (const Variable& variable : series->variables) {
      const Layout& layout = *variable.segments[0].source.layout;
      const Index in_tile = std::max(layout.chunk[layout.x_axis], kSweepTileBytes / size_bytes(layout.type));
      cells = std::max(cells, std::min(in_tile, layout.shape[layout.x_axis]));
    }
  }
  return std::max<Index>(cells * Index{sizeof(float)} - kShortRowBytes, 0);
}

}  // namespace

Index MemoryPlan::scratch_bytes(Index decoders) const {
  return sizes.scratch_bytes == 0 ? 0 : decoders * (Buffer::footprint(sizes.scratch_bytes) + kDecoderStateBytes);
}

Index MemoryPlan::disk_buffer_bytes() const { return disk_buffers * kDiskBufferBytes; }

Index MemoryPlan::decoders_for(Index threads) const {
  return scratch_bytes(1) == 0
             ? threads
             : std::clamp(threads, sizes.decoders, sizes.decoders + unplanned_bytes / scratch_bytes(1));
}

PoolSizes MemoryPlan::sizes_for(Index threads) const {
  constexpr Index kOwnBytes = 4 * kMiB;  // So little is among the program's own memory.
  PoolSizes used = sizes;
  used.decoders = std::min(decoders_for(threads), threads);
  used.threads_share_decoders = used.decoders < threads;
  used.fetch_bytes = kOwnBytes + scratch_bytes(decoders_for(threads) - used.decoders);
  if (has_remote_sources) used.fetch_share = kRemoteFetchShare;
  return used;
}

MemoryPlan plan_memory(const MemoryNeeds& needs) {
  MemoryPlan plan{
      .budget_bytes = needs.budget_bytes, .index_bytes = needs.index_bytes, .sizes = least_sizes(needs.series)};
  for (const Series* series : needs.series) {
    for (const auto& file : series->files) plan.has_remote_sources = plan.has_remote_sources || file->is_remote();
    // Arrays that the program computes may take as long.
    for (const Variable& variable : series->variables) {
      for (const Segment& segment : variable.segments) {
        const Source& source = segment.source;
        if (source.file->mount && source.layout->decoding() == Decoding::library) plan.has_remote_sources = true;
      }
    }
  }
  plan.sizes.address_bytes = needs.budget_bytes / kAddressShare;
  plan.slots = needs.slots.value_or(kLeastSlots);
  const Index least_ring = saturating_mul(plan.slots, needs.slot_bytes);
  plan.disk_buffers = needs.has_disk_pool ? 1 : 0;
  const Index chunk_bytes = plan.scratch_bytes(1) + plan.sizes.least_bytes + bytes_for_long_rows(needs.series);
  const Index least = plan.index_bytes + least_ring + plan.disk_buffer_bytes() + chunk_bytes;
  plan.least_budget_bytes = least + ceil_div(least, kAddressShare - 1);
  Index free = needs.budget_bytes - plan.sizes.address_bytes - least;
  if (free < 0) {
    const std::string ring = least_ring == 0 ? "" : fmt::format("{} for batches in flight, ", format_bytes(least_ring));
    fail(ErrorCode::memory,
         "a memory budget of {} is too small; the least that works is {} ({}{} for chunks, {} for the index); raise "
         "memory.host{}",
         format_bytes(needs.budget_bytes), format_setting(plan.least_budget_bytes), ring, format_bytes(chunk_bytes),
         format_bytes(plan.index_bytes), least_ring > least / 2 ? ", or lower the batch or the patch" : "");
  }
  while (!needs.slots && plan.slots < kUsualSlots && needs.slot_bytes <= free &&
         (plan.slots + 1) * needs.slot_bytes <= needs.budget_bytes / kRingShare) {
    ++plan.slots;
    free -= needs.slot_bytes;
  }
  plan.ring_bytes = plan.slots * needs.slot_bytes;
  if (const Index each = plan.scratch_bytes(1); each > 0) {
    // A second decoder is worth more than its share. Each needs room in the pool for its chunk as well.
    const Index wanted = std::clamp<Index>(needs.budget_bytes / kScratchShare / each, 2, kMostPlannedDecoders);
    plan.sizes.decoders = std::min(wanted, 1 + free / (2 * each));
    free -= (plan.sizes.decoders - 1) * each;
  }
  if (needs.has_disk_pool) {
    const Index more = std::min(free / kDiskBufferShare / kDiskBufferBytes, kMostDiskBuffers - 1);
    plan.disk_buffers += more;
    free -= more * kDiskBufferBytes;
  }
  plan.pool_bytes = plan.sizes.least_bytes + free;
  plan.unplanned_bytes = free / 2;
  return plan;
}

MemoryPlan plan_least_memory(MemoryNeeds needs) {
  needs.budget_bytes = 4 * kHuge;  // Past any sum of sizes that saturate.
  needs.budget_bytes = plan_memory(needs).least_budget_bytes;
  return plan_memory(needs);
}

}  // namespace gridstream
