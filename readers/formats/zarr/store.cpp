#include "readers/formats/zarr/store.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/formats/zarr/cache_marks.hpp"
#include "readers/formats/zarr/consolidated.hpp"
#include "readers/formats/zarr/documents.hpp"

namespace gridstream::zarr {

std::string root_key(const Location& folder) {
  // A web server knows no folders.
  const Status::Kind kind = folder.status().kind;
  if (folder.is_remote() ? kind == Status::Kind::object : kind != Status::Kind::folder) return {};
  for (const char* key : {"zarr.json", ".zgroup", ".zarray"}) {
    if (folder.child(key).exists()) return key;
  }
  return {};
}

OpenStore::OpenStore(Location folder, Reporter& reporter)
    : folder_(std::move(folder)),
      root_key_(root_key(folder_)),
      stamp_(folder_.child(root_key_).object_stamp()),
      accepted_ns_(stamp_.modified_ns) {
  const auto marks = read_marks(folder_);
  if (!marks && folder_.is_remote()) codings_ = read_codings();
  if (!marks) return;
  cache_id_ = marks->id;
  std::vector<std::string> changed;
  for (const CacheMarks::Origin& source : marks->sources) {
    if (is_url(source.path)) continue;  // A cache must open without the network.
    if (stamp_of_source(source.path).value_or(source.stamp) != source.stamp) changed.push_back(source.path);
  }
  if (changed.empty()) return;
  reporter.note(
      fmt::format("{}: may be out of date, since {} changed after it was made; compare them with gridstream "
                  "convert --verify, or convert again with --overwrite",
                  folder_.shown, abridge(changed, 2)));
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
    if (const auto marks = read_marks(folder_); marks && marks->id == cache_id_) {
      accepted_ns_ = root.stamp.modified_ns;
      return;
    }
  }
  fail(ErrorCode::bad_data, "{}: was {} while it was being read; open the dataset again", folder_.shown,
       present ? "changed or replaced" : "deleted");
}

}  // namespace gridstream::zarr
