#include "loader/read/needs.hpp"

#include <algorithm>

#include "storage/background.hpp"

namespace gridstream {
namespace {

/// Of the item that this thread runs.
thread_local Needs* served_needs = nullptr;

/// However many threads share the room, a window holds this much if that is under a quarter of the room.
constexpr Index kUsualWindowBytes = 16 * kMiB;

}  // namespace

Needs::Key Needs::key_of(const ChunkNeed& need) {
  const Layout& layout = *need.source->layout;
  return {need.source->file.get(), &layout, layout.chunk_number(need.chunk), need.bytes.end};
}

Needs::Common::Stripe& Needs::Common::stripe_of(const Key& key) {
  const auto [file, layout, chunk, end] = key;
  const auto array = reinterpret_cast<std::uintptr_t>(file) + reinterpret_cast<std::uintptr_t>(layout);
  return shared[(array + chunk + end) % shared.size()];
}

Needs::Needs(Common& common, std::stop_token stop)
    : common_(common),
      stop_(std::move(stop)),
      is_disk_slow_(common.reader.pace().is_slow()),
      room_bytes_(common.pool.room_for_fetches()),
      window_bytes_(std::max(room_bytes_ / (2 * common.threads), std::min(room_bytes_ / 4, kUsualWindowBytes))) {}

/// A fetch takes more than memory for its bytes, and the room bounds that too.
Index Needs::least_bytes_for(const ChunkNeed& need) const {
  // A request that waits for its turn has up to 6 KiB of URLs and keys, which lie outside the budget.
  constexpr Index kLeastRemoteBytes = 32 * kKiB;
  // A fetch from a disk holds its files open.
  constexpr Index kMostFiles = 256;
  if (need.source->file->is_remote()) return kLeastRemoteBytes;
  const ChunkScheme& scheme = *need.source->layout->scheme;
  const bool has_same_file = !entries_.empty() && entries_.back().need.source == need.source &&
                             scheme.object_of(entries_.back().need.chunk) == scheme.object_of(need.chunk);
  return has_same_file ? 0 : room_bytes_ / kMostFiles;
}

void Needs::add(ChunkNeed need, std::function<bool()> is_at_hand) {
  if (!covers(*need.source)) return;
  const Index most_bytes = need.most_bytes();
  const Index size_bytes = std::max(pool_cost(common_.gauge.likely_bytes(most_bytes)), least_bytes_for(need));
  if (size_bytes > room_bytes_ || !numbers_.emplace(key_of(need), std::ssize(entries_)).second) return;
  size_bytes_ += size_bytes;
  entries_.push_back({std::move(need), most_bytes, size_bytes, std::move(is_at_hand)});
}

Index Needs::wanted_bytes() const {
  if (entries_.empty()) return 0;
  return std::max(std::min(size_bytes_, window_bytes_ - held_bytes_), entries_[window_.end].size_bytes);
}

/// Takes as many more needs into the window as it and `room` hold.
void Needs::widen_window(Pool::FetchRoom& room) {
  std::vector<std::shared_ptr<Fetch>> fresh;
  const auto fetch_anew = [&](Entry& entry) {
    if (entry.size_bytes > room.size_bytes()) return;
    if (fresh.empty() || !fresh.back()->takes(entry.need))
      fresh.push_back(std::make_shared<Fetch>(common_.reader, common_.pool, common_.gauge, *entry.need.source, stop_));
    entry.fetch = fresh.back();
    entry.fetch->add(entry.need, room, entry.most_bytes, entry.size_bytes);
    entry.is_own = true;
  };
  for (; window_.end < std::ssize(entries_); ++window_.end) {
    Entry& entry = entries_[window_.end];
    if (held_bytes_ > 0 && held_bytes_ + entry.size_bytes > window_bytes_) break;
    if (entry.is_at_hand) {
      const Key key = key_of(entry.need);
      Common::Stripe& stripe = common_.stripe_of(key);
      const MutexLock lock{stripe.mutex};
      std::erase_if(stripe.fetches, [](const auto& known) { return known.second.expired(); });
      const std::shared_ptr<Fetch> known = stripe.fetches[key].lock();
      if (entry.is_at_hand()) continue;  // Asked last, since a fetch that has gone may just have been decoded.
      if (known && !known->is_spent()) entry.fetch = known;
      if (!entry.fetch) fetch_anew(entry);
      stripe.fetches[key] = entry.fetch;
    } else {
      fetch_anew(entry);
    }
    if (!entry.fetch) break;
    held_bytes_ += entry.size_bytes;
  }
  for (std::shared_ptr<Fetch>& fetch : fresh) Fetch::start(std::move(fetch));
}

void Needs::fetch(Pool::FetchRoom& room, WhenDone arrived) {
  widen_window(room);
  const auto await = [this](Index number, const WhenDone& one_arrived) {
    const std::shared_ptr<Fetch>& own = entries_[number].fetch;
    return own ? own->when_arrived(one_arrived) : one_arrived(nullptr);
  };
  start_each(window_.end, await, std::move(arrived));
}

void Needs::move_window_to(Index number) {
  if (number < window_.begin || window_.end == std::ssize(entries_)) return;
  for (; window_.begin < number; ++window_.begin) {
    Entry& passed = entries_[window_.begin];
    if (std::exchange(passed.fetch, nullptr)) held_bytes_ -= passed.size_bytes;
  }
  window_.end = std::max(window_.end, number);
  if (held_bytes_ > window_bytes_ / 2) return;  // It takes in many at once, so that their ranges are joined.
  Pool::FetchRoom room{common_.pool};
  room.grow(wanted_bytes(), false);
  widen_window(room);
}

void Needs::serve(FunctionRef<void()> body) {
  const auto leave = [](Needs* /*needs*/) { served_needs = nullptr; };
  const std::unique_ptr<Needs, decltype(leave)> serving{served_needs = this};
  body();
}

std::optional<Index> Needs::find(const Source& source, const Position& chunk, Index offset) const {
  const auto next = numbers_.upper_bound(key_of({&source, chunk, {0, offset}}));
  if (next == numbers_.end()) return std::nullopt;
  const ChunkNeed& need = entries_[next->second].need;
  const bool has_it = need.source->file == source.file && need.source->layout == source.layout && need.chunk == chunk &&
                      need.bytes.contains(offset);
  return has_it ? std::optional{next->second} : std::nullopt;
}

bool Needs::is_announced(const Source& source, const Position& chunk, Index offset) {
  return served_needs != nullptr && served_needs->find(source, chunk, offset);
}

bool Needs::decode_fetched(const Source& source, const Position& chunk, std::span<const Part> parts, Scratch* scratch,
                           ReadCounters& counters) {
  const auto number = served_needs != nullptr ? served_needs->find(source, chunk, parts[0].offset) : std::nullopt;
  if (!number) return false;
  served_needs->move_window_to(*number);
  const Entry& entry = served_needs->entries_[*number];
  return entry.fetch && entry.fetch->decode(chunk, parts, scratch, counters, entry.is_own);
}

}  // namespace gridstream
