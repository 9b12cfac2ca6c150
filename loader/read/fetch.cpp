#include "loader/read/fetch.hpp"

#include <algorithm>

#include "core/threads/reporter.hpp"
#include "storage/background.hpp"

namespace gridstream {

bool goes_with(const ChunkNeed& last, Index group_bytes, const ChunkNeed& next) {
  // The maps of one chunk share the request for its table, so more of those go together.
  constexpr Index kMostBytesOfOneChunk = 16 * kMiB;
  return last.source == next.source &&
         group_bytes + next.bytes.size() <= (last.chunk == next.chunk ? kMostBytesOfOneChunk : kMostBytesTogether);
}

Index FetchGauge::likely_bytes(Index most_bytes) const {
  constexpr double kMargin = 1.25;
  constexpr double kLeastShare = 0.25;  // After a dry spell, rain comes all at once.
  const double share = std::clamp(kMargin * share_.load(std::memory_order_relaxed), kLeastShare, 1.0);
  return static_cast<Index>(share * static_cast<double>(most_bytes));
}

void FetchGauge::note(Index most_bytes, Index asked_bytes) {
  constexpr Index kRecentBytes = 16 * kMiB;
  const double before = share_.load(std::memory_order_relaxed);
  share_.store(
      (before * kRecentBytes + static_cast<double>(asked_bytes)) / static_cast<double>(kRecentBytes + most_bytes),
      std::memory_order_relaxed);
}

void Fetch::add(const ChunkNeed& need, Pool::FetchRoom& room, Index most_bytes, Index size_bytes) {
  room_.take_from(room, size_bytes);
  needs_.push_back(need);
  most_bytes_ += most_bytes;
  cell_bytes_ += need.bytes.size();
}

void Fetch::start(std::shared_ptr<Fetch> fetch) {
  start_on_lookup_thread([own = std::move(fetch)] { own->step(own); });
}

/// Starts the next round of requests, or tells that all have been answered.
void Fetch::step(const std::shared_ptr<Fetch>& self) {
  try {
    const Interruptible stoppable = interruptible_by(stop_);
    Interruptible::poll();
    if (!chunks_) chunks_.emplace(reader_, source_, std::move(needs_));
    // The round's callback may be destroyed late, on storage's own thread, so it keeps no hold once it has run.
    const WhenDone go_on = [hold = std::make_shared<std::shared_ptr<Fetch>>(self)](auto error) {
      (*hold)->error_ = std::move(error);
      start(std::move(*hold));
    };
    const auto allocate = [this](Index size_bytes) {
      asked_bytes_ += size_bytes;
      return room_.allocate(size_bytes);
    };
    const auto set_aside = [this](Index size_bytes) {
      asked_bytes_ += size_bytes;
      room_.set_aside(size_bytes);
    };
    if (!error_ && chunks_->start_round(allocate, set_aside, stop_, go_on)) return;
  } catch (...) {
    error_ = std::current_exception();
  }
  is_spent_ = error_ != nullptr;
  if (asked_bytes_ > 0 && !stop_.stop_requested()) gauge_.note(most_bytes_, error_ ? most_bytes_ : asked_bytes_);
  const MutexLock decoding{decoding_};  // So that it keeps its room, and the dataset lives, until all have been told.
  std::vector<WhenDone> waiting;
  {
    const MutexLock lock{mutex_};
    has_arrived_ = true;
    waiting.swap(waiting_);
  }
  arrived_.notify_all();
  for (const WhenDone& arrived : waiting) arrived(nullptr);
}

void Fetch::when_arrived(const WhenDone& arrived) {
  {
    const MutexLock lock{mutex_};
    if (!has_arrived_) return waiting_.push_back(arrived);
  }
  arrived(nullptr);
}

void Fetch::free_bytes() {
  is_spent_ = true;
  chunks_.reset();
  source_ = {};
  room_.clear();
}

bool Fetch::decode(const Position& chunk, std::span<const Part> parts, Scratch* scratch, ReadCounters& counters,
                   bool is_own) {
  const Stopwatch waited;
  for (bool has_arrived = false; !has_arrived; Interruptible::poll()) {
    const MutexLock lock{mutex_};
    has_arrived = arrived_.wait_for(mutex_, kPollInterval, [this]() REQUIRES(mutex_) { return has_arrived_; });
  }
  const MutexLock lock{decoding_};
  counters.stalled_ns += waited.nanoseconds();
  if (!is_spent_) {
    ChunkReader::read(chunks_->array(), chunk, parts, scratch);
    counters.add(std::exchange(chunks_->array().counters(), {}));
    Index counted = 0;  // The rows of cutouts may overlap.
    for (const Part& part : parts) {
      cell_bytes_ -= std::max<Index>(part.bytes().end - std::max(part.offset, counted), 0);
      counted = std::max(counted, part.bytes().end);
    }
    if (cell_bytes_ <= 0) free_bytes();
    return true;
  }
  try {
    if (is_own && error_) std::rethrow_exception(std::exchange(error_, nullptr));
  } catch (const Error& error) {
    // In an outage, asking again would wait as long again. But damage may lie in another of the fetch's chunks, and an
    // item that reads for itself needs no room.
    if (error.code() != ErrorCode::bad_data && error.code() != ErrorCode::memory) throw;
  }
  return false;
}

}  // namespace gridstream
