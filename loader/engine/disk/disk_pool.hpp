#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "core/lru.hpp"
#include "loader/engine/disk/disk_folder.hpp"
#include "loader/engine/disk/pool_file.hpp"
#include "loader/engine/pool_gather.hpp"

namespace gridstream {

/// Decoded chunks, kept as tiles on local disk for every rank and job that names the same folder.
///
/// It is only a cache. A file's name is a digest of all that its cells depend on, so it is never stale, and each tile
/// is checked as it is read. Whatever is absent or damaged, or cannot be written, comes from the source. Thread-safe.
class DiskPool {
 public:
  /// What each thread that reads or writes tiles takes: room for a row of several.
  static constexpr Index kBufferBytes = 132 * kKiB;

  struct Settings {
    std::filesystem::path folder;
    Index size_bytes = 0;
  };

  DiskPool(const Settings& settings, Index buffers);

  /// Like `from_pool`, which it falls back on, and through which it fills the files that it lacks.
  bool gather(const StoredWindow& window, const PoolGather& from_pool, FunctionRef<void(const Rect&)> visit);

  /// Why tiles could not be written, once after the first failure. Else empty.
  [[nodiscard]] std::string take_trouble();

 private:
  class BufferLease;
  class TileRun;

  [[nodiscard]] Index key_of(const StoredWindow& window, const PoolFile& file, ChunkPool& pool);
  [[nodiscard]] static Index edition_of(const StoredWindow& cells, ChunkPool& pool);
  bool gather_in_file(const StoredWindow& window, const PoolGather& from_pool, FunctionRef<void(const Rect&)> visit);
  void fill(const StoredWindow& window, const PoolFile& file, Index key, const PoolGather& from_pool);
  void note_failure(const Error& error);

  DiskFolder folder_;
  std::atomic<Index> fills_to_skip_ = 0;
  std::atomic<bool> has_trouble_ = false;

  std::mutex mutex_;
  std::condition_variable buffer_freed_;
  std::vector<Buffer> buffers_;                                              ///< The free ones; empty until first used.
  Lru<std::tuple<const SourceFile*, const Layout*, Position>, Index> keys_;  ///< By the first cell of their files.
  std::string trouble_;
};

/// What will hold a disk pool back in this folder, such as its being in memory. Empty if nothing will.
std::string disk_pool_obstacle(const DiskPool::Settings& settings, Index wanted_bytes);

}  // namespace gridstream
