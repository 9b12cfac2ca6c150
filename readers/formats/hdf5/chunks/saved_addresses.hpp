#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "readers/formats/hdf5/chunks/addresses.hpp"

namespace gridstream::hdf5 {

/// The addresses of some chunks of a remote file, kept in the user's cache by its URL, size and ETag. Learning them
/// takes several requests, one after another.
class SavedAddresses {
 public:
  SavedAddresses(const Source& source, Range chunk_numbers);

  /// Empty if they are absent or damaged.
  [[nodiscard]] std::optional<std::vector<ChunkAddress>> load() const;

  /// Does nothing where the cache cannot be written.
  void save(const std::vector<ChunkAddress>& addresses) const;

 private:
  Index count_;
  std::filesystem::path path_;  ///< Empty without a cache.
};

}  // namespace gridstream::hdf5
