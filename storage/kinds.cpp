#include "storage/kinds.hpp"

#include <array>
#include <map>

#include "core/fail.hpp"
#include "core/threads/mutex.hpp"
#include "storage/http/remote_storage.hpp"
#include "storage/local.hpp"
#include "storage/program/mounts.hpp"
#include "storage/program/program_storage.hpp"

namespace gridstream {
namespace {

struct StorageKind {
  std::string_view scheme;  ///< Without "://". Empty for a plain path.
  const Storage& (*storage)();
};

constexpr std::array kStorageKinds{
    StorageKind{"", local_storage},
    StorageKind{"http", http::web_storage},
    StorageKind{"https", http::web_storage},
    StorageKind{"s3", http::s3_storage},
    StorageKind{"gs", http::gs_storage},
    StorageKind{kBytesScheme, byte_source_storage},
    StorageKind{kArraysScheme, array_source_storage},
};

struct ExtraKinds {
  /// A scheme is listed for as long as its ExtraStorage lives.
  Mutex mutex;
  std::map<std::string, const Storage*, std::less<>> by_scheme GUARDED_BY(mutex);
};

ExtraKinds& extra_kinds() {
  static ExtraKinds kinds;
  return kinds;
}

}  // namespace

const Storage& storage_for(const Location& location) {
  const std::string_view scheme = split_url(location.path).scheme;
  for (const StorageKind& kind : kStorageKinds) {
    if (kind.scheme == scheme) return kind.storage();
  }
  ExtraKinds& extra = extra_kinds();
  const MutexLock lock{extra.mutex};
  if (const auto found = extra.by_scheme.find(scheme); found != extra.by_scheme.end()) return *found->second;
  fail(ErrorCode::unsupported, "{}: is not a URL that gridstream reads; {}", location.shown,
       scheme == "file" ? "write it as a plain path" : "use s3://, gs://, https:// or http://, or copy it to a disk");
}

ExtraStorage::ExtraStorage(std::string scheme, const Storage& storage) : scheme_(std::move(scheme)) {
  const MutexLock lock{extra_kinds().mutex};
  extra_kinds().by_scheme[scheme_] = &storage;
}

ExtraStorage::~ExtraStorage() {
  const MutexLock lock{extra_kinds().mutex};
  extra_kinds().by_scheme.erase(scheme_);
}

}  // namespace gridstream
