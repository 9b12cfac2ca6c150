#pragma once

#include "loader/hold/piece_table.hpp"
#include "loader/memory/pool.hpp"
#include "loader/read/decoders.hpp"

namespace gridstream {

/// The pieces: decoded chunks that all threads and streams of a dataset share, in whatever the pool has not reserved.
///
/// It gives up the piece that was used longest ago. Under a block shuffle whose blocks fit, that piece always belongs
/// to a finished block, so each chunk is decoded once, with no list of future uses to keep.
///
/// It cannot deadlock. A thread claims pieces, then takes a scratch, then buffers, and never waits for an earlier of
/// these while it has a later. It pins one piece at a time, and waits for nothing while it does.
class PieceCache {
 public:
  /// How one thread takes windows.
  struct Gathering {
    ReadCounters& counters;
    /// Whether some steps of the array, of a chunk that has to be decoded, are worth keeping too.
    FunctionRef<bool(Range steps)> is_worth_keeping;
    bool wait = true;  ///< For a chunk that another thread is loading.
  };

  /// The caller has reserved the scratch and the addresses from `budget`. See Pool for `poll`.
  PieceCache(Budget budget, const PoolSizes& sizes, std::function<void()> poll = {});
  /// Within all that a plan leaves for the pool and the rings.
  PieceCache(const MemoryPlan& plan, Index threads, std::function<void()> poll = {});

  /// Passes a window's cells to `visit`, as a rule one rectangle for each chunk. It decodes on this thread the pieces
  /// that nobody has. False if it stopped rather than wait.
  bool gather(const StoredWindow& window, const Gathering& gathering, FunctionRef<void(const Rect&)> visit);

  /// Lists what gather() will decode.
  void announce(const StoredWindow& window, Needs& needs);

  [[nodiscard]] Pool& pool() { return pool_; }
  [[nodiscard]] Decoders& decoders() { return decoders_; }
  [[nodiscard]] ChunkReader& reader() { return decoders_.reader(); }

 private:
  void load(const Source& source, const Position& chunk, const PieceTable::Found& found, ReadCounters& counters);

  Pool pool_;
  Decoders decoders_;
  PieceTable table_;
};

}  // namespace gridstream
