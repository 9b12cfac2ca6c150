#include "readers/formats/zarr/store.hpp"

#include <algorithm>

#include "core/advice.hpp"
#include "core/fail.hpp"
#include "readers/formats/zarr/cache_marks.hpp"
#include "readers/formats/zarr/chunks/shard.hpp"
#include "readers/formats/zarr/metadata/consolidated.hpp"
#include "readers/formats/zarr/metadata/documents.hpp"
#include "storage/background.hpp"

namespace gridstream::zarr {
namespace {

constexpr Index kSampledBytes = 4 * kKiB;

}  // namespace

std::string root_key(const Location& folder) {
  // A web server knows no folders.
  const Status::Kind kind = folder.status().kind;
  if (folder.is_remote() ? kind == Status::Kind::object : kind != Status::Kind::folder) return {};
  for (const char* key : {"zarr.json", ".zgroup", ".zarray"}) {
    if (folder.child(key).exists()) return key;
  }
  return {};
}

OpenStore::OpenStore(Location folder)
    : folder_(std::move(folder)),
      root_key_(root_key(folder_)),
      stamp_(folder_.child(root_key_).object_stamp()),
      accepted_ns_(stamp_.modified_ns) {
  const auto marks = read_marks(folder_);
  if (!marks && folder_.is_remote()) codings_ = read_codings();
  if (!marks) return;
  cache_id_ = marks->id;
  cache_edition_ = marks->edition;
}

void OpenStore::add_stamps(const Layout& layout, const ArrayCells& cells, StampTaker& taker) const {
  const ObjectRows objects{layout, cells};
  taker.add_contents(digest_of_coding(layout));
  if (is_cache()) {
    taker.add_contents(edition());
  } else if (!folder_.is_remote()) {  // Like a file's fingerprint: some tools give all files one date.
    const auto first = first_object(layout, cells).open_if_present();
    taker.add_contents(Digest{}.add(first ? first->read_some(0, kSampledBytes) : "").value());
  }
  // An append writes a cache's last shards again, but keeps their steps. Any other writer drops the trailer.
  const auto is_as_converted = [&](const Location& location) {
    const auto shard = is_cache() ? location.open_if_present() : nullptr;
    return shard && read_trailer(*shard, layout);
  };
  watch_.add_stamps(objects, cells.steps_in_all, is_as_converted, taker);
}

Index OpenStore::sample_contents(const Layout& layout, const ArrayCells& cells) const {
  if (cache_id_) return *cache_id_;
  constexpr Index kMostSampled = 4;
  const ObjectRows objects{layout, cells};
  const std::vector<Index>& rows = objects.rows();
  const Index full =
      std::max<Index>(std::count_if(rows.begin(), rows.end(), [&](Index row) { return objects.is_full(row); }), 1);
  const Index count = std::min(full, kMostSampled);
  std::vector<Location> sampled;
  for (Index i = 0; i < count; ++i) {
    const Index row = rows[i * (full - 1) / std::max<Index>(count - 1, 1)];
    sampled.push_back(
        folder_.child(key_at(objects.grid().layout(), objects.object(row, i * objects.row_length() / count))));
  }
  Digest digest = Digest{}.add(digest_of_coding(layout));
  for (const auto& object : open_all(sampled, {kSampledBytes}))
    digest.add(object ? object->size_bytes() : -1).add(object ? object->read_some(0, kSampledBytes) : "");
  return digest.value();
}

Location OpenStore::first_object(const Layout& layout, const ArrayCells& cells) const {
  const ObjectRows objects{layout, cells};
  return folder_.child(key_at(objects.grid().layout(), objects.object(objects.rows()[0], 0)));
}

Index OpenStore::read_codings() const {
  return digest_of_codings(read_document(folder_.child(root_key_)).value_or(Json::object()));
}

void OpenStore::require_unchanged() const {
  if (!folder_.is_remote()) return require_same_root();
  constexpr Index kSecondNs = 1'000'000'000;
  const Index now = age_.nanoseconds();
  if (Index last = asked_at_ns_; now - last < kSecondNs || !asked_at_ns_.compare_exchange_strong(last, now)) return;
  try {
    require_same_root();
  } catch (const Error&) {
    asked_at_ns_ = -kSecondNs;  // So that every later read fails too.
    throw;
  }
}

void OpenStore::require_same_root() const {
  const Status root = folder_.child(root_key_).status();
  const bool present = root.kind == Status::Kind::object;
  if (present && root.stamp.modified_ns == accepted_ns_) return;
  if (root.kind == Status::Kind::refused) (void)folder_.child(root_key_).open();  // It throws the reason.
  if (present && codings_ && codings_ == read_codings()) {
    accepted_ns_ = root.stamp.modified_ns;
    return;
  }
  if (present && cache_id_) {
    if (const auto marks = read_marks(folder_); marks && marks->edition == cache_edition_) {
      accepted_ns_ = root.stamp.modified_ns;
      return;
    }
  }
  fail_as_changed(folder_.shown, present ? Change::rewritten : Change::deleted);
}

}  // namespace gridstream::zarr
