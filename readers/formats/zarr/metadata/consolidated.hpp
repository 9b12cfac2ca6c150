#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/json.hpp"
#include "readers/formats/container.hpp"

// What differs for a store at a distance, where each document would cost a request.

namespace gridstream::zarr {

/// The copy of all its documents that a store keeps at its root.
class Consolidated {
 public:
  /// Empty if the store has none.
  static std::optional<Consolidated> read(const SourceFile& store);

  /// By its key in the store.
  [[nodiscard]] std::optional<Json> document(const std::string& key) const;

  /// The groups and arrays directly in `folder`, which is empty or ends in a slash.
  [[nodiscard]] std::vector<FolderEntry> list(const std::string& folder) const;

 private:
  std::map<std::string, Json> documents_;
};

/// A digest of how the arrays in a Zarr 3 root are stored, which stays the same while they only grow.
Index digest_of_codings(const Json& root);

/// Container::fingerprint() from the arrays' names and chunks, and the first bytes of some. It costs few requests, and
/// stays the same while the store grows at its end.
Index remote_fingerprint(const SourceFile& store, std::span<const Array> arrays);

}  // namespace gridstream::zarr
