#pragma once

#include <memory>

#include "readers/formats/chunks/array_reader.hpp"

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

  [[nodiscard]] ReadPace& pace() { return caches_.pace(); }

 private:
  ReadCaches caches_;
};

/// Whether a layout's chunks are tiles of single maps, small enough to be decoded for one use.
bool is_tiled(const Layout& layout);

/// The places in a Scratch for reading in passing, where cells are used once, while they are in the processor's cache.
struct PassingRoom {
  /// Whether a layout's chunks can be read so: they are tiles, or decode block by block.
  static bool suits(const Layout& layout);

  PassingRoom(const Layout& layout, const Scratch& scratch);

  std::span<std::byte> cells;   ///< For a whole tile, or for whole blocks.
  std::span<std::byte> stored;  ///< For the stored bytes of several tiles in a row. It may be empty.
};

}  // namespace gridstream
