#pragma once

#include <atomic>
#include <mutex>

#include "core/lru.hpp"
#include "core/memory.hpp"
#include "readers/codecs.hpp"
#include "readers/hdf5/chunks.hpp"

namespace gridstream {

/// What reading has cost, summed over threads.
struct ReadCounters {
  std::atomic<Index> read_ns = 0;
  std::atomic<Index> decode_ns = 0;
  std::atomic<Index> stalled_ns = 0;  ///< Waiting for another thread's chunk, or for room.
  std::atomic<Index> read_bytes = 0;
  std::atomic<Index> decoded_bytes = 0;
};

/// The working memory of one read.
struct Scratch {
  Buffer memory;
  Decoder decoder;

  /// 0 for a layout that is read straight into place.
  static Index bytes_for(const Layout& layout);
};

/// Turns chunks of any source into cells in the host's byte order. Cells that were never written come out as a
/// value that the source's Packing calls missing. Thread-safe.
class ChunkReader {
 public:
  /// Keeps up to `index_bytes` of chunk addresses.
  explicit ChunkReader(Index index_bytes) : hdf5_(index_bytes) {}

  /// Only plain, chunked layouts may ask for less than the whole chunk. `scratch` is null if the layout needs none.
  void read(const Source& source, const Position& chunk, std::span<const Part> parts, Scratch* scratch,
            ReadCounters& counters);

  /// Throws if the file has been deleted or changed. Looks at most once a second, so it is cheap to call.
  void verify(const SourceFile& file);

 private:
  static constexpr Index kOpenFiles = 48;

  std::shared_ptr<const File> open(const SourceFile& file);
  bool read_stored(const Source& source, const Position& chunk, std::span<const Part> parts, Scratch* scratch,
                   ReadCounters& counters);
  bool read_filtered(const Source& source, const File& file, const Position& chunk, std::span<const Part> parts,
                     Scratch& scratch, ReadCounters& counters);
  void read_whole(const Source& source, const Position& chunk, std::span<std::byte> out, Scratch* scratch,
                  ReadCounters& counters);

  std::mutex mutex_;
  Lru<const SourceFile*, std::shared_ptr<const File>> files_{kOpenFiles};
  Hdf5Chunks hdf5_;
};

}  // namespace gridstream
