#include "storage/http/remote_storage.hpp"

#include <algorithm>
#include <cstring>

#include "core/advice.hpp"
#include "core/fail.hpp"
#include "storage/background.hpp"
#include "storage/http/exchange.hpp"
#include "storage/http/listing.hpp"
#include "storage/http/recent_answers.hpp"

namespace gridstream::http {
namespace {

Request request_to_open(FirstRead first, const std::stop_token& stop = {}) {
  first.size_bytes = std::clamp<Index>(first.size_bytes, 1, kLongestRequestBytes);
  return {.stop = stop, .first = first};
}

bool is_absent(const Response& response) {
  return response.status == kNotFound && error_code_of(response) != "NoSuchBucket";
}

/// No range fits an empty object.
bool is_present(const Response& response) { return response.is_success() || response.status == kRangeNotSatisfiable; }

class RemoteObject final : public Object {
 public:
  /// `opening` may be null.
  RemoteObject(const Service& service, Location location, FileStamp stamp, std::shared_ptr<const Response> opening)
      : service_(service), location_(std::move(location)), stamp_(stamp), opening_(std::move(opening)) {}

  [[nodiscard]] FileStamp stamp() const override { return stamp_; }

  /// Each answer is checked against the stamp, so whatever was read is of that version.
  [[nodiscard]] std::optional<FileStamp> current_stamp() const override { return stamp_; }

  [[nodiscard]] bool holds(Range bytes) const override {
    return opening_ && opening_->held.begin <= bytes.begin && bytes.end <= opening_->held.end;
  }

  void read(Index offset, std::span<std::byte> out) const override {
    if (copy_held(offset, out) == std::ssize(out)) return;
    start_and_wait([&](const std::stop_token& stop, WhenDone done) { start_read(offset, out, stop, std::move(done)); });
  }

  void start_read(Index offset, std::span<std::byte> out, const std::stop_token& stop, WhenDone done) const override {
    require_within_object(location_, stamp_, offset, std::ssize(out));
    const Index held = copy_held(offset, out);
    const Index requests = ceil_div(std::ssize(out) - held, kLongestRequestBytes);
    const auto start_request = [&](Index number, const WhenDone& answered) {
      const Index at = held + number * kLongestRequestBytes;
      const std::span piece = out.subspan(at, std::min(kLongestRequestBytes, std::ssize(out) - at));
      ask(service_, location_, {}, {.stop = stop, .offset = offset + at, .out = piece, .stamp = stamp_},
          [this, answered](const Response& response, std::exception_ptr error) {
            answered(error ? std::move(error) : error_in(response));
          });
    };
    start_each(requests, start_request, std::move(done));
  }

 private:
  /// Returns how many of the first bytes it had.
  [[nodiscard]] Index copy_held(Index offset, std::span<std::byte> out) const {
    if (!opening_ || !opening_->held.contains(offset)) return 0;
    const Index count = std::min(opening_->held.end - offset, std::ssize(out));
    std::memcpy(out.data(), opening_->bytes.data() + (offset - opening_->held.begin), count);
    return count;
  }

  [[nodiscard]] std::exception_ptr error_in(const Response& response) const {
    if (response.is_success()) return nullptr;
    try {
      if (response.status == kNotFound || response.status == kRangeNotSatisfiable)
        fail_as_changed(location_.shown, Change::unknown);
      fail_with_answer(service_, location_, response);
    } catch (...) {
      return std::current_exception();
    }
  }

  const Service& service_;
  Location location_;
  FileStamp stamp_;
  std::shared_ptr<const Response> opening_;
};

class RemoteStorage final : public Storage {
 public:
  explicit RemoteStorage(const Service& service) : service_(service) {}

  [[nodiscard]] bool is_remote() const override { return true; }

  [[nodiscard]] Status status(const Location& location) const override {
    if (const auto known = RecentAnswers::status_of(location.path)) return *known;
    const Status found = ask_status(location);
    RecentAnswers::keep_status(location.path, found);
    return found;
  }

  [[nodiscard]] std::unique_ptr<Object> open(const Location& location) const override { return open_for(location, {}); }

  [[nodiscard]] std::unique_ptr<Object> open_for(const Location& location, const FirstRead& first) const override {
    return object_in(location, opening_of(location, first));
  }

  [[nodiscard]] std::unique_ptr<Object> reopen(const Location& location, const FileStamp& stamp) const override {
    std::shared_ptr<const Response> opening = RecentAnswers::opening_of(location.path);
    if (opening && opening->stamp != stamp) opening = nullptr;
    return std::make_unique<RemoteObject>(service_, location, stamp, std::move(opening));
  }

  void start_open(const Location& location, const FirstRead& first, const std::stop_token& stop,
                  WhenOpen done) const override {
    ask(service_, location, {}, request_to_open(first, stop),
        [this, location, done = std::move(done)](Response response, std::exception_ptr error) {
          std::unique_ptr<Object> object;
          try {
            if (!error) object = object_in(location, std::make_shared<const Response>(std::move(response)));
          } catch (...) {
            error = std::current_exception();
          }
          done(std::move(object), std::move(error));
        });
  }

  [[nodiscard]] Index most_bytes_held(const FirstRead& first) const override {
    return std::min(first.size_bytes, kLongestRequestBytes);
  }

  [[nodiscard]] std::vector<FolderEntry> list(const Location& folder) const override { return list_some(folder, {}); }

