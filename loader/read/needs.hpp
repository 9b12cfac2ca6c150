#pragma once

#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "readers/formats/chunks/chunk_fetch.hpp"

namespace gridstream {

/// Of the decoded chunks that are fetched together, since one thread at a time decodes from them.
inline constexpr Index kMostBytesTogether = 2 * kMiB;

/// Whether `next` is worth fetching together with `last`, which ends a group of `group_bytes` of decoded cells.
bool goes_with(const ChunkNeed& last, Index group_bytes, const ChunkNeed& next);

/// The chunks that one item of work will decode, each once, in the order of their first use.
class Needs {
 public:
  /// An array, the number of a chunk, and the end of the bytes that are needed.
  using Key = std::tuple<const SourceFile*, const Layout*, Index, Index>;

  struct Entry {
    ChunkNeed need;
    Index size_bytes = 0;  ///< Of the room for stored bytes.
    /// Only for cells that are kept for other items too: whether they have been decoded by now. It must not wait.
    std::function<bool()> is_at_hand;

    [[nodiscard]] Key key() const;
  };

  /// It leaves out any need that is larger than `room_bytes`.
  Needs(bool is_disk_slow, Index room_bytes) : is_disk_slow_(is_disk_slow), room_bytes_(room_bytes) {}

  /// Whether a source is worth fetching ahead from.
  [[nodiscard]] bool covers(const Source& source) const {
    return is_disk_slow_ || source.file->mount || source.file->is_remote();
  }

  void add(ChunkNeed need, std::function<bool()> is_at_hand = {});

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] Index size_bytes() const { return size_bytes_; }

  /// The number of the entry that has a byte of a decoded chunk.
  [[nodiscard]] std::optional<Index> find(const Source& source, const Position& chunk, Index offset) const;

 private:
  bool is_disk_slow_;
  Index room_bytes_;
  std::vector<Entry> entries_;
  std::map<Key, Index> numbers_;
  Index size_bytes_ = 0;
};

}  // namespace gridstream
