#include "readers/formats/zarr/changes/chunk_watch.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <filesystem>
#include <set>

#include "readers/formats/zarr/chunks/shard.hpp"
#include "storage/background.hpp"
#include "storage/kinds.hpp"
#include "storage/side_by_side.hpp"

namespace gridstream::zarr {
namespace {

constexpr Index kKeysInPage = 1000;
constexpr Index kWidestBand = 1024;
/// From row 2^n to row 2^(n+1) there are so many bands, until they are at their widest.
constexpr Index kListedBands = 64;
constexpr Index kSampledBands = 4;

Range band_of(Index row, Index bands_in_doubling) {
  const auto doubling = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(row)));
  const Index width = std::clamp<Index>(doubling / bands_in_doubling, 1, kWidestBand);
  return {row / width * width, row / width * width + width};
}

/// When a name last came or went in the deepest folder that exists on the way to an absent file.
Index last_deletion_ns(Location file) {
  while (true) {
    file = file.parent();
    const Status status = file.status();
    // A chmod moves only the one time, and a program may have set the other.
    if (status.kind != Status::Kind::absent) return std::min(status.stamp.modified_ns, status.stamp.changed_ns);
  }
}

/// Empty if the folder cannot be listed. One that is absent has no names.
std::optional<std::vector<Index>> digests_of_names(const Location& folder) {
  std::vector<Index> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry{folder.path, error}, end; !error && entry != end;
       entry.increment(error))
    names.push_back(Digest{}.add(entry->path().filename().native()).value());
  if (error && error != std::errc::no_such_file_or_directory) return std::nullopt;
  std::sort(names.begin(), names.end());
  return names;
}

/// Each key of the array begins with just one of them. A long listing is cut up, since its pages come one by one.
std::vector<std::string> prefixes_to_list(const ObjectGrid& grid) {
  const Scheme& scheme = scheme_of(grid.layout());
  const int stored_rank = grid.layout().rank() - (scheme.has_added_axis ? 1 : 0);
  if (grid.count() <= 50 * kKeysInPage || stored_rank < 2) return {scheme.prefix};
  std::vector<std::string> prefixes;
  for (Index first = 0; first < std::min<Index>(ceil_div(grid.layout().shape[0], grid.length(0)), 100); ++first)
    prefixes.push_back(scheme.prefix + std::to_string(first) + std::string(first < 10 ? 1 : 0, scheme.separator));
  return prefixes;
}

}  // namespace

Location ChunkWatch::location_of(const ObjectGrid& grid, const Position& object) const {
  return store_.child(key_at(grid.layout(), object));
}

/// A time far ahead comes from a wrong clock, and says nothing.
bool ChunkWatch::is_since_opening(Index time_ns) const {
  constexpr Index kMinuteNs = 60'000'000'000;
  return time_ns > opened_ns_ && time_ns < file_clock_ns() + kMinuteNs;
}

/// An object that has changed since the store was opened may still be in memory as it was before. So it gets a stamp
/// that no other dataset will find, and nothing that is made from it now is used again.
FileStamp ChunkWatch::settled(const ObjectGrid& grid, const Position& object, FileStamp stamp) {
  const bool has_changed = is_remote_ ? !sightings_.note(grid, object, stamp) : is_since_opening(stamp.changed_ns);
  if (has_changed) stamp.modified_ns = Digest{}.add(stamp.modified_ns).add(opened_ns_).value();
  return stamp;
}

void ChunkWatch::note(const Layout& layout, const Position& object, const FileStamp& stamp) {
  if (is_remote_) sightings_.note(ObjectGrid{layout}, object, stamp);
}

std::shared_ptr<const ChunkWatch::Names> ChunkWatch::names_at_opening(const Layout& layout) {
  const std::string& prefix = scheme_of(layout).prefix;
  if (const MutexLock lock{mutex_}; names_.contains(prefix)) return names_[prefix];
  const Location first = store_.child(prefix + "0");
  auto listed = digests_of_names(first.parent());
  std::shared_ptr<const Names> names;
  if (listed && !is_since_opening(last_deletion_ns(first))) names = std::make_shared<const Names>(std::move(*listed));
  const MutexLock lock{mutex_};
  return names_.emplace(prefix, std::move(names)).first->second;
}

