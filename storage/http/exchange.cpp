#include "storage/http/exchange.hpp"

#include <map>
#include <utility>

#include "core/containers/lru.hpp"
#include "core/fail.hpp"
#include "core/threads/mutex.hpp"
#include "storage/background.hpp"
#include "storage/http/aws/credentials.hpp"
#include "storage/http/secrets.hpp"

namespace gridstream::http {
namespace {

constexpr int kMostRedirects = 8;

/// What answers have shown of one host.
struct Habits {
  bool lacks_suffix_ranges = false;  ///< Such as "bytes=-100". Azure has none.
  /// Its objects come from another host. Hugging Face signs that link for just the range that it was asked for, so
  /// such a host is asked without one.
  bool hands_out_links = false;
};

/// Saves requests, and never changes a result. Thread-safe.
class Experience {
 public:
  Habits habits_of(const std::string& origin) {
    const MutexLock lock{mutex_};
    const auto known = habits_.find(origin);
    return known != habits_.end() ? known->second : Habits{};
  }

  void learn(const std::string& origin, bool Habits::*habit) {
    const MutexLock lock{mutex_};
    habits_[origin].*habit = true;
  }

  /// Where an object's bytes last came from, after redirects. Empty if that is not known.
  std::string link_to(const std::string& object) {
    const MutexLock lock{mutex_};
    const std::string* known = links_.find(object);
    return known != nullptr ? *known : "";
  }

  void keep_link(const std::string& object, const std::string& link) {
    constexpr Index kEntryBytes = 256;
    const MutexLock lock{mutex_};
    links_.insert(object, {}, kEntryBytes + 2 * std::ssize(object) + std::ssize(link)) = link;
  }

 private:
  Mutex mutex_;  ///< Nothing else is called or locked under it.
  std::map<std::string, Habits> habits_ GUARDED_BY(mutex_);
  Lru<std::string, std::string> links_ GUARDED_BY(mutex_){4 * kMiB};
};

/// One question, and the requests that it takes, which follow each other.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(const Service& service, Location location, std::string query, Request request, WhenAnswered done)
      : service_(service),
        location_(std::move(location)),
        query_(std::move(query)),
        request_(std::move(request)),
        done_(std::move(done)) {
    request_.shown = location_.shown;
  }

  void start() {
    find_home();
    if (asks_for_suffix() && habits_.lacks_suffix_ranges) ask_for_size_first();
    // An opening always goes home, since only there does a new version show. A read names its version.
    const std::string link = request_.out.empty() ? "" : experience_.link_to(location_.path);
    is_on_old_link_ = !link.empty();
    if (is_on_old_link_) habits_.hands_out_links = false;
    go_to(is_on_old_link_ ? link : home_.url);
  }

 private:
  void find_home() {
    // A listing is asked of the bucket.
    const std::string& path = location_.path;
    const std::string asked = query_.empty() ? path : std::string{split_url(path).root};
    home_ = service_.address_of({asked, location_.shown});
    home_.url += query_;
    home_origin_ = origin_of(home_.url);
    habits_ = experience_.habits_of(home_origin_);
  }

  [[nodiscard]] bool asks_for_suffix() const {
    return request_.first && request_.first->from == FirstRead::From::end && !request_.stamp;
  }

  void ask_for_size_first() { wanted_end_ = std::exchange(request_.first, FirstRead{.size_bytes = 1}); }

  void go_to(const std::string& target) {
    const std::optional<Url> url = Url::parse(target);
    if (!url) {
      fail(ErrorCode::invalid_job,
           "{}: does not lead to a well-formed http:// or https:// URL; check it, and the endpoint", location_.shown);
    }
    url_ = *url;
    const bool is_home = url_.origin() == home_origin_;
    const bool has_tls = url_.scheme == "https";
    const bool is_presigned = query_.empty() && is_signed(url_);
    Address address = is_home && !is_presigned ? home_ : Address{};
    address.url = target;
    const bool has_credentials = !address.bearer_token.empty() || !address.keys.id.empty();
    address.takes_cookies = has_tls && !service_.has_buckets();
    if (address.takes_cookies && !has_credentials && !is_presigned && url_.login.empty())
      address.netrc_file = netrc_that_names(url_.host);
    // Without TLS, a proxy reads all that passes it. A listing's query holds no secret.
    address.avoids_proxy = !has_tls && (has_credentials || (query_.empty() && has_secrets(url_)));
    request_.address = std::move(address);
    request_.omits_range = is_home && habits_.hands_out_links;

    send(url_.origin(), request_, [self = shared_from_this()](Response response, std::exception_ptr error) {
      try {
        if (self->go_on(response, error != nullptr)) return;
      } catch (...) {
        error = std::current_exception();
      }
      response.host = self->url_.host;
      self->done_(std::move(response), std::move(error));
    });
  }

