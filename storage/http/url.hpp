#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gridstream::http {

/// An http:// or https:// URL, as libcurl splits it. Each part stays percent-encoded.
struct Url {
  std::string scheme;
  std::string login;  ///< "user:password", "user", or empty.
  std::string host;
  std::string port;  ///< Empty unless it was written.
  std::string path;
  std::string query;

  /// Empty if it is malformed, or has another scheme. "." and ".." in the path are resolved, as they are in a request.
  static std::optional<Url> parse(const std::string& text);

  // The parts are joined again without libcurl, whose setters turn "%2F" into "%2f", and so break a signature.

  /// As a request names it: "host", or "host:8080".
  [[nodiscard]] std::string authority() const;
  /// "https://host", the same for each spelling.
  [[nodiscard]] std::string origin() const;
  /// Those of the query, such as "id=7".
  [[nodiscard]] std::vector<std::string> parameters() const;
};

/// Whether it is "http" or "https".
bool is_web_scheme(std::string_view scheme);

/// Url::origin(). Empty unless it is a well-formed http:// or https:// URL.
std::string origin_of(const std::string& url);

/// Whether a request to it is encrypted, or never leaves this machine.
bool is_private_channel(const std::string& url);

/// Percent-encoded as a signature wants it: all but letters, digits, "-._~" and the marks that are `kept`.
std::string encode_value(std::string_view text, std::string_view kept = {});

/// The same, but slashes stay.
inline std::string encode_key(std::string_view key) { return encode_value(key, "/"); }

}  // namespace gridstream::http