void ChunkWatch::expect_reads(const Layout& layout) {
  if (is_remote_) return;
  constexpr Index kQuicklyListed = 16'384;
  const ObjectGrid grid{layout};
  const bool is_nested = scheme_of(layout).separator == '/' && grid.layout().rank() > 0;
  if ((is_nested ? ceil_div(grid.layout().shape[0], grid.length(0)) : grid.count()) <= kQuicklyListed)
    names_at_opening(grid.layout());
}

bool ChunkWatch::was_never_written(const ObjectGrid& grid, const Position& object) {
  const std::shared_ptr<const Names> names = names_at_opening(grid.layout());
  if (!names) return false;
  const std::string key = key_at(grid.layout(), object);
  const std::size_t slash = scheme_of(grid.layout()).prefix.rfind('/');
  const std::size_t begin = slash == std::string::npos ? 0 : slash + 1;
  const std::string name = key.substr(begin, key.find('/', begin) - begin);
  return !std::binary_search(names->begin(), names->end(), Digest{}.add(name).value());
}

bool ChunkWatch::may_have_vanished(const Layout& layout, const Position& object, const Location& document) {
  const ObjectGrid grid{layout};
  if (!is_remote_) {
    if (!document.exists()) return true;
    return !was_never_written(grid, object) && is_since_opening(last_deletion_ns(location_of(grid, object)));
  }
  if (sightings_.has_seen(grid, object)) return true;
  const std::optional<Position> witness = sightings_.last_seen(grid);
  return witness ? !location_of(grid, *witness).open_if_present({.size_bytes = 1}) : !document.exists();
}

void ChunkWatch::add_stamp(const Layout& layout, const Position& object, const FileStamp& stamp, StampTaker& taker) {
  taker.add(settled(ObjectGrid{layout}, object, stamp));
}

void ChunkWatch::add_stamps(const ObjectRows& objects, Index steps_in_all,
                            FunctionRef<bool(const Location&)> is_vouched_for, StampTaker& taker) {
  if (!is_remote_) return add_from_disk(objects, is_vouched_for, taker);
  constexpr Index kFewPages = 16;
  const bool listing_pays = objects.grid().count() / kKeysInPage <= std::max(steps_in_all, kFewPages);
  if (!listing_pays || !add_from_listing(objects, taker)) add_from_sample(objects, taker);
}

void ChunkWatch::add_from_disk(const ObjectRows& objects, FunctionRef<bool(const Location&)> is_vouched_for,
                               StampTaker& taker) {
  constexpr Index kAtOnce = 8192;
  constexpr Index kLeastForThread = 128;
  constexpr Index kMostLanes = 16;
  const Index count = saturating_mul(std::ssize(objects.rows()), objects.row_length());
  const auto object = [&](Index i) {
    return objects.object(objects.rows()[i / objects.row_length()], i % objects.row_length());
  };
  // An object counts as being as old as its array. Writers rename a new one into place, and that is an edit, not a
  // copy.
  const Index array_born_ns = store_.child(scheme_of(objects.grid().layout()).folder).status().stamp.born_ns;
  for (Index first = 0; first < count; first += kAtOnce) {
    std::vector<std::optional<Status>> found(std::min(kAtOnce, count - first));
    side_by_side(std::ssize(found), std::min(std::ssize(found) / kLeastForThread, kMostLanes), [&](Index i) {
      const Location location = location_of(objects.grid(), object(first + i));
      if (is_vouched_for(location)) return;
      found[i] = location.status();
      if (found[i]->kind != Status::Kind::object) found[i]->stamp.changed_ns = last_deletion_ns(location);
    });
    for (Index i = 0; i < std::ssize(found); ++i) {
      if (!found[i]) continue;
      if (found[i]->kind == Status::Kind::object) {
        found[i]->stamp.born_ns = std::min(found[i]->stamp.born_ns, array_born_ns);
        taker.add(settled(objects.grid(), object(first + i), found[i]->stamp));
      } else {
        names_at_opening(objects.grid().layout());
        taker.add_absent(found[i]->stamp.changed_ns);
      }
    }
  }
}

