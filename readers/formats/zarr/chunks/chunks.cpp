#include "readers/formats/zarr/chunks/chunks.hpp"

#include <map>

#include "core/advice.hpp"
#include "core/containers/shared_cache.hpp"
#include "core/fail.hpp"
#include "readers/codecs/blosc_blocks.hpp"
#include "readers/formats/chunks/array_reader.hpp"
#include "readers/formats/zarr/chunks/list_as_map.hpp"
#include "readers/formats/zarr/chunks/shard.hpp"
#include "readers/formats/zarr/store.hpp"
#include "storage/background.hpp"

namespace gridstream::zarr {
namespace {

/// A shard; or a chunk, where there are no shards.
struct OpenShard {
  std::shared_ptr<const Object> object;  ///< Null if it is absent.
  std::shared_ptr<const ShardIndex> index;
};

/// One that stays open with its reader: start_opening() was asked for it, or several chunks may be read from it.
struct EarlyShard {
  std::shared_ptr<const Object> object;  ///< As it was opened.
  std::optional<OpenShard> shard;        ///< Once that has been checked.
};

/// Keeps some shards open, and the indexes of more. Thread-safe.
class ShardCache {
 public:
  using Key = std::tuple<const SourceFile*, const Layout*, Position>;

  explicit ShardCache(Index index_bytes) : indexes_(index_bytes) {}

  std::optional<OpenShard> find(const Key& key) { return shards_.find(key); }

  /// Of the shard whose index it has.
  std::optional<FileStamp> find_stamp(const Key& key) {
    const auto known = indexes_.find(key);
    return known ? std::optional{known->stamp} : std::nullopt;
  }

  /// Null unless it was read from a shard with this stamp.
  std::shared_ptr<const ShardIndex> find_index(const Key& key, const FileStamp& stamp) {
    const auto known = indexes_.find(key);
    return known && known->stamp == stamp ? known->index : nullptr;
  }

  void keep(const Key& key, const OpenShard& shard) {
    constexpr Index kEntryBytes = 384;
    constexpr Index kIndexBytesPerPlace =
        96 * kKiB;  // An open shard keeps its index alive, so a large one takes several.
    const Index cost = kEntryBytes + std::ssize(std::as_bytes(std::span{*shard.index}));
    indexes_.insert(key, {shard.object->stamp(), shard.index}, cost);
    shards_.insert(key, shard, ceil_div(cost, kIndexBytesPerPlace));
  }

 private:
  static constexpr Index kOpenShards = 96;

  struct StampedIndex {
    FileStamp stamp;
    std::shared_ptr<const ShardIndex> index;
  };

  SharedCache<Key, OpenShard> shards_{kOpenShards};
  SharedCache<Key, StampedIndex> indexes_;  ///< Each with the stamp of the shard that it was read from.
};

class ZarrReader final : public ArrayReader {
 public:
  explicit ZarrReader(const ReadContext& context)
      : ArrayReader(context),
        scheme_(scheme_of(layout())),
        store_(store_of(*source().file)),
        cache_(scheme_.shard.empty() ? nullptr : &context.caches.of<ShardCache>()) {}

  bool start_opening(std::span<const Position> chunks, SetAside set_aside, const std::stop_token& stop,
                     const WhenDone& done) override {
    std::vector<std::pair<Location, EarlyShard*>> unopened;
    for (const Position& chunk : chunks) {
      const auto [place, is_new] = early_.try_emplace(scheme_.object_of(chunk));
      if (!is_new) continue;
      place->second.shard = known_shard(chunk);
      if (!place->second.shard) unopened.emplace_back(location_of(chunk), &place->second);
    }
    if (unopened.empty()) return false;
    const FirstRead first = first_read(kHuge);
    set_aside(std::ssize(unopened) * unopened[0].first.most_bytes_held(first));
    const auto start = [&](Index number, const WhenDone& opened) {
      EarlyShard* early = unopened[number].second;
      unopened[number].first.start_open(first, stop,
                                        [early, opened](std::unique_ptr<Object> object, std::exception_ptr error) {
                                          early->object = std::move(object);
                                          opened(std::move(error));
                                        });
    };
    start_each(std::ssize(unopened), start, done);
    return true;
  }

