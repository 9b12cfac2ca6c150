#pragma once

#include <atomic>
#include <unordered_set>

#include "core/containers/lru.hpp"
#include "core/threads/mutex.hpp"
#include "loader/hold/disk/disk_folder.hpp"
#include "loader/hold/disk/pool_file.hpp"
#include "loader/hold/pool_gather.hpp"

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

  DiskPool(const Settings& settings, Index buffers);
  /// Removes the files of sources that no later run could know again.
  ~DiskPool();

  /// Like `from_pool`, which it falls back on, and through which it fills the files that it lacks.
  bool gather(const StoredWindow& window, const PoolGather& from_pool, FunctionRef<void(const Rect&)> visit);

  /// Lists the chunks that would fill the files that it lacks. From a slow disk, it reads the tiles of those that it
  /// has into the page cache.
  void announce(const StoredWindow& window, ChunkPool& pool, Needs& needs);

  /// Why tiles could not be written, once after the first failure. Else empty.
  [[nodiscard]] std::string take_trouble();

 private:
  class BufferLease;
  class TileRun;

  Buffer take_buffer(ReadCounters& counters);
  void return_buffer(Buffer buffer);
  [[nodiscard]] Index key_of(const StoredWindow& window, const PoolFile& file, ChunkPool& pool);
  [[nodiscard]] static Index edition_of(const StoredWindow& cells, ChunkPool& pool);
  bool gather_in_file(const StoredWindow& window, const PoolGather& from_pool, FunctionRef<void(const Rect&)> visit);
  void fill(const StoredWindow& window, const PoolFile& file, Index key, const PoolGather& from_pool);
  void note_failure(const Error& error);

  DiskFolder folder_;
  std::atomic<Index> fills_to_skip_ = 0;
  std::atomic<bool> has_trouble_ = false;

  /// Each buffer is either in `buffers_` or in one lease. No file is touched, and no other lock taken, under it.
  Mutex mutex_;
  Condition buffer_freed_;
  std::vector<Buffer> buffers_ GUARDED_BY(mutex_);  ///< The free ones; empty until first used.
  Lru<std::tuple<const SourceFile*, const Layout*, Position>, Index> keys_
      GUARDED_BY(mutex_);                           ///< By the first cell of their files.
  Lru<Index, bool> unfillable_ GUARDED_BY(mutex_);  ///< The keys of files that would take in a damaged chunk.
  std::unordered_set<Index> transient_keys_ GUARDED_BY(mutex_);
  std::string trouble_ GUARDED_BY(mutex_);
};

/// What will hold a disk pool back in this folder, such as its being in memory. Empty if nothing will.
std::string disk_pool_obstacle(const DiskPool::Settings& settings, Index wanted_bytes);

}  // namespace gridstream
