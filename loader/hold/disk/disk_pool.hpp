#pragma once

#include <atomic>
#include <unordered_set>

#include "core/containers/shared_cache.hpp"
#include "core/threads/mutex.hpp"
#include "loader/hold/disk/disk_folder.hpp"
#include "loader/hold/disk/pool_file.hpp"
#include "loader/hold/piece_cache.hpp"

namespace gridstream {

/// Decoded chunks, kept as tiles on local disk for every rank and job that names the same folder.
///
/// It is only a cache. A file's name is a digest of all that its cells depend on, so it is never stale, and each tile
/// is checked as it is read. Whatever is absent or damaged, or cannot be written, comes from the source. Thread-safe.
class DiskPool {
 public:
  struct Settings {
    std::filesystem::path folder;
    Index size_bytes = 0;
  };

  DiskPool(const Settings& settings, PieceCache& pieces, Index buffers);
  /// Removes the files of sources that no later run could know again.
  ~DiskPool();

  /// Like PieceCache::gather, which it falls back on, and through which it fills the files that it lacks.
  bool gather(const StoredWindow& window, const PieceCache::Gathering& gathering, FunctionRef<void(const Rect&)> visit);

  /// Lists the chunks that would fill the files that it lacks. From a slow disk, it reads the tiles of those that it
  /// has into the page cache.
  void announce(const StoredWindow& window, Needs& needs);

  /// Why tiles could not be written, once after the first failure. Else empty.
  [[nodiscard]] std::string take_trouble();

 private:
  /// Gets a part of a window, and its cells, which are null if their tile is damaged. It returns whether to go on.
  using TileVisitor = FunctionRef<bool(const StoredWindow& part, const Rect& cells)>;

  [[nodiscard]] Index key_of(const StoredWindow& window, const PoolFile& file);
  bool read_tiles(const StoredWindow& window, const File& stored, Index key, ReadCounters& counters, TileVisitor visit);
  bool gather_in_file(const StoredWindow& window, const PieceCache::Gathering& gathering,
                      FunctionRef<void(const Rect&)> visit);
  void fill(const StoredWindow& window, const PoolFile& file, Index key, ReadCounters& counters);
  void note_failure(const Error& error);

  struct TileRoom {
    Buffer buffer{kDiskBufferBytes};
  };

  PieceCache& pieces_;
  DiskFolder folder_;
  Desks<TileRoom> rooms_;
  SharedCache<std::tuple<const SourceFile*, const Layout*, Position>, Index>
      keys_;                             ///< By the first cell of their files.
  SharedCache<Index, bool> unfillable_;  ///< The keys of files that would take in a damaged chunk.
  std::atomic<Index> fills_to_skip_ = 0;
  std::atomic<bool> has_trouble_ = false;

  Mutex mutex_;  ///< No file is touched, and no other lock taken, under it.
  std::unordered_set<Index> transient_keys_ GUARDED_BY(mutex_);
  std::string trouble_ GUARDED_BY(mutex_);
};

/// What will hold a disk pool back in this folder, such as its being in memory. Empty if nothing will.
std::string disk_pool_obstacle(const DiskPool::Settings& settings, Index wanted_bytes);

}  // namespace gridstream
