#include "readers/formats/zarr/chunks.hpp"

#include <cstring>

#include "core/fail.hpp"
#include "readers/formats/zarr/cache_marks.hpp"

namespace gridstream::zarr {
namespace {

Position shard_of(const Layout& layout, Position chunk) {
  for (std::size_t axis = 0; axis < layout.zarr.shard.size(); ++axis) chunk[axis] /= layout.zarr.shard[axis];
  return chunk;
}

[[noreturn]] void fail_in_shard(const Source& source, const Position& shard, std::string_view what) {
  require_same_store(*source.file);  // The better explanation, if it holds.
  fail(ErrorCode::bad_data, "{}: variable '{}': {}; {}", source.file->store->shown(key_at(*source.layout, shard)),
       source.layout->array, what,
       source.file->cache_id ? "copy the cache again, or convert with --overwrite" : "copy or write the store again");
}

}  // namespace

Chunks::Shard Chunks::open(const Source& source, const Position& position) {
  const Layout& layout = *source.layout;
  const Key key{source.file.get(), &layout, position};
  std::pair<FileStamp, std::shared_ptr<const ShardIndex>> known;
  if (!layout.zarr.shard.empty()) {
    const std::scoped_lock lock{mutex_};
    if (const Shard* shard = shards_.find(key)) return *shard;
    if (const auto* index = indexes_.find(key)) known = *index;
  }
  const StorageWait waiting;
  Shard shard{source.file->store->open(key_at(layout, position))};
  require_same_store(*source.file);  // Afterwards, so that it vouches for what was opened, or found absent.
  if (!shard.object && source.file->cache_id) fail_in_shard(source, position, "this shard of the cache is missing");
  if (!shard.object || layout.zarr.shard.empty()) return shard;
  try {
    shard.index = known.second && known.first == shard.object->stamp()
                      ? known.second
                      : std::make_shared<const ShardIndex>(read_index(*shard.object, layout));
  } catch (const Error& cause) {
    if (cause.code() != ErrorCode::bad_data) throw;
    fail_in_shard(source, position, fmt::format("this shard is damaged: {}", cause.what()));
  }
  constexpr Index kEntryBytes = 384;
  const Index cost = index_bytes(layout) + kEntryBytes;
  const std::scoped_lock lock{mutex_};
  indexes_.insert(key, {shard.object->stamp(), shard.index}, cost);
  // An open shard keeps its index alive, so large ones take several places.
  shards_.insert(key, shard, ceil_div(cost, 96 * kKiB));
  return shard;
}

std::optional<std::span<const std::byte>> Chunks::fetch(const Source& source, const Position& chunk, Index ahead,
                                                        Cursor& cursor, ReadCounters& counters) {
  const Layout& layout = *source.layout;
  if (const Position position = shard_of(layout, chunk); cursor.position != position) {
    const Stopwatch opening;
    cursor = {cursor.room, position, open(source, position)};
    counters.read_ns += opening.nanoseconds();
  }
  const auto& [object, index] = cursor.shard;
  if (!object) return std::nullopt;

  Index number = 0;
  for (std::size_t axis = 0; axis < layout.zarr.shard.size(); ++axis)
    number = number * layout.zarr.shard[axis] + chunk[axis] % layout.zarr.shard[axis];
  const IndexEntry entry = index ? (*index)[number] : IndexEntry{0, object->stamp().size_bytes};
  if (entry.is_empty() && source.file->cache_id) fail_damaged(source, chunk, "it is missing from its shard");
  if (entry.is_empty()) return std::nullopt;
  if (entry.size_bytes > std::ssize(cursor.room))
    fail_damaged(source, chunk, fmt::format("it claims to take {} bytes", entry.size_bytes));

  Range wanted{entry.offset, entry.offset + entry.size_bytes};
  if (wanted.begin < cursor.held.begin || wanted.end > cursor.held.end) {
    for (; index && ahead > 0 && ++number % layout.zarr.shard.back() != 0; --ahead) {
      const IndexEntry next = (*index)[number];
      if (next.offset != wanted.end || wanted.size() + next.size_bytes > std::ssize(cursor.room)) break;
      wanted.end += next.size_bytes;
    }
    const TimedRead timed{counters, wanted.size()};
    object->read(wanted.begin, cursor.room.first(wanted.size()));
    cursor.held = wanted;
  }
  return cursor.room.subspan(entry.offset - cursor.held.begin, entry.size_bytes);
}

void fail_damaged(const Source& source, const Position& chunk, std::string_view cause) {
  fail_in_shard(source, shard_of(*source.layout, chunk),
                fmt::format("chunk {} is damaged: {}", source.layout->chunk_number(chunk), cause));
}

void fill_absent(const Layout& layout, std::span<std::byte> cells) {
  visit_stored(layout.stored_type, [&]<class T>(T fill) {
    std::memcpy(&fill, &layout.zarr.fill, sizeof fill);
    std::fill_n(reinterpret_cast<T*>(cells.data()), cells.size() / sizeof fill, fill);
  });
}

}  // namespace gridstream::zarr
