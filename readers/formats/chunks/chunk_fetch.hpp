#pragma once

#include <memory>
#include <vector>

#include "readers/formats/chunks/chunk_reader.hpp"

namespace gridstream {

/// What will be decoded of one chunk.
struct ChunkNeed {
  const Source* source = nullptr;
  Position chunk{};
  Range bytes;              ///< Of the decoded chunk.
  std::vector<Range> only;  ///< Some of those bytes, where not all are needed.

  [[nodiscard]] std::span<const Range> ranges() const {
    return only.empty() ? std::span<const Range>{&bytes, 1} : only;
  }

  /// About the most memory that fetching it takes.
  [[nodiscard]] Index most_bytes() const;
};

/// Fetches what some reads from one source will need, and holds neither a thread nor a decoder while it waits. That
/// takes up to three rounds of requests: to open objects, for the tables of blosc's blocks, and for the cells.
/// One thread at a time may use it.
class ChunkFetch {
 public:
  /// The needs are all of `source`, which must outlive this.
  ChunkFetch(ChunkReader& reader, const Source& source, std::vector<ChunkNeed> needs);

  /// Starts the next round that has requests. False, and `done` is not called, if none is left.
  bool start_round(FetchedBytes::Allocate allocate, SetAside set_aside, const std::stop_token& stop,
                   const WhenDone& done);

  /// For ChunkReader::read, after the last round. Whatever it lacks, it reads when it is asked.
  [[nodiscard]] ArrayReader& array() const { return *array_; }

 private:
  enum class Round { open, tables, cells, none };

  void want_bytes(const ChunkNeed& need, Round round);

  std::vector<ChunkNeed> needs_;
  Stopwatch clock_;
  ReadCounters counters_;
  std::unique_ptr<ArrayReader> array_;
  Round next_ = Round::open;
};

}  // namespace gridstream