  std::optional<StoredChunk> locate(const Position& chunk) override {
    const OpenShard& shard = shard_with(chunk);
    if (!shard.object) return std::nullopt;
    if (!shard.index) return StoredChunk{.object = shard.object.get(), .bytes = {0, shard.object->size_bytes()}};

    Index number = 0;
    for (Index i = 0; i < std::ssize(scheme_.shard); ++i) {
      const Index axis = scheme_.index_axes.empty() ? i : scheme_.index_axes[i];
      number = number * scheme_.shard[axis] + chunk[axis] % scheme_.shard[axis];
    }
    const IndexEntry& entry = (*shard.index)[number];
    if (entry.is_empty() && store_.is_cache()) fail_damaged(chunk, "it is missing from its shard");
    if (entry.is_empty()) return std::nullopt;
    return StoredChunk{.object = shard.object.get(), .bytes = {entry.offset, entry.offset + entry.size_bytes}};
  }

  [[nodiscard]] std::optional<Word> absent_cell() const override { return scheme_.fill; }

  Index edition(const Position& chunk) override {
    const OpenShard shard = cache_ != nullptr ? shard_with(chunk) : open_shard(chunk, {.size_bytes = 1});
    StampTaker taker;
    taker.add_contents(digest_of_coding(layout()));
    if (shard.object) store_.watch().add_stamp(layout(), scheme_.object_of(chunk), shard.object->stamp(), taker);
    return taker.stamp().strict_digest();
  }

  /// Opening each object has done so already. But a shard stays open, and a writer may rewrite it in place, where its
  /// old index would give other chunks' cells. Our caches never are.
  void vouch_for_reads() const override {
    if (!shard_.index || store_.is_cache()) return;
    const std::pair state{shard_.object.get(), reads()};
    if (state == vouched_) return;
    const std::optional<FileStamp> now = shard_.object->current_stamp();
    if (now && *now != shard_.object->stamp())
      require_same_stamp(source().file->child(key_at(layout(), *position_)), shard_.object->stamp(), now);
    vouched_ = state;
  }

 private:
  [[nodiscard]] Location location_of(const Position& chunk) const {
    return source().file->child(key_at(layout(), scheme_.object_of(chunk)));
  }

  [[nodiscard]] std::string explain(const Position& chunk, std::string_view fault) const override {
    store_.require_unchanged();
    return fmt::format("{}: variable '{}': {}; {}", location_of(chunk).shown, layout().array, fault,
                       store_.is_cache() ? "copy the cache again, or convert with mode = \"overwrite\""
                                         : advice_on_damage(source().file->shown));
  }

  [[nodiscard]] ShardCache::Key key_of_shard(const Position& chunk) const {
    return {source().file.get(), &layout(), scheme_.object_of(chunk)};
  }

  /// Whatever tells where the cells lie; or the cells themselves, up to `most_cells_bytes`.
  [[nodiscard]] FirstRead first_read(Index most_cells_bytes) const {
    if (cache_ != nullptr)
      return {index_bytes(layout()), scheme_.index_first ? FirstRead::From::start : FirstRead::From::end};
    if (block_bytes(layout()) > 0) return {blosc_head_bytes(layout())};
    return {.size_bytes = std::min(Decoder::buffer_bytes(layout()), most_cells_bytes), .is_all = true};
  }

  const OpenShard& shard_with(const Position& chunk) {
    if (const Position position = scheme_.object_of(chunk); position_ != position) {
      const Stopwatch opening;
      if (const auto found = early_.find(position); found != early_.end()) {
        EarlyShard& early = found->second;
        if (!early.shard) early.shard = adopt_shard(chunk, early.object);
        shard_ = *early.shard;
      } else {
        constexpr Index kMostBytesOutsideBudget = 256 * kKiB;
        shard_ = open_shard(chunk, first_read(kMostBytesOutsideBudget));
        if (shard_.index) early_[position].shard = shard_;
      }
      position_ = position;
      counters().read_ns += opening.nanoseconds();
    }
    return shard_;
  }

  /// Empty if it would take a wait for storage.
  std::optional<OpenShard> known_shard(const Position& chunk) {
    if (cache_ == nullptr) return std::nullopt;
    const ShardCache::Key key = key_of_shard(chunk);
    if (auto known = cache_->find(key)) return known;
    const auto stamp = source().file->is_remote() ? cache_->find_stamp(key) : std::nullopt;
    auto index = stamp ? cache_->find_index(key, *stamp) : nullptr;
    if (!index) return std::nullopt;
    return OpenShard{location_of(chunk).reopen(*stamp), std::move(index)};
  }

