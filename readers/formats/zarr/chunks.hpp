#pragma once

#include <mutex>

#include "core/lru.hpp"
#include "readers/formats/counters.hpp"
#include "readers/formats/source.hpp"
#include "readers/formats/zarr/shard.hpp"

namespace gridstream::zarr {

/// Finds and reads the stored bytes of chunks. It keeps some shards open, and the indexes of more. Thread-safe.
class Chunks {
 public:
  struct Shard {
    std::shared_ptr<const Object> object;  ///< Null if it is absent.
    std::shared_ptr<const ShardIndex> index;
  };

  /// What one thread's fetches from one source share: the last shard, and which of its bytes are at hand.
  struct Cursor {
    std::span<std::byte> room;
    std::optional<Position> position;
    Shard shard;
    Range held;
  };

  explicit Chunks(Index index_bytes) : indexes_(index_bytes) {}

  /// The chunk's bytes in the cursor's room, or nothing if it is absent. The same read takes in up to `ahead` of the
  /// chunks that follow along the last axis, where they follow in the shard too.
  std::optional<std::span<const std::byte>> fetch(const Source& source, const Position& chunk, Index ahead,
                                                  Cursor& cursor, ReadCounters& counters);

 private:
  using Key = std::tuple<const SourceFile*, const Layout*, Position>;
  static constexpr Index kOpenShards = 96;

  Shard open(const Source& source, const Position& position);

  std::mutex mutex_;
  Lru<Key, Shard> shards_{kOpenShards};
  Lru<Key, std::pair<FileStamp, std::shared_ptr<const ShardIndex>>> indexes_;
};

/// Throws ErrorCode::bad_data for a chunk that does not decode.
[[noreturn]] void fail_damaged(const Source& source, const Position& chunk, std::string_view cause);

/// Fills cells with what an absent chunk holds.
void fill_absent(const Layout& layout, std::span<std::byte> cells);

}  // namespace gridstream::zarr