std::shared_ptr<const ChunkWatch::Bands> ChunkWatch::list_bands(const ObjectRows& objects) {
  // Sums of digests, which no order of the keys changes.
  const auto add = [](FileStamp& band, const FileStamp& more) {
    band.modified_ns =
        static_cast<Index>(static_cast<std::uint64_t>(band.modified_ns) + static_cast<std::uint64_t>(more.modified_ns));
    band.changed_ns = std::max(band.changed_ns, more.changed_ns);
  };
  const std::vector<std::string> prefixes = prefixes_to_list(objects.grid());
  std::vector<Bands> parts(prefixes.size());
  constexpr Index kMostListings = 16;  // A page takes over a MiB while it is parsed.
  std::atomic<bool> is_refused = false;
  side_by_side(std::ssize(prefixes), kMostListings, [&](Index part) {
    const auto take = [&](std::string_view key, const FileStamp& listed) {
      const std::optional<Position> object = objects.grid().parse_key(key);
      if (!object || (*object)[objects.axis()] >= objects.end_row()) return;
      FileStamp stamp = settled(objects.grid(), *object, listed);
      stamp.modified_ns = Digest{}.add(key).add(stamp.size_bytes).add(stamp.modified_ns).value();
      add(parts[part][band_of((*object)[objects.axis()], kListedBands).begin], stamp);
    };
    if (!is_refused && !storage_for(store_).list_stamps(store_, prefixes[part], take)) is_refused = true;
  });
  if (is_refused) return nullptr;
  auto bands = std::make_shared<Bands>();
  for (const Bands& part : parts) {
    for (const auto& [row, stamp] : part) add((*bands)[row], stamp);
  }
  return bands;
}

bool ChunkWatch::add_from_listing(const ObjectRows& objects, StampTaker& taker) {
  const std::tuple key{scheme_of(objects.grid().layout()).prefix, objects.axis(), objects.end_row()};
  std::optional<std::shared_ptr<const Bands>> bands;
  if (const MutexLock lock{mutex_}; listings_.contains(key)) bands = listings_[key];
  if (!bands) {
    bands = list_bands(objects);
    const MutexLock lock{mutex_};
    bands = listings_.emplace(key, *bands).first->second;
  }
  if (!*bands) return false;
  Range band;
  for (const Index row : objects.rows()) {
    if (band.contains(row)) continue;
    band = band_of(row, kListedBands);
    const auto found = (*bands)->find(band.begin);
    taker.add(found != (*bands)->end() ? found->second : FileStamp{});
  }
  return true;
}

/// A row is judged by the sampled rows on both sides of it. So if a rewritten stretch holds one of those, all of its
/// rows are read again.
void ChunkWatch::add_from_sample(const ObjectRows& objects, StampTaker& taker) {
  std::set<Index> rows;
  for (const Index row : objects.rows()) {
    const Range band = band_of(row / 2, kSampledBands);  // Of pairs of rows, so that not even the first are all asked.
    rows.insert({2 * band.begin, std::min(2 * band.end, objects.end_row() - 1)});
  }
  // Rows take different objects, so that every level and region comes up.
  const auto object_of = [&](Index row) {
    return objects.object(row, floor_mod(Digest{}.add(row).value(), objects.row_length()));
  };
  const auto key_of = [&](Index row) { return key_at(objects.grid().layout(), object_of(row)); };
  std::vector<Index> unknown;
  std::vector<Location> locations;
  for (const Index row : rows) {
    if (const MutexLock lock{mutex_}; sampled_.contains(key_of(row))) continue;
    unknown.push_back(row);
    locations.push_back(store_.child(key_of(row)));
  }
  const auto opened =
      locations.empty() ? std::vector<std::unique_ptr<Object>>{} : open_all(locations, {.size_bytes = 1});
  for (std::size_t i = 0; i < opened.size(); ++i) {
    const FileStamp stamp =
        opened[i] ? settled(objects.grid(), object_of(unknown[i]), opened[i]->stamp()) : FileStamp{};
    const MutexLock lock{mutex_};
    sampled_.emplace(key_of(unknown[i]), stamp);
  }
  const MutexLock lock{mutex_};
  for (const Index row : rows) taker.add(sampled_.at(key_of(row)));
}

}  // namespace gridstream::zarr
