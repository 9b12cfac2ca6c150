#pragma once

#include <vector>

#include "core/memory.hpp"
#include "storage/storage.hpp"

namespace gridstream {

/// Stored bytes that were fetched ahead of the reads that need them.
class FetchedBytes {
 public:
  /// Notes bytes for the next start(). `object` must outlive this.
  void want(const Object& object, Range bytes);

  /// Fetches what is wanted, with one read for ranges that lie close. False, and `done` is not called, if nothing is.
  bool start(const std::stop_token& stop, const WhenDone& done);

  /// False unless it has them all.
  [[nodiscard]] bool copy(const Object& object, Index offset, std::span<std::byte> out) const;

 private:
  struct Run {
    const Object* object;
    Range bytes;
    Buffer memory;
  };

  std::vector<Run> wanted_;
  std::vector<Run> runs_;
};

}  // namespace gridstream
