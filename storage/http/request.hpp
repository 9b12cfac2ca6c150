#pragma once

#include <optional>
#include <span>
#include <stop_token>
#include <string>

#include "core/memory.hpp"
#include "storage/storage.hpp"

namespace gridstream::http {

enum StatusCode : int {
  kOk = 200,
  kPartialContent = 206,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kRangeNotSatisfiable = 416,
  kTooManyRequests = 429,
};

struct AwsKeys {
  std::string id, secret, session_token;
};

/// Where a request goes, and in whose name. Any of it may be secret.
struct Address {
  std::string url;
  std::string bearer_token;
  AwsKeys keys;  ///< Unsigned without an id.
  std::string region;
  bool reader_pays = false;    ///< On S3.
  std::string paying_project;  ///< On GCS.
  std::string netrc_file;      ///< Where libcurl finds the password for this host.
  bool takes_cookies = false;
  bool avoids_proxy = false;  ///< It goes straight to its host, whatever $http_proxy says.
};

/// A GET. With neither `first` nor `out`, it is for a whole document, such as a listing.
struct Request {
  Address address;
  std::string shown;  ///< For messages.
  std::stop_token stop;

  std::optional<FirstRead> first;  ///< To open an object.

  // To read from one that is open.
  Index offset = 0;
  std::span<std::byte> out;

  std::optional<FileStamp> stamp;  ///< That the object must have. With it, the object's end needs no suffix range.
  bool omits_range = false;        ///< Since a redirect is expected.
};

struct Response {
  int status = 0;
  FileStamp stamp;   ///< The object's size, and a digest of its ETag.
  Range held;        ///< Which of the object's bytes came.
  Buffer bytes;      ///< Those bytes, unless the request had `out`.
  std::string text;  ///< A document, or the start of an error's body.
  std::string redirect;
  std::string host;  ///< That gave it.
  std::string bucket_region;
  bool is_from_azure = false;
  bool was_sized = true;     ///< False if the object's size was found by reading it to its end.
  bool lacks_bytes = false;  ///< The whole object was on offer, so only its stamp was taken. Ask for a plain range.

  [[nodiscard]] bool is_success() const { return status == kOk || status == kPartialContent; }
};

/// The stamp's number for a version of an object. Quotes around the ETag do not count: listings may omit them.
Index version_of(std::string_view etag);

/// The stamp's number for the date that a server gives an object. 0 for one that cannot be true.
constexpr Index ns_since_1970(Index seconds) {
  constexpr Index kLatestSeconds = 9'000'000'000;
  return seconds > 0 && seconds < kLatestSeconds ? seconds * 1'000'000'000 : 0;
}

}  // namespace gridstream::http
