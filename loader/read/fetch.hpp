#pragma once

#include <memory>
#include <stop_token>

#include "loader/memory/pool.hpp"
#include "readers/formats/chunks/chunk_fetch.hpp"

namespace gridstream {

/// Whether `next` is worth fetching together with `last`, which ends a group of `group_bytes` of decoded cells.
bool goes_with(const ChunkNeed& last, Index group_bytes, const ChunkNeed& next);

/// Of the decoded chunks that are fetched together, since one thread at a time decodes from them.
inline constexpr Index kMostBytesTogether = 2 * kMiB;

/// How much room a fetch is likely to take. That is known only once it is under way, and is often a fifth of the most
/// that it could be, since chunks are compressed and their neighbours are not all read. To give each fetch the most
/// would keep few in flight. A fetch that turns out larger takes what room is free, or leaves its items to read for
/// themselves. Thread-safe.
class FetchGauge {
 public:
  [[nodiscard]] Index likely_bytes(Index most_bytes) const;
  void note(Index most_bytes, Index asked_bytes);

 private:
  std::atomic<double> share_ = 1;  ///< Of the most, that recent fetches took.
};

/// The stored bytes of some neighbouring chunks of one source. No thread waits while they are on their way. They keep
/// their room until all have been decoded, or the last item that wants them lets go. So a piece does not take room
/// twice.
///
/// One thread adds the needs and starts it. Any threads may do the rest.
class Fetch {
 public:
  Fetch(ChunkReader& reader, Pool& pool, FetchGauge& gauge, Source source, std::stop_token stop)
      : room_(pool), reader_(reader), gauge_(gauge), source_(std::move(source)), stop_(std::move(stop)) {}

  [[nodiscard]] bool takes(const ChunkNeed& next) const { return goes_with(needs_.back(), cell_bytes_, next); }
  /// Adds a need of `most_bytes`, and takes `size_bytes` for it from `room`.
  void add(const ChunkNeed& need, Pool::FetchRoom& room, Index most_bytes, Index size_bytes);
  static void start(std::shared_ptr<Fetch> fetch);

  /// Calls `arrived` once it has its bytes or has failed, which may be at once.
  void when_arrived(const WhenDone& arrived);
  /// It has failed, or has been decoded.
  [[nodiscard]] bool is_spent() const { return is_spent_; }

  /// Waits for the bytes, and decodes them as ChunkReader::read does. False if the caller must read for itself. Only
  /// the item that started it gets its error, since the fault may have passed by the time that a later item asks.
  bool decode(const Position& chunk, std::span<const Part> parts, Scratch* scratch, ReadCounters& counters,
              bool is_own);

 private:
  void step(const std::shared_ptr<Fetch>& self);
  void free_bytes() REQUIRES(decoding_);

  Pool::FetchRoom room_;  ///< It goes last, since the dataset may end as soon as it has.
  ChunkReader& reader_;
  FetchGauge& gauge_;
  Source source_;
  const std::stop_token stop_;
  std::vector<ChunkNeed> needs_;
  Index most_bytes_ = 0;   ///< That its needs could take.
  Index asked_bytes_ = 0;  ///< That they have taken.
  Index cell_bytes_ = 0;   ///< Of its needs, less what has been decoded.
  std::atomic<bool> is_spent_ = false;

  // These belong to the one running step until the fetch has arrived, and then to the holder of `decoding_`.
  std::optional<ChunkFetch> chunks_;
  std::exception_ptr error_;
  Mutex decoding_;  ///< Its holder waits for nothing but storage.

  Mutex mutex_;  ///< Nothing is called under it.
  Condition arrived_;
  bool has_arrived_ GUARDED_BY(mutex_) = false;
  std::vector<WhenDone> waiting_ GUARDED_BY(mutex_);
};

}  // namespace gridstream
