#pragma once

#include <vector>

#include "core/function_ref.hpp"
#include "readers/formats/chunks/counters.hpp"
#include "storage/storage.hpp"

namespace gridstream {

/// Stored bytes that were fetched ahead of the reads that need them, with one read for ranges that lie close.
class FetchedBytes {
 public:
  /// Gives so many bytes of memory, which outlives this.
  using Allocate = FunctionRef<std::byte*(Index size_bytes)>;

  explicit FetchedBytes(ReadPace& pace) : pace_(pace) {}

  /// Notes bytes for the next start() or read_into(). `object` must outlive this.
  void want(const Object& object, Range bytes);

  /// Starts to fetch what is wanted. False, and `done` is not called, if nothing is.
  bool start(bool is_remote, Allocate allocate, const std::stop_token& stop, const WhenDone& done);

  /// Reads what is wanted now, in place of all that it had. It must fit `room`. Returns the nanoseconds that took.
  Index read_into(std::span<std::byte> room);

  /// Null unless it has them all.
  [[nodiscard]] const std::byte* find(const Object& object, Range bytes) const;

 private:
  struct Run {
    const Object* object;
    Range bytes;
    std::byte* data = nullptr;
  };

  /// Turns what is wanted into further runs.
  void join(Index widest_gap_bytes);

  ReadPace& pace_;
  std::vector<Run> wanted_;
  std::vector<Run> runs_;
};

}  // namespace gridstream
