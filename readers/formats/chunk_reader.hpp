#pragma once

#include <atomic>
#include <mutex>

#include "core/lru.hpp"
#include "core/memory.hpp"
#include "readers/codecs/codecs.hpp"
#include "readers/formats/hdf5/chunks.hpp"
#include "readers/formats/zarr/chunks.hpp"

namespace gridstream {

/// The working memory of one read.
struct Scratch {
  Buffer memory;
  Decoder decoder;

  /// 0 for a layout that is read straight into place.
  static Index bytes_for(const Layout& layout);
};

/// Whether a layout's chunks are tiles of single maps, small enough to be decoded for one use.
bool can_read_in_passing(const Layout& layout);

/// Turns chunks of any source into cells in the host's byte order. Cells that were never written come out as a
/// value that the source's Packing calls missing. Thread-safe.
class ChunkReader {
 public:
  /// Keeps up to `index_bytes` of chunk addresses.
  explicit ChunkReader(Index index_bytes) : hdf5_(index_bytes / 2), zarr_(index_bytes / 2) {}

  /// Only plain, chunked layouts may ask for less than the whole chunk. `scratch` is null if the layout needs none.
  void read(const Source& source, const Position& chunk, std::span<const Part> parts, Scratch* scratch,
            ReadCounters& counters);

  /// The cells of a tile, somewhere in `scratch` until its next use. Tiles of one source may share a cursor, which
  /// lets one read fetch `ahead` more along the last axis. See can_read_in_passing.
  const std::byte* read_in_passing(const Source& source, const Position& chunk, Index ahead, Scratch& scratch,
                                   zarr::Chunks::Cursor& cursor, ReadCounters& counters);

  /// Throws if the file has been deleted or changed. Looks at most once a second, so it is cheap to call.
  void verify(const SourceFile& file);

 private:
  static constexpr Index kOpenFiles = 48;

  std::shared_ptr<const File> open(const SourceFile& file);
  bool read_stored(const Source& source, const Position& chunk, std::span<const Part> parts, Scratch* scratch,
                   ReadCounters& counters);
  bool read_filtered(const Source& source, const File& file, const Position& chunk, std::span<const Part> parts,
                     Scratch& scratch, ReadCounters& counters);
  void read_zarr(const Source& source, const Position& chunk, std::span<const Part> parts, Scratch& scratch,
                 ReadCounters& counters);
  void read_whole(const Source& source, const Position& chunk, std::span<std::byte> out, Scratch* scratch,
                  ReadCounters& counters);

  std::mutex mutex_;
  Lru<const SourceFile*, std::shared_ptr<const File>> files_{kOpenFiles};
  Hdf5Chunks hdf5_;
  zarr::Chunks zarr_;
};

}  // namespace gridstream
