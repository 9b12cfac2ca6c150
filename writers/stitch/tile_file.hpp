#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/files/file.hpp"
#include "core/threads/reporter.hpp"

namespace gridstream {

/// The maps that one writer was given, on disk. They are joined only when they are read, so the result does not depend
/// on the order in which they came.
///
/// A *frame* is all channels of one tile, member and lead. Each anchor that comes gets a block with room for all of its
/// frames, which is sparse where other ranks have them. For another process, the file ends with an index: each block's
/// anchor and a character for each of its frames, and then a Footer.
class TileFile {
 public:
  struct Shape {
    Index frames = 0;  ///< Of one anchor.
    Index channels = 0;
    Index map_cells = 0;
    Index signature = 0;  ///< A digest of all that writers must agree on.
  };

  struct Frame {
    Index anchor;
    Index number;
  };

  /// `file` must outlive it.
  TileFile(const File& file, const Shape& shape) : file_(file), shape_(shape) {}

  /// Comes before put().
  void make_room(Index anchor);
  /// Thread-safe.
  void put(const Frame& frame, Index channel, std::span<const float> map) const;
  /// Says that all of its channels are put.
  void mark(const Frame& frame) { blocks_.at(frame.anchor).present[frame.number] = true; }

  [[nodiscard]] bool has(const Frame& frame) const;
  /// Thread-safe.
  void read(const Frame& frame, Index channel, Index first_cell, std::span<float> cells) const;

  /// Those that have a frame, in order.
  [[nodiscard]] std::vector<Index> anchors() const;

  /// The memory that it holds.
  [[nodiscard]] Index index_bytes() const;

  void write_index(const Reporter& reporter) const;
  /// Throws if the file is damaged, or has another shape.
  void read_index(const Reporter& reporter);

 private:
  struct Block {
    Index number;  ///< In the file.
    std::vector<bool> present;
  };

  struct Footer {
    Index signature, blocks, checksum;
  };

  [[nodiscard]] Index offset_of(Index block, Index frame, Index channel) const;
  [[nodiscard]] Index entry_bytes() const { return static_cast<Index>(sizeof(Index)) + shape_.frames; }
  [[nodiscard]] Index checksum(const Reporter& reporter) const;

  const File& file_;
  Shape shape_;
  std::map<Index, Block> blocks_;  ///< By anchor.
};

}  // namespace gridstream