  [[nodiscard]] std::vector<FolderEntry> list_some(const Location& folder, std::string_view prefix) const override {
    if (!service_.has_buckets()) {
      fail(ErrorCode::unsupported,
           "{}: a web server cannot list a folder; name each file, as in 'part_{{1,2,3}}.nc', consolidate a Zarr "
           "store's metadata, or use its s3:// or gs:// URL",
           folder.shown);
    }
    std::vector<FolderEntry> entries;
    ListingQuery query{.prefix = std::string{prefix}};
    do {
      const auto page = page_of(folder, query);
      if (page->is_refused) fail_with_answer(service_, folder, page->refusal);
      for (const ListedEntry& entry : page->entries) {
        RecentAnswers::keep_status(join_path(folder.path, entry.name), entry.status);
        entries.push_back({entry.name, entry.status.kind == Status::Kind::folder});
      }
      query.token = page->next;
    } while (!query.token.empty());
    return entries;
  }

  [[nodiscard]] bool list_stamps(const Location& folder, const std::string& prefix, KeyVisitor visit) const override {
    if (!service_.has_buckets()) return false;
    ListingQuery query{.prefix = prefix, .is_deep = true};
    do {
      ListingPage page = list_page(service_, folder, query);
      if (page.is_refused) return false;
      for (const ListedEntry& entry : page.entries) {
        if (entry.status.kind == Status::Kind::object) {
          visit(entry.name, entry.status.stamp);
        } else if (entry.name.size() >= prefix.size() && !list_stamps(folder, entry.name + "/", visit)) {
          return false;  // A server that keeps real folders may name them even in a deep listing.
        }
      }
      query.token = std::move(page.next);
    } while (!query.token.empty());
    return true;
  }

 private:
  /// A page that holds all of a folder's entries is remembered. It then answers for any prefix too.
  [[nodiscard]] std::shared_ptr<const ListingPage> page_of(const Location& folder, const ListingQuery& query) const {
    const bool is_first = query.token.empty();
    if (auto known = RecentAnswers::listing_of(folder.path); known && is_first) return known;
    auto page = std::make_shared<const ListingPage>(list_page(service_, folder, query));
    const bool is_whole = is_first && query.prefix.empty() && !page->is_refused && page->next.empty();
    if (is_whole) RecentAnswers::keep_listing(folder.path, page);
    return page;
  }

  /// Whether the remembered listing of its folder shows that nothing is there.
  [[nodiscard]] static bool is_missing_from_listing(std::string_view path) {
    const std::size_t name_begin = path.rfind('/') + 1;
    const auto listing = RecentAnswers::listing_of(path.substr(0, name_begin));
    const auto is_it = [&](const ListedEntry& entry) { return entry.name == path.substr(name_begin); };
    return listing && std::none_of(listing->entries.begin(), listing->entries.end(), is_it);
  }

  /// A GET, since presigned URLs refuse HEAD.
  [[nodiscard]] std::shared_ptr<const Response> opening_of(const Location& location, const FirstRead& first) const {
    std::string key = location.path;
    if (auto known = RecentAnswers::opening_of(key); known && known->held.size() == known->stamp.size_bytes)
      return known;
    if (first != FirstRead{}) key += fmt::format("\n{} {}", first.size_bytes, static_cast<int>(first.from));
    if (auto known = RecentAnswers::opening_of(key)) return known;
    auto response = std::make_shared<const Response>(ask_and_wait(service_, location, {}, request_to_open(first)));
    RecentAnswers::keep_opening(key, response);
    return response;
  }

  [[nodiscard]] std::unique_ptr<Object> object_in(const Location& location,
                                                  const std::shared_ptr<const Response>& opening) const {
    if (is_absent(*opening)) return nullptr;
    if (!is_present(*opening)) fail_with_answer(service_, location, *opening);
    return std::make_unique<RemoteObject>(service_, location, opening->stamp, opening);
  }

  [[nodiscard]] Status ask_status(const Location& location) const {
    const bool is_bucket = service_.has_buckets() && BucketKey{location}.key.empty();
    if (is_bucket || location.path.ends_with('/')) {
      return {service_.has_buckets() ? kind_by_listing(location) : Status::Kind::folder};
    }
    if (is_missing_from_listing(location.path)) return {Status::Kind::absent};
    const std::shared_ptr<const Response> opening = opening_of(location, {});
    if (is_present(*opening)) return {Status::Kind::object, opening->stamp};
    if (!opening->redirect.empty()) return {Status::Kind::folder};
    const bool is_refused = opening->status == kUnauthorized || opening->status == kForbidden;
    if (!is_refused && !is_absent(*opening)) fail_with_answer(service_, location, *opening);
    if (service_.has_buckets() && kind_by_listing(location) == Status::Kind::folder) return {Status::Kind::folder};
    return {is_refused ? Status::Kind::refused : Status::Kind::absent};
  }

  /// It asks for a whole page, since the next question is mostly what the folder holds.
  [[nodiscard]] Status::Kind kind_by_listing(const Location& folder) const {
    ListingQuery query;
    do {  // A page may be empty, and yet not the last.
      const auto page = page_of(folder, query);
      if (page->is_refused) return Status::Kind::refused;
      if (page->has_keys) return Status::Kind::folder;
      query.token = page->next;
    } while (!query.token.empty());
    return Status::Kind::absent;
  }

  const Service& service_;
};

}  // namespace

// Never destroyed: a static dataset may read late.

const Storage& web_storage() {
  static const auto* const storage = new RemoteStorage{web_service()};
  return *storage;
}

const Storage& s3_storage() {
  static const auto* const storage = new RemoteStorage{s3_service()};
  return *storage;
}

const Storage& gs_storage() {
  static const auto* const storage = new RemoteStorage{gs_service()};
  return *storage;
}

}  // namespace gridstream::http
