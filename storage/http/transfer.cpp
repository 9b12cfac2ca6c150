#include "storage/http/transfer.hpp"

#include <algorithm>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <random>

#include "core/advice.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads/launch.hpp"
#include "storage/http/aws/signature.hpp"

namespace gridstream::http {
namespace {

constexpr Index kLongestDocumentBytes = 16 * kMiB;
constexpr Index kLongestErrorBytes = 16 * kKiB;
/// A server that ignores Range sends an object from its start. That does for small ones.
constexpr Index kMostSkippedBytes = 16 * kMiB;
constexpr long kReceiveBufferBytes = 64 * kKiB;

/// A wheel carries its own libcurl, which knows only where the system that built it keeps certificates.
std::string certificate_file() {
  for (const char* variable : {"CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (std::string path = environment(variable); !path.empty()) return path;
  }
  static const char* const system_file = [] {
    for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                             "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
      if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
    }
    return "";
  }();
  return system_file;
}

/// For an object whose server names no version: nothing that one run saves about it holds in the next.
Index version_for_this_run() {
  static const Index version = version_of(std::to_string(std::random_device{}()));
  return version;
}

bool is_worth_retrying(int status) {
  constexpr int kRequestTimeout = 408, kFirstServerError = 500, kNotImplemented = 501;
  return status == kRequestTimeout || status == kTooManyRequests ||
         (status >= kFirstServerError && status != kNotImplemented);
}

/// The seconds until the limits that are used up are lifted: 55 for `"api";r=7;t=80, "resolvers";r=0;t=55`.
Index seconds_in_rate_limit(std::string_view header) {
  Index longest = 0;
  for (const std::string& limit : split(header, ",")) {
    const std::vector<std::string> terms = split(limit, ";");
    if (std::find(terms.begin(), terms.end(), "r=0") == terms.end()) continue;
    for (const std::string& term : terms) {
      if (term.starts_with("t=")) longest = std::max(longest, parse_integer(term.substr(2)).value_or(0));
    }
  }
  return longest;
}

}  // namespace

template <bool (Transfer::*take)(std::string_view)>
std::size_t Transfer::deliver(char* data, std::size_t size, std::size_t count, void* self) noexcept {
  auto& transfer = *static_cast<Transfer*>(self);
  try {
    return (transfer.*take)({data, size * count}) ? size * count : 0;
  } catch (...) {
    transfer.error_ = std::current_exception();
    return 0;
  }
}

Transfer::Transfer(const Request& request, CURLSH* cookies)
    : request_(request), handle_(curl_easy_init(), curl_easy_cleanup) {
  if (!handle_) throw std::bad_alloc{};
  CURL* curl = handle();
  curl_easy_setopt(curl, CURLOPT_URL, request.address.url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "gridstream");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, kReceiveBufferBytes);
  curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  // HTTP/2 would put all requests on one connection, and the services limit the speed of each.
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);  // Or stopping would wait for a name server that hangs.
#endif
  if (const std::string file = certificate_file(); !file.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, file.c_str());
    curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);  // With a folder, each connection would parse the file again.
  }
  if (wants_bytes() && !request.omits_range) curl_easy_setopt(curl, CURLOPT_RANGE, range_text().c_str());
  add_credentials(cookies);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, sent_headers_.get());
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, &deliver<&Transfer::take_header>);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, this);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &deliver<&Transfer::take_body>);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, this);
}

bool Transfer::asks_for_suffix() const {
  return request_.first && request_.first->from == FirstRead::From::end && !request_.stamp;
}

/// Of an object of this size.
Range Transfer::wanted_of(Index size_bytes) const {
  if (!request_.first) return {request_.offset, request_.offset + std::ssize(request_.out)};
  const Index count = std::min(request_.first->size_bytes, size_bytes);
  return request_.first->from == FirstRead::From::end ? Range{size_bytes - count, size_bytes} : Range{0, count};
}

