#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/file.hpp"

// All that Zarr reading asks of storage. Another kind of storage is another pair of these classes.

namespace gridstream::zarr {

/// The bytes under one key, as they were when it was opened. Thread-safe.
class Object {
 public:
  virtual ~Object() = default;
  [[nodiscard]] virtual FileStamp stamp() const = 0;
  /// Fills `out`, or throws.
  virtual void read(Index offset, std::span<std::byte> out) const = 0;
};

/// Keys such as "t2m/c/0/0/0", and their bytes. Thread-safe.
class Store {
 public:
  virtual ~Store() = default;
  /// Null if there is no such key.
  [[nodiscard]] virtual std::unique_ptr<Object> open(const std::string& key) const = 0;
  /// The names of the folders under `prefix`, which is empty or ends in "/". Sorted.
  [[nodiscard]] virtual std::vector<std::string> folders(const std::string& prefix) const = 0;
  /// How a message names a key; the store itself for an empty one.
  [[nodiscard]] virtual std::string shown(const std::string& key) const = 0;
};

std::shared_ptr<const Store> open_folder(const std::string& path, const std::string& shown);

/// The key of the metadata at the root of a folder; empty if the folder is not a Zarr store.
std::string root_key(const std::filesystem::path& folder);

}  // namespace gridstream::zarr
