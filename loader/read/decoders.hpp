#pragma once

#include <optional>

#include "loader/memory/memory_plan.hpp"
#include "loader/read/desks.hpp"
#include "loader/read/map_window.hpp"
#include "loader/read/needs.hpp"

namespace gridstream {

/// The scratch in which a dataset's chunks are decoded, by up to so many threads at once. Thread-safe.
class Decoders {
  struct Desk {
    Scratch scratch;
    /// The cells that its PassingRoom still has. A block often holds the end of one map and the start of the next.
    std::tuple<const SourceFile*, const Layout*, Position> passed_chunk;
    Range passed_bytes;
    std::vector<Part> parts;
  };

 public:
  /// One thread's reads from one source. It waits for a scratch, and holds that while it lives. So a thread has one
  /// at a time, and takes it before any buffer of the pool.
  class Reading {
   public:
    Reading(Decoders& decoders, const Source& source, ReadCounters& counters);

    /// Decodes into the caller's memory, from bytes that were fetched ahead if there are any. See ChunkReader::read.
    void decode(const Position& chunk, std::span<const Part> parts);

    /// Straight into place: hands a window's cells to `visit` while they are in the processor's cache, and keeps none.
    /// For a layout that PassingRoom suits.
    void pass(const StoredWindow& window, FunctionRef<void(const Rect&)> visit);

    /// An empty list to fill and hand to decode(). It is kept with the scratch and used again, since malloc would keep
    /// the memory of a long list for each thread that had made one.
    std::vector<Part>& empty_parts();

   private:
    ArrayReader& own_array();
    Scratch* scratch();
    void fetch_together(std::span<const ChunkPart> parts, std::span<std::byte> room);
    void pass_part(const ChunkPart& part, Range bytes, std::span<std::byte> room, FunctionRef<void(const Rect&)> visit);

    Decoders& decoders_;
    const Source& source_;
    ReadCounters& counters_;
    std::optional<Desks<Desk>::Seat> seat_;
    Desk* desk_ = nullptr;         ///< Null for a layout that needs no scratch.
    std::vector<Part> own_parts_;  ///< For want of a desk.
    std::unique_ptr<ArrayReader> array_;
  };

  /// The caller has reserved the scratch and the addresses.
  explicit Decoders(const PoolSizes& sizes) : sizes_(sizes), reader_(sizes.address_bytes), desks_(sizes.decoders) {}

  [[nodiscard]] ChunkReader& reader() { return reader_; }

 private:
  const PoolSizes sizes_;
  ChunkReader reader_;
  Desks<Desk> desks_;
};

/// What Reading::pass() will decode.
void announce_passing(const StoredWindow& window, Needs& needs);

}  // namespace gridstream
