#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "core/file.hpp"
#include "core/packing.hpp"
#include "readers/formats/layout.hpp"

namespace gridstream {

namespace zarr {
class Store;
}

/// A data file or a Zarr store as it was when the dataset opened. A dataset has one object for each, so its address
/// names it.
struct SourceFile {
  std::string path;   ///< Absolute: the program may change folder later.
  std::string shown;  ///< As the user wrote it.
  FileStamp stamp;
  Index fingerprint = 0;  ///< A digest of its size and of a few blocks of its bytes: the same for a copy.
  mutable std::atomic<Index> verified_ns = 0;

  // For a store only. Its stamp is that of the metadata at its root.
  std::shared_ptr<const zarr::Store> store;
  std::string root_key;
  std::optional<Index> cache_id;               ///< Set if it is one of our caches.
  mutable std::atomic<Index> accepted_ns = 0;  ///< The root's modification time, which an append moves.

  /// Changes whenever values that it held before may have.
  [[nodiscard]] Index edition() const { return cache_id.value_or(stamp.modified_ns); }
};

/// One variable in one file: all that is needed to read its chunks.
struct Source {
  std::shared_ptr<const SourceFile> file;
  std::shared_ptr<const Layout> layout;
  Index offset = -1;  ///< ReadPath::bands: where the bytes begin; -1 if they were never written.
  Packing packing;
};

}  // namespace gridstream
