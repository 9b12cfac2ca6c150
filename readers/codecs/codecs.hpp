#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "readers/codecs/blosc_planes.hpp"
#include "readers/codecs/checksums.hpp"
#include "readers/codecs/coding.hpp"

namespace gridstream {

/// Whether Decoder undoes this filter of HDF5.
bool can_decode(const Filter& filter);

/// Our name for a filter that we know, else `label`.
std::string filter_name(int id, std::string_view label);

/// Undoes filter pipelines on whole chunks. It throws DamagedBytes. One thread at a time.
class Decoder {
 public:
  Decoder();
  ~Decoder();

  /// The size of each of the two buffers that decoding a chunk needs. No sound chunk is stored in more.
  static Index buffer_bytes(const ChunkCoding& coding);

  /// Decodes `stored`, which may lie in `buffer`, into `parts`, in the host's byte order. Filter i is left out if bit i
  /// of `skipped` is set. Both buffers may be overwritten.
  void decode(const ChunkCoding& coding, unsigned skipped, std::span<const std::byte> stored,
              std::span<std::byte> buffer, std::span<std::byte> spare, std::span<const Part> parts);

  /// Undoes one filter whose input and output are plain bytes, and returns how much of `out` it filled.
  Index undo_bytes(const Filter& filter, std::span<const std::byte> in, std::span<std::byte> out);

 private:
  struct Stages {
    std::span<const std::byte> bytes;
    std::span<std::byte> free, other;  ///< `other` may hold the bytes.
    bool shuffled = false;             ///< Left for deliver(), which undoes it only for the parts that are wanted.
    std::optional<BloscHeader> blosc;  ///< Likewise, where the bytes are the planes of its blocks.
  };

  /// The first filter writes to `last`, unless that is empty.
  void undo_all(const ChunkCoding& coding, unsigned skipped, Stages& stages, std::span<std::byte> last);
  static void deliver(const ChunkCoding& coding, const Stages& stages, const Part& part);

  struct Contexts;
  std::unique_ptr<Contexts> contexts_;
};

}  // namespace gridstream
