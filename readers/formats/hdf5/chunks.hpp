#pragma once

#include <memory>
#include <optional>
#include <span>

#include "readers/formats/source.hpp"

namespace gridstream {

struct StoredChunk {
  Index address = 0;
  Index size_bytes = 0;  ///< 0 for a chunk that was never written.
  unsigned skipped = 0;  ///< Bit i: filter i was not applied.
};

/// Fetches chunks from HDF5 files, keeping few of them open. Thread-safe.
class Hdf5Chunks {
 public:
  /// Keeps up to `index_bytes` of chunk addresses.
  explicit Hdf5Chunks(Index index_bytes);
  ~Hdf5Chunks();

  /// For an addressable layout. Takes the library's lock only to learn a variable's addresses.
  StoredChunk locate(const Source& source, const Position& chunk);

  /// Reads a chunk's stored bytes under the library's lock, if they fit in `out`.
  StoredChunk read_stored(const Source& source, const Position& chunk, std::span<std::byte> out);

  /// Has the library decode a chunk, under its lock. False for a chunk that was never written.
  bool read_decoded(const Source& source, const Position& chunk, std::span<std::byte> out);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// "file.nc: variable 't'".
std::string subject_of(const Source& source);

}  // namespace gridstream
