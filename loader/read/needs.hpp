#pragma once

#include <array>
#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "loader/read/fetch.hpp"

namespace gridstream {

/// The chunks that one item of work will decode, each once, in the order of their first use, and the fetches for them.
/// One thread at a time uses it.
///
/// An item that needs more than its part of the room, such as a shard of a cache, has only a window of its needs in
/// flight. The window moves on as the item decodes. Items that want the same piece share one fetch.
class Needs {
 public:
  /// An array, the number of a chunk, and the end of the bytes that are needed.
  using Key = std::tuple<const SourceFile*, const Layout*, Index, Index>;
  static Key key_of(const ChunkNeed& need);

  /// What all items of a dataset have in common.
  struct Common {
    struct Stripe {
      Mutex mutex;  ///< Only the locks of the pool and the pieces are taken under it.
      std::map<Key, std::weak_ptr<Fetch>> fetches GUARDED_BY(mutex);
    };

    Stripe& stripe_of(const Key& key);

    ChunkReader& reader;
    Pool& pool;
    Index threads;
    FetchGauge gauge;
    std::array<Stripe, 61> shared;  ///< A prime number of them, since addresses and sizes are multiples of 2.
  };

  Needs(Common& common, std::stop_token stop);

  /// Whether a source is worth fetching ahead from.
  [[nodiscard]] bool covers(const Source& source) const {
    return is_disk_slow_ || source.file->mount || source.file->is_remote();
  }

  /// `is_at_hand` is for cells that are kept for other items too: whether they have been decoded by now. It must not
  /// wait. A need that is likely to be larger than all the room is left out.
  void add(ChunkNeed need, std::function<bool()> is_at_hand = {});

  /// The room that would fill the window.
  [[nodiscard]] Index wanted_bytes() const;

  /// Starts to fetch as much of the first window as `room` holds. `arrived` may be called before this returns.
  void fetch(Pool::FetchRoom& room, WhenDone arrived);

  /// Runs the item's body, whose reads then find the fetches through the two functions below.
  void serve(FunctionRef<void()> body);

  /// Whether the item that this thread runs has announced a byte of a decoded chunk.
  static bool is_announced(const Source& source, const Position& chunk, Index offset);

  /// Decodes from what that item has fetched. False if it has nothing for the parts. See ChunkReader::read.
  static bool decode_fetched(const Source& source, const Position& chunk, std::span<const Part> parts, Scratch* scratch,
                             ReadCounters& counters);

 private:
  struct Entry {
    ChunkNeed need;
    Index most_bytes = 0;  ///< Of the need.
    Index size_bytes = 0;  ///< Of the room for stored bytes.
    std::function<bool()> is_at_hand;
    std::shared_ptr<Fetch> fetch;
    bool is_own = false;  ///< This item started the fetch.
  };

  [[nodiscard]] Index least_bytes_for(const ChunkNeed& need) const;
  [[nodiscard]] std::optional<Index> find(const Source& source, const Position& chunk, Index offset) const;
  void widen_window(Pool::FetchRoom& room);
  void move_window_to(Index number);

  Common& common_;
  const std::stop_token stop_;
  const bool is_disk_slow_;
  const Index room_bytes_;    ///< For all items together.
  const Index window_bytes_;  ///< The most that the window holds, unless one need is larger.
  std::vector<Entry> entries_;
  std::map<Key, Index> numbers_;
  Index size_bytes_ = 0;  ///< Of all entries.
  Range window_;
  Index held_bytes_ = 0;  ///< Of the entries in the window that have a fetch.
};

}  // namespace gridstream
