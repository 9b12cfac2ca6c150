#pragma once

#include <string>
#include <vector>

#include "readers/formats/source.hpp"

namespace gridstream::zarr {

/// How the cells of an array of strings are stored.
struct TextCoding {
  enum class Form {
    bytes,    ///< Each takes `cell_bytes`, and is padded with zeros.
    utf32,    ///< Likewise.
    counted,  ///< A chunk holds their number, and then the length and the bytes of each.
  };

  Form form = Form::bytes;
  Index cell_bytes = 0;
  std::string fill;  ///< Each cell of an absent chunk.
};

/// Where a Zarr array keeps its chunks.
class Scheme final : public ChunkScheme {
 public:
  std::string folder;  ///< Of the array in its store: empty, or ending in "/".
  std::string prefix;  ///< Of the chunks' keys.
  char separator = '/';
  std::vector<Index> shard;       ///< In chunks. Empty without shards.
  std::vector<Index> index_axes;  ///< The axes as a shard's index has them. Empty if they are in order.
  bool has_added_axis = false;    ///< The last axis is cut from the stored one before it, and has no part in the keys.
  Index list_chunk = 0;           ///< For list_as_map(): the length of the stored chunks.
  bool index_first = false;
  bool index_checksum = false;
  Word fill = 0;    ///< The bytes of each cell of an absent chunk.
  TextCoding text;  ///< Not saved: text is read only while a store is open.

  static std::shared_ptr<const Scheme> load(const SavedScheme& saved);

  [[nodiscard]] Traits traits() const override {
    if (list_chunk > 0) return {.decoding = Decoding::library};
    return {.has_tiles = true, .has_object_per_chunk = shard.empty()};
  }
  [[nodiscard]] SavedScheme save() const override;
  /// The position of its shard, or its own where there are no shards.
  [[nodiscard]] Position object_of(Position chunk) const override;
  [[nodiscard]] std::unique_ptr<ArrayReader> open(const ReadContext& context) const override;
};

/// For the layout of a Zarr array.
inline const Scheme& scheme_of(const Layout& layout) { return static_cast<const Scheme&>(*layout.scheme); }

/// Fills cells with what an absent chunk holds.
void fill_absent(const Layout& layout, std::span<std::byte> cells);

}  // namespace gridstream::zarr
