#include "loader/engine/chunk_pool.hpp"

#include "core/stopwatch.hpp"
#include "gpu/device.hpp"

namespace gridstream {
namespace {

/// Smaller pieces would spend more on bookkeeping than they save.
constexpr Index kLeastPieceBytes = 64 * kKiB;
constexpr Index kEntryBytes = 192;
constexpr Index kMostBytesAhead = 32 * kMiB;
constexpr Index kMostAhead = 512;

Index cost_of(Index size_bytes) { return Buffer::footprint(size_bytes) + kEntryBytes; }

}  // namespace

PieceShape::PieceShape(const Layout& layout) : steps(layout.chunk_steps()), size_bytes(layout.chunk_bytes()) {
  if (layout.time_axis != 0 || steps == 1 || !accepts_parts(layout)) return;
  const Index step_bytes = size_bytes / steps;
  count = ceil_div(steps, ceil_div(kLeastPieceBytes, step_bytes));
  steps = ceil_div(steps, count);
  count = ceil_div(layout.chunk_steps(), steps);
  size_bytes = steps * step_bytes;
}

Index PieceShape::cost_bytes() const { return cost_of(size_bytes); }

ChunkPool::Pin::~Pin() {
  if (pool_ == nullptr || !PieceTable::unpin(*entry_) || !pool_->starved_) return;
  const std::scoped_lock lock{pool_->mutex_};
  pool_->starved_ = false;
  pool_->changed_.notify_all();
}

ChunkPool::ChunkPool(Budget budget, const Sizes& sizes)
    : budget_(std::move(budget)), sizes_(sizes), reader_(sizes.address_bytes), scratches_(sizes.decoders) {}

ChunkPool::Bypass::Bypass(ChunkPool& pool, const Source& source, ReadCounters& counters)
    : pool_(pool), source_(source), counters_(counters) {
  std::unique_lock lock{pool.mutex_};
  while (pool.scratches_.empty()) pool.wait_for_change(lock, counters);
  scratch_ = std::move(pool.scratches_.back());
  pool.scratches_.pop_back();
}

ChunkPool::Bypass::~Bypass() {
  const std::scoped_lock lock{pool_.mutex_};
  pool_.scratches_.push_back(std::move(scratch_));
  pool_.changed_.notify_all();
}

const std::byte* ChunkPool::Bypass::read(const Position& chunk, Index ahead) {
  if (!tiles_) {
    pool_.prepare(scratch_);
    tiles_.emplace(pool_.reader_, source_, *scratch_, counters_);
  }
  return tiles_->read(chunk, ahead);
}

void ChunkPool::prepare(std::unique_ptr<Scratch>& scratch) const {
  if (!scratch) scratch = std::make_unique<Scratch>();
  if (scratch->memory.data() == nullptr) scratch->memory = Buffer{sizes_.scratch_bytes};
}

void ChunkPool::wait_for_change(std::unique_lock<std::mutex>& lock, ReadCounters& counters) {
  const Stopwatch stalled;
  const StorageWait waiting;
  changed_.wait(lock);
  counters.stalled_ns += stalled.nanoseconds();
}

void ChunkPool::keep_spare(Buffer buffer) {
  const Index size = buffer.size_bytes();
  spare_cost_ += cost_of(size);
  spares_.emplace(size, std::move(buffer));
}

/// One step towards more room: a piece becomes a spare, or, once there are enough of those, a spare is freed.
bool ChunkPool::free_something() {
  constexpr Index kSpareShare = 32;
  if (spare_cost_ <= *budget_ / kSpareShare) {
    if (Buffer oldest = table_.take_oldest(); oldest.data() != nullptr) {
      keep_spare(std::move(oldest));
      return true;
    }
  }
  // A pin that went just before the flag was raised tells nobody, so look once more after raising it.
  if (spares_.empty()) return !starved_.exchange(true);
  const auto largest = std::prev(spares_.end());
  spare_cost_ -= cost_of(largest->first);
  cost_ -= cost_of(largest->first);
  spares_.erase(largest);
  return true;
}

/// Null if pinned pieces leave no room.
ChunkPool::Entry* ChunkPool::add_entry(const Key& key, Index size_bytes) {
  Buffer buffer;
  while (buffer.data() == nullptr) {
    if (const auto spare = spares_.find(size_bytes); spare != spares_.end()) {
      buffer = std::move(spare->second);
      spares_.erase(spare);
      spare_cost_ -= cost_of(size_bytes);
    } else if (cost_ + cost_of(size_bytes) <= *budget_) {
      // Ahead of need only in step with what is in use, so that a small job stays small.
      const Index ahead = std::min({kMostBytesAhead, cost_ + kMiB, *budget_ - cost_});
      for (Buffer& fresh : Buffer::several(size_bytes, std::clamp<Index>(ahead / cost_of(size_bytes), 1, kMostAhead))) {
        keep_spare(std::move(fresh));
        cost_ += cost_of(size_bytes);
      }
    } else if (!free_something()) {
      return nullptr;
    }
  }
  return &table_.add(key, std::move(buffer));
}

/// Fills a new entry, and those of the chunk's other pieces that are wanted and fit.
void ChunkPool::load(const Request& request, Entry& wanted, std::unique_lock<std::mutex>& lock,
                     ReadCounters& counters) {
  const Layout& layout = *request.source.layout;
  const PieceShape shape{layout};
  const bool needs_scratch = Scratch::bytes_for(layout) > 0;
  std::unique_ptr<Scratch> scratch;
  if (needs_scratch) {
    scratch = std::move(scratches_.back());
    scratches_.pop_back();
  }
  std::vector<Entry*> loading{&wanted};
  std::exception_ptr error;
  try {
    std::vector<Part> parts;
    for (Index piece = 0; piece < shape.count; ++piece) {
      Entry* entry = &wanted;
      if (piece != request.piece) {
        const Key other{wanted.key.file, &layout, wanted.key.piece - request.piece + piece};
        if (table_.contains(other) || !request.also_keep(piece)) continue;
        entry = add_entry(other, shape.size_bytes);
        if (entry == nullptr) continue;
        loading.push_back(entry);
      }
      const Index offset = piece * shape.size_bytes;
      parts.push_back({offset, entry->buffer.span().first(std::min(shape.size_bytes, layout.chunk_bytes() - offset))});
    }
    lock.unlock();
    const TraceRange range{"gridstream read and decode"};
    if (needs_scratch) prepare(scratch);
    reader_.read(request.source, request.chunk, parts, scratch.get(), counters);
  } catch (...) {
    error = std::current_exception();
  }
  if (!lock.owns_lock()) lock.lock();
  if (needs_scratch) scratches_.push_back(std::move(scratch));
  for (Entry* entry : loading) {
    if (error) {
      keep_spare(table_.abandon(*entry));  // Whoever waits for it tries again, and gets the error first-hand.
    } else {
      table_.publish(*entry);
      if (entry != &wanted) PieceTable::unpin(*entry);
    }
  }
  changed_.notify_all();
  if (error) std::rethrow_exception(error);
}

ChunkPool::Pin ChunkPool::acquire(const Request& request, bool wait, ReadCounters& counters) {
  const Layout& layout = *request.source.layout;
  const PieceShape shape{layout};
  const Key key{request.source.file.get(), &layout, layout.chunk_number(request.chunk) * shape.count + request.piece};
  if (Entry* entry = table_.pin(key)) return {*this, *entry};
  std::unique_lock lock{mutex_};
  while (true) {
    if (table_.contains(key)) {
      if (Entry* entry = table_.pin(key)) return {*this, *entry};
    } else if (!scratches_.empty() || Scratch::bytes_for(layout) == 0) {
      if (Entry* entry = add_entry(key, shape.size_bytes)) {
        load(request, *entry, lock, counters);
        return {*this, *entry};
      }
    }
    if (!wait) return {};
    wait_for_change(lock, counters);
  }
}

std::optional<Reservation> ChunkPool::reserve(Index size_bytes) {
  std::unique_lock lock{mutex_};
  if (size_bytes > spare_bytes()) return std::nullopt;
  Reservation reservation{budget_, size_bytes};
  while (cost_ > *budget_) {
    if (!free_something()) changed_.wait(lock);
  }
  return reservation;
}

}  // namespace gridstream