std::string Transfer::range_text() const {
  if (asks_for_suffix()) return fmt::format("-{}", request_.first->size_bytes);
  const Range wanted = wanted_of(request_.stamp ? request_.stamp->size_bytes : kHuge);
  return fmt::format("{}-{}", wanted.begin, wanted.end - 1);
}

void Transfer::add_header(const std::string& line) {
  if (line.find_first_of("\r\n") != std::string::npos) {
    fail(ErrorCode::invalid_job, "{}: its token has a line break in it; give the token alone", request_.shown);
  }
  sent_headers_.reset(curl_slist_append(sent_headers_.release(), line.c_str()));
}

void Transfer::add_credentials(CURLSH* cookies) {
  const Address& address = request_.address;
  if (address.avoids_proxy) curl_easy_setopt(handle(), CURLOPT_PROXY, "");
  if (address.takes_cookies) {
    curl_easy_setopt(handle(), CURLOPT_SHARE, cookies);
    curl_easy_setopt(handle(), CURLOPT_COOKIEFILE, "");  // Turns them on, and reads no file.
  }
  if (!address.netrc_file.empty()) {
    curl_easy_setopt(handle(), CURLOPT_NETRC_FILE, address.netrc_file.c_str());
    curl_easy_setopt(handle(), CURLOPT_NETRC, static_cast<long>(CURL_NETRC_OPTIONAL));
  }
  if (!address.bearer_token.empty()) add_header("Authorization: Bearer " + address.bearer_token);
  if (!address.paying_project.empty()) add_header("x-goog-user-project: " + address.paying_project);
  if (address.keys.id.empty()) return;
  for (const std::string& line : signing_headers(address, std::time(nullptr))) add_header(line);
}

std::string Transfer::header(const std::string& name) const {
  const auto found = headers_.find(name);
  return found != headers_.end() ? found->second : "";
}

double Transfer::asked_pause_seconds() const {
  curl_off_t retry_after = 0;
  curl_easy_getinfo(handle(), CURLINFO_RETRY_AFTER, &retry_after);
  return static_cast<double>(std::max<Index>(retry_after, seconds_in_rate_limit(header("ratelimit"))));
}

bool Transfer::take_header(std::string_view line) {
  if (has_headers_) return true;  // A trailer.
  if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    headers_[lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  if (!trim(line).empty()) return true;
  long status = 0;
  curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &status);
  if (status < kOk) return true;  // The real answer follows.
  has_headers_ = true;
  response_.status = static_cast<int>(status);
  response_.bucket_region = header("x-amz-bucket-region");
  response_.is_from_azure = headers_.contains("x-ms-request-id");
  return !response_.is_success() || !wants_bytes() || place_body();
}

FileStamp Transfer::stamp_for(Index size_bytes) const {
  std::string version = headers_.contains("etag") ? header("etag") : header("last-modified");
  // A listing gives the size of such an object as it is stored, so its stamp must not pass for this one.
  if (!version.empty() && !response_.was_sized) version += " as served";
  return {size_bytes, version.empty() ? version_for_this_run() : version_of(version),
          ns_since_1970(curl_getdate(header("last-modified").c_str(), nullptr))};
}

/// After a whole body, of which the first bytes were kept.
void Transfer::settle_size() {
  response_.stamp.size_bytes = received_bytes_;
  response_.held.end = std::min(response_.held.end, received_bytes_);
  response_.lacks_bytes = response_.held != wanted_of(received_bytes_);
}

