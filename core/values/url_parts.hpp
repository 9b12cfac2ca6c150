#pragma once

#include <string_view>

// The outline of a location that is written as a URL, whatever its scheme. Most are no URLs that libcurl could split:
// the key of a bucket is plain text, in which "?", "#" and "%" mean nothing, and a glob has braces. What is sent over
// HTTP is split by libcurl, in storage/http/url.hpp.

namespace gridstream {

/// Views of "s3://bucket/a/b".
struct UrlParts {
  std::string_view scheme;  ///< "s3".
  std::string_view host;    ///< "bucket": all that comes before the next slash.
  std::string_view root;    ///< "s3://bucket".
  std::string_view key;     ///< "a/b".
};

/// All are empty for a plain path.
constexpr UrlParts split_url(std::string_view written) {
  constexpr std::string_view kMark = "://";
  const std::size_t mark = written.find(kMark);
  if (mark == std::string_view::npos || mark == 0 || written.find('/') < mark) return {};
  const std::string_view root = written.substr(0, written.find('/', mark + kMark.size()));
  return {.scheme = written.substr(0, mark),
          .host = root.substr(mark + kMark.size()),
          .root = root,
          .key = root.size() < written.size() ? written.substr(root.size() + 1) : std::string_view{}};
}

/// Whether `written` begins with a scheme, such as "s3://".
constexpr bool is_url(std::string_view written) { return !split_url(written).scheme.empty(); }

}  // namespace gridstream
