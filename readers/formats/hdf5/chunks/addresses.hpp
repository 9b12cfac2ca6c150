#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <tuple>
#include <vector>

#include "core/containers/lru.hpp"
#include "core/containers/shared_cache.hpp"
#include "core/threads/mutex.hpp"
#include "readers/formats/chunks/array_reader.hpp"
#include "readers/formats/hdf5/chunks/chunk_tree.hpp"
#include "readers/formats/hdf5/chunks/chunks.hpp"

namespace gridstream::hdf5 {

/// The first cell of a chunk, by which the library names it.
std::vector<Index> first_cell(const Layout& layout, const Position& chunk);

/// 0 for a chunk that was never written. The caller holds the Lock.
Index stored_size(hid_t dataset, const std::vector<hsize_t>& cell, const Checker& check);

/// Keeps a few HDF5 files open, and the addresses of many chunks. Thread-safe.
class AddressCache {
 public:
  explicit AddressCache(Index index_bytes) : pages_(index_bytes) {}

  /// It learns a page of neighbouring chunks' addresses at a time. That takes the Lock only without a ChunkTree.
  ChunkAddress locate(const ReadContext& context, const Position& chunk);

  /// For a read that will make the library open `others`. Valid while the caller holds the Lock, until the next call.
  /// If the file must be opened, it is read from `metadata`, or else from metadata_of().
  hid_t dataset(const ReadContext& context, std::span<const OtherFile* const> others, const Checker& check,
                const std::shared_ptr<const Object>& metadata = nullptr) REQUIRES(kLibrary);

 private:
  /// An open file costs HDF5 over half a MiB, and a descriptor.
  static constexpr Index kOpenFiles = 8;
  static constexpr Index kOpenDatasetsPerFile = 32;

  struct Page {
    std::timed_mutex learning;  ///< Held while it is learnt, so that threads which lack it at once learn it once.
    std::atomic<bool> is_learnt = false;
    std::vector<ChunkAddress> addresses;
  };

  using PageKey = std::tuple<const SourceFile*, const Layout*, Index>;

  struct OpenDataset {
    Handle dataset;
    std::set<const OtherFile*> others;  ///< The library keeps these open until the dataset closes.
  };

  struct OpenFile {
    Handle file;
    Lru<const Layout*, OpenDataset> datasets{kOpenDatasetsPerFile};
  };

  std::vector<ChunkAddress> learn(const ReadContext& context, Range numbers);
  std::vector<ChunkAddress> ask_library(const ReadContext& context, Range numbers);

  /// The file, as the library should read it.
  std::shared_ptr<const Object> metadata_of(const ReadContext& context);

  // These may be used under the library's Lock.
  SharedCache<PageKey, std::shared_ptr<Page>> pages_;
  SharedCache<const SourceFile*, std::shared_ptr<const Object>> block_caches_{kOpenFiles};
  Lru<const SourceFile*, OpenFile> files_ GUARDED_BY(kLibrary){kOpenFiles};
};

}  // namespace gridstream::hdf5
