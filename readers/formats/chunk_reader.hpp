#pragma once

#include <array>
#include <memory>

#include "readers/formats/array_reader.hpp"

namespace gridstream {

/// Turns chunks of any source into cells in the host's byte order. Cells that were never written come out as the
/// format's fill value, or as one that the source's Packing calls missing. Thread-safe.
class ChunkReader {
 public:
  /// Keeps up to `index_bytes` of chunk addresses.
  explicit ChunkReader(Index index_bytes) : caches_(index_bytes) {}

  /// Where accepts_parts(), `parts` are any that ascend by offset; they may overlap. Elsewhere there is one, the
  /// whole chunk. `scratch` is null if the layout needs none.
  void read(const Source& source, const Position& chunk, std::span<const Part> parts, Scratch* scratch,
            ReadCounters& counters);

  /// The same, with a reader that is open.
  static void read(ArrayReader& array, const Position& chunk, std::span<const Part> parts, Scratch* scratch);

  /// A digest that changes whenever the chunk's stored cells may have, from run to run too. It reads none of them.
  Index edition(const Source& source, const Position& chunk);

  /// Throws if the file has been deleted or changed. Looks at most once a second, so it is cheap to call.
  void verify(const SourceFile& file);

  [[nodiscard]] std::unique_ptr<ArrayReader> open(const Source& source, ReadCounters& counters) {
    return source.layout->scheme->open({source, caches_, counters});
  }

 private:
  ReadCaches caches_;
};

/// Whether a layout's chunks are tiles of single maps, small enough to be decoded for one use.
bool can_read_in_passing(const Layout& layout);

/// One thread's reads of tiles that will not be wanted again: one read fetches a row of them, and their cells are
/// not copied. For a layout that can_read_in_passing().
class TileReader {
 public:
  /// The arguments outlive it.
  TileReader(ChunkReader& reader, const Source& source, Scratch& scratch, ReadCounters& counters)
      : array_(reader.open(source, counters)), scratch_(scratch) {}

  /// The tile's cells, until the next call. `ahead` more tiles along the last axis will be asked for next.
  const std::byte* read(const Position& tile, Index ahead);

 private:
  static constexpr Index kMostTilesInRun = 16;

  /// Fetches `tile`, and up to `ahead` more that follow it in storage. False if it was never written.
  bool fetch_run(const Position& tile, Index ahead, std::span<std::byte> room);

  std::unique_ptr<ArrayReader> array_;
  Scratch& scratch_;
  Position first_{};  ///< Of the tiles whose stored bytes are at hand.
  Index count_ = 0;
  std::array<StoredChunk, kMostTilesInRun> run_;
};

}  // namespace gridstream