  OpenShard open_shard(const Position& chunk, const FirstRead& first) {
    if (auto known = known_shard(chunk)) return std::move(*known);
    return adopt_shard(chunk, location_of(chunk).open_if_present(first));
  }

  /// Checks what was opened, and finds its index.
  OpenShard adopt_shard(const Position& chunk, std::shared_ptr<const Object> object) {
    const ShardCache::Key key = key_of_shard(chunk);
    OpenShard shard{std::move(object)};
    store_.require_unchanged();  // Afterwards, so that it vouches for what was opened, or found absent.
    if (!shard.object) require_truly_absent(chunk);
    if (shard.object) store_.watch().note(layout(), scheme_.object_of(chunk), shard.object->stamp());
    if (!shard.object || cache_ == nullptr) return shard;
    shard.index = cache_->find_index(key, shard.object->stamp());
    try {
      if (!shard.index) shard.index = std::make_shared<const ShardIndex>(read_index(*shard.object, layout()));
    } catch (const DamagedBytes& damage) {
      throw Error{ErrorCode::bad_data, explain(chunk, fmt::format("this shard is damaged: {}", damage.what()))};
    }
    // Without the bytes that came with its opening, which the index now stands for.
    if (source().file->is_remote()) shard.object = location_of(chunk).reopen(shard.object->stamp());
    cache_->keep(key, shard);
    return shard;
  }

  /// An absent chunk reads as fill, which is right only if its writer left it out.
  void require_truly_absent(const Position& chunk) const {
    if (store_.is_cache()) throw Error{ErrorCode::bad_data, explain(chunk, "this shard of the cache is missing")};
    const Location document = source().file->child(scheme_.folder + (store_.is_version_3() ? "zarr.json" : ".zarray"));
    if (!store_.watch().may_have_vanished(layout(), scheme_.object_of(chunk), document)) return;
    if (!document.exists()) fail_as_changed(subject_of(source()), Change::deleted);
    fail(ErrorCode::bad_data,
         "{}: is absent, and chunks of '{}' have come or gone since the store was opened; put back any that were "
         "deleted, then open the dataset again",
         location_of(chunk).shown, layout().array);
  }

  const Scheme& scheme_;
  const OpenStore& store_;
  ShardCache* cache_;                 ///< Null without shards.
  std::optional<Position> position_;  ///< Of `shard_`.
  OpenShard shard_;
  std::map<Position, EarlyShard> early_;
  mutable std::pair<const Object*, Index> vouched_;  ///< The last shard that was vouched for, and after which read.
};

}  // namespace

SavedScheme Scheme::save() const {
  SavedScheme saved{.format = std::string{kFormatName},
                    .numbers = {separator, index_first ? 1 : 0, index_checksum ? 1 : 0, static_cast<Index>(fill),
                                has_added_axis ? 1 : 0, list_chunk},
                    .texts = {folder, prefix}};
  saved.numbers.push_back(std::ssize(shard));
  saved.numbers.insert(saved.numbers.end(), shard.begin(), shard.end());
  saved.numbers.insert(saved.numbers.end(), index_axes.begin(), index_axes.end());
  return saved;
}

std::shared_ptr<const Scheme> Scheme::load(const SavedScheme& saved) {
  auto scheme = std::make_shared<Scheme>();
  scheme->folder = saved.texts.at(0);
  scheme->prefix = saved.texts.at(1);
  auto number = saved.numbers.begin();
  scheme->separator = static_cast<char>(*number++);
  scheme->index_first = *number++ != 0;
  scheme->index_checksum = *number++ != 0;
  scheme->fill = static_cast<Word>(*number++);
  scheme->has_added_axis = *number++ != 0;
  scheme->list_chunk = *number++;
  const Index shard_rank = *number++;
  scheme->shard.assign(number, number + shard_rank);
  scheme->index_axes.assign(number + shard_rank, saved.numbers.end());
  return scheme;
}

Position Scheme::object_of(Position chunk) const {
  for (std::size_t axis = 0; axis < shard.size(); ++axis) chunk[axis] /= shard[axis];
  return chunk;
}

std::unique_ptr<ArrayReader> Scheme::open(const ReadContext& context) const {
  if (list_chunk > 0) return open_list_as_map(context);
  return std::make_unique<ZarrReader>(context);
}

void fill_absent(const Layout& layout, std::span<std::byte> cells) {
  fill_cells(cells, layout.stored_type, scheme_of(layout).fill);
}

}  // namespace gridstream::zarr