  /// False if the answer, or the error, is final.
  bool go_on(const Response& response, bool has_failed) {
    if (std::exchange(is_on_old_link_, false) && (has_failed || !response.is_success())) {
      if (request_.stop.stop_requested()) return false;
      experience_.keep_link(location_.path, "");  // It has expired.
      find_home();
      go_to(home_.url);
      return true;
    }
    if (has_failed) return false;
    return response.is_success() ? complete(response) : try_otherwise(response);
  }

  /// Asks for the bytes that a successful answer has left out.
  bool complete(const Response& response) {
    if (!query_.empty()) return false;
    const std::string here = request_.address.url;
    if (redirects_ > 0 || request_.omits_range) experience_.keep_link(location_.path, here);
    if (url_.origin() != home_origin_) experience_.learn(home_origin_, &Habits::hands_out_links);
    const bool ignored_suffix =
        asks_for_suffix() && response.lacks_bytes && !request_.omits_range && response.was_sized;
    if (!habits_.lacks_suffix_ranges && (response.is_from_azure || ignored_suffix || refused_suffix_))
      experience_.learn(home_origin_, &Habits::lacks_suffix_ranges);
    if (!wanted_end_ && !response.lacks_bytes) return false;

    if (wanted_end_) request_.first = std::exchange(wanted_end_, std::nullopt);
    if (response.stamp.size_bytes == 0) return false;
    request_.stamp = response.stamp;
    // A link that was signed for the first range is of no use for the second.
    const bool is_home = url_.origin() == home_origin_;
    habits_.hands_out_links = !is_home;
    go_to(is_home ? here : home_.url);
    return true;
  }

  bool try_otherwise(const Response& response) {
    if (service_.learn_from(location_, request_.address, response)) {
      count_redirect();
      find_home();
      go_to(home_.url);
      return true;
    }
    if (asks_for_suffix() && (response.status == kBadRequest || response.status == kRangeNotSatisfiable)) {
      refused_suffix_ = true;
      ask_for_size_first();
      go_to(home_.url);
      return true;
    }
    if (response.redirect.empty()) return false;
    const std::optional<Url> target = Url::parse(response.redirect);
    // Web servers send a folder's name on to its index page. A page to sign in has a query of its own.
    if (target && target->path.ends_with('/') && (target->query.empty() || target->query == url_.query)) return false;
    if (url_.scheme == "https" && (!target || target->scheme != "https")) {
      fail(ErrorCode::io, "{}: is redirected to a URL without TLS; name that one, if you trust it", location_.shown);
    }
    count_redirect();
    go_to(response.redirect);
    return true;
  }

  void count_redirect() {
    if (++redirects_ > kMostRedirects) {
      fail(ErrorCode::io, "{}: is redirected in circles, perhaps to sign in; name the object itself", location_.shown);
    }
  }

  const Service& service_;
  Location location_;
  std::string query_;
  Request request_;
  WhenAnswered done_;
  Experience& experience_ = of_this_process<Experience>();

  Address home_;  ///< As the service gives it.
  std::string home_origin_;
  Habits habits_;
  Url url_;                              ///< Of the last request.
  std::optional<FirstRead> wanted_end_;  ///< While the object's size is being asked for.
  bool is_on_old_link_ = false;
  bool refused_suffix_ = false;
  int redirects_ = 0;
};

}  // namespace

void ask(const Service& service, const Location& location, const std::string& query, Request request,
         WhenAnswered done) {
  std::make_shared<Exchange>(service, location, query, std::move(request), std::move(done))->start();
}

Response ask_and_wait(const Service& service, const Location& location, const std::string& query, Request request) {
  Response answer;
  start_and_wait([&](const std::stop_token& stop, WhenDone done) {
    request.stop = stop;
    ask(service, location, query, request,
        [&answer, done = std::move(done)](Response response, std::exception_ptr error) {
          answer = std::move(response);
          done(std::move(error));
        });
  });
  return answer;
}

}  // namespace gridstream::http
