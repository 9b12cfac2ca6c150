#pragma once

#include "core/json.hpp"
#include "writers/output/schema.hpp"

// The documents and chunks of a Zarr 3 store, as xarray expects them.

namespace gridstream {

enum class Codec { none, lz4, zstd };

/// Compresses a chunk and appends its checksum.
struct ChunkEncoder {
  Codec codec = Codec::lz4;
  Index cell_bytes = 4;

  static Index room_for(Index chunk_bytes) { return chunk_bytes + 64; }
  /// Returns how much of `out` it took.
  Index operator()(std::span<const std::byte> cells, std::span<std::byte> out) const;
};

/// `shard` is in cells, and empty for none.
Json array_document(const OutArray& array, const std::vector<Index>& chunk, const std::vector<Index>& shard,
                    Codec codec);
Json coordinate_document(const OutCoordinate& coordinate);
/// The codec that array_document() was given.
Codec codec_of(const Json& document);
/// With a copy of each array's document, so that readers need only this one.
Json group_document(const Attributes& attributes, const Json& arrays);

/// Writes files into a store, each whole or not at all.
class StoreWriter {
 public:
  /// Files are prepared in `scratch`.
  StoreWriter(std::filesystem::path root, std::filesystem::path scratch)
      : root_(std::move(root)), scratch_(std::move(scratch)) {}

  [[nodiscard]] std::unique_ptr<PendingFile> start(const std::string& key) const;
  void put(const std::string& key, std::span<const std::byte> bytes) const;
  /// Writes the chunks that hold cells from `first` on.
  void put_coordinate(const OutCoordinate& coordinate, Index first = 0) const;
  /// Each array's document, and last the group's.
  void put_documents(const Json& group) const;

 private:
  std::filesystem::path root_, scratch_;
};

}  // namespace gridstream
