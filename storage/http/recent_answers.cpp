#include "storage/http/recent_answers.hpp"

#include <unordered_map>

#include "core/containers/lru.hpp"
#include "core/threads/mutex.hpp"
#include "core/values/hash.hpp"
#include "storage/background.hpp"

namespace gridstream::http {
namespace {

// Together, about 18 MiB.
constexpr Index kMostStatuses = 200'000;
constexpr Index kOpeningsBytes = 4 * kMiB;
constexpr Index kBytesForEachOpening = 512;
constexpr Index kListingsBytes = 2 * kMiB;
constexpr Index kBytesForEachListing = 512;

struct Remembered {
  /// Nothing is remembered while there are no users.
  Mutex mutex;
  Index users GUARDED_BY(mutex) = 0;
  std::unordered_map<Index, Status> statuses GUARDED_BY(mutex);  ///< By a digest of the URL.
  Lru<std::string, std::shared_ptr<const Response>> openings GUARDED_BY(mutex){kOpeningsBytes};
  Lru<std::string, std::shared_ptr<const ListingPage>> listings GUARDED_BY(mutex){kListingsBytes};

  void clear() REQUIRES(mutex) {
    statuses = {};
    openings.clear();
    listings.clear();
  }
};

/// The same for "s3://b/x" and "s3://b/x/".
std::string listing_key(std::string_view folder_url) {
  if (folder_url.ends_with('/')) folder_url.remove_suffix(1);
  return std::string{folder_url};
}

}  // namespace

RecentAnswers::RecentAnswers() {
  auto& all = of_this_process<Remembered>();
  const MutexLock lock{all.mutex};
  ++all.users;
  all.clear();
}

RecentAnswers::~RecentAnswers() {
  auto& all = of_this_process<Remembered>();
  const MutexLock lock{all.mutex};
  if (--all.users == 0) all.clear();
}

std::optional<Status> RecentAnswers::status_of(const std::string& url) {
  auto& all = of_this_process<Remembered>();
  const MutexLock lock{all.mutex};
  const auto found = all.statuses.find(Digest{}.add(url).value());
  return found != all.statuses.end() ? std::optional{found->second} : std::nullopt;
}

void RecentAnswers::keep_status(const std::string& url, const Status& status) {
  auto& all = of_this_process<Remembered>();
  const MutexLock lock{all.mutex};
  if (all.users > 0 && std::ssize(all.statuses) < kMostStatuses) all.statuses[Digest{}.add(url).value()] = status;
}

std::shared_ptr<const Response> RecentAnswers::opening_of(const std::string& url) {
  auto& all = of_this_process<Remembered>();
  const MutexLock lock{all.mutex};
  const auto* found = all.openings.find(url);
  return found != nullptr ? *found : nullptr;
}

void RecentAnswers::keep_opening(const std::string& url, const std::shared_ptr<const Response>& response) {
  auto& all = of_this_process<Remembered>();
  const MutexLock lock{all.mutex};
  if (all.users > 0) all.openings.insert(url, response, kBytesForEachOpening + response->held.size());
}

std::shared_ptr<const ListingPage> RecentAnswers::listing_of(std::string_view folder_url) {
  auto& all = of_this_process<Remembered>();
  const MutexLock lock{all.mutex};
  const auto* found = all.listings.find(listing_key(folder_url));
  return found != nullptr ? *found : nullptr;
}

void RecentAnswers::keep_listing(std::string_view folder_url, const std::shared_ptr<const ListingPage>& page) {
  Index size_bytes = kBytesForEachListing;
  for (const ListedEntry& entry : page->entries) size_bytes += static_cast<Index>(sizeof entry + entry.name.size());
  auto& all = of_this_process<Remembered>();
  const MutexLock lock{all.mutex};
  if (all.users > 0) all.listings.insert(listing_key(folder_url), page, size_bytes);
}

}  // namespace gridstream::http