/// Finds which bytes of the body go where.
bool Transfer::place_body() {
  if (!is_one_of(lower(header("content-encoding")), {"", "identity", "aws-chunked"})) {
    fail(ErrorCode::unsupported,
         "{}: is served with a Content-Encoding, so parts of it cannot be read; store it without", request_.shown);
  }
  std::optional<Index> first = 0;
  std::optional<Index> size = parse_integer(header("content-length"));
  if (response_.status == kPartialContent) {
    const std::vector<std::string> words = split(header("content-range"), " -/");  // "bytes 0-9/100"
    if (words.size() != 4) return false;
    first = parse_integer(words[1]);
    size = parse_integer(words[3]);
  }
  // Only the chunked coding tells the end of a body from a lost connection.
  response_.was_sized = size || response_.status != kOk || lower(header("transfer-encoding")) != "chunked";
  counts_size_ = !response_.was_sized && !request_.stamp;
  if (!response_.was_sized) size = request_.stamp ? request_.stamp->size_bytes : kHuge;
  if (!first || !size || *size < 0 || *size > kHuge) {
    fail(ErrorCode::unsupported, "{}: the server does not give its size; download it, and name the copy",
         request_.shown);
  }
  response_.stamp = stamp_for(*size);
  if (request_.stamp && response_.stamp != *request_.stamp) fail_as_changed(request_.shown, Change::unknown);

  // The end of an object of unknown size takes a second request.
  const Range wanted = counts_size_ ? Range{0, request_.first->size_bytes} : wanted_of(*size);
  if (*first > wanted.begin) return false;
  bytes_to_skip_ = wanted.begin - *first;
  response_.lacks_bytes = response_.status == kOk && bytes_to_skip_ > 0 && (request_.omits_range || asks_for_suffix());
  if (response_.lacks_bytes) return false;
  if (request_.first && wanted.size() > 0) response_.bytes = Buffer{wanted.size()};
  if (bytes_to_skip_ > kMostSkippedBytes) {
    fail(ErrorCode::unsupported,
         "{}: the server ignores Range, and the object is too large to fetch for each read; serve it with one that "
         "supports Range, or download it",
         request_.shown);
  }
  response_.held = wanted;
  unfilled_ = request_.first ? response_.bytes.span() : request_.out;
  is_placed_ = true;
  return true;
}

bool Transfer::take_body(std::string_view piece) {
  received_bytes_ += std::ssize(piece);
  if (!is_placed_) {
    if (received_bytes_ > (response_.is_success() ? kLongestDocumentBytes : kLongestErrorBytes)) return false;
    response_.text += piece;
    return true;
  }
  const Index skipped = std::min(bytes_to_skip_, std::ssize(piece));
  bytes_to_skip_ -= skipped;
  piece.remove_prefix(skipped);
  const std::size_t taken = std::min(piece.size(), unfilled_.size());
  if (taken > 0) std::memcpy(unfilled_.data(), piece.data(), taken);
  unfilled_ = unfilled_.subspan(taken);
  if (!counts_size_) return taken == piece.size();
  if (received_bytes_ > kMostSkippedBytes) {
    fail(ErrorCode::unsupported,
         "{}: the server does not give its size, as GCS does not for what is stored under gzip, and it is too large to "
         "fetch for each read; store it without a Content-Encoding, or download it",
         request_.shown);
  }
  return true;
}

std::string Transfer::finish(CURLcode result) {
  if (error_) std::rethrow_exception(error_);
  if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
    fail(ErrorCode::io,
         "{}: the server's certificate cannot be verified; check the host's name, or set CURL_CA_BUNDLE to a file with "
         "the certificate of its authority",
         request_.shown);
  }
  if (!has_headers_) return result != CURLE_OK ? curl_easy_strerror(result) : "the answer was cut short";
  if (is_worth_retrying(response_.status)) return fmt::format("the server answered {}", response_.status);
  if (!response_.is_success()) {
    char* redirect = nullptr;
    curl_easy_getinfo(handle(), CURLINFO_REDIRECT_URL, &redirect);
    if (redirect != nullptr) response_.redirect = redirect;
    return {};
  }
  if (!wants_bytes() || counts_size_) {
    if (result != CURLE_OK) return curl_easy_strerror(result);
    if (counts_size_) settle_size();
    return {};
  }
  if (response_.lacks_bytes) return {};
  if (!is_placed_) return "the server sent other bytes than were asked for";
  return unfilled_.empty() ? "" : "the answer was cut short";
}

}  // namespace gridstream::http
