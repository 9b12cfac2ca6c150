#pragma once

#include <memory>
#include <vector>

#include "readers/formats/chunk_reader.hpp"

namespace gridstream {

/// Fetches what some reads from one source will need, and holds neither a thread nor a decoder while it waits. That
/// takes up to three rounds of requests: to open objects, for the tables of blosc's blocks, and for the cells.
/// One thread at a time may use it.
class ChunkFetch {
 public:
  struct Need {
    Position chunk;
    std::vector<Range> cells;  ///< In bytes of the decoded chunk.
  };

  /// About the most memory that fetching for this need takes.
  static Index most_bytes(const Layout& layout, const Need& need);

  ChunkFetch(ChunkReader& reader, const Source& source, std::vector<Need> needs);

  /// Starts the next round that has requests. False, and `done` is not called, if none is left.
  bool start_round(const std::stop_token& stop, const WhenDone& done);

  /// For ChunkReader::read, after the last round. Whatever it lacks, it reads when it is asked.
  [[nodiscard]] ArrayReader& array() const { return *array_; }
  [[nodiscard]] const ReadCounters& counters() const { return counters_; }
  /// Since it was made.
  [[nodiscard]] Index nanoseconds() const { return clock_.nanoseconds(); }

 private:
  enum class Round { open, tables, cells, none };

  void want_bytes(const Need& need, Round round);

  std::vector<Need> needs_;
  Stopwatch clock_;
  ReadCounters counters_;
  std::unique_ptr<ArrayReader> array_;
  Round next_ = Round::open;
};

}  // namespace gridstream
