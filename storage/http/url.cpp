#include "storage/http/url.hpp"

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "core/text.hpp"

namespace gridstream::http {
namespace {

using CurlText = std::unique_ptr<char, void (*)(void*)>;

}  // namespace

std::optional<Url> Url::parse(const std::string& text) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed{curl_url(), curl_url_cleanup};
  if (curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(), CURLU_ALLOW_SPACE) != CURLUE_OK) return std::nullopt;
  const auto part = [&](CURLUPart name) -> std::string {
    char* found = nullptr;
    return curl_url_get(parsed.get(), name, &found, 0) == CURLUE_OK ? CurlText{found, curl_free}.get() : "";
  };
  Url url{.scheme = lower(part(CURLUPART_SCHEME)),
          .login = part(CURLUPART_USER),
          .host = part(CURLUPART_HOST),
          .port = part(CURLUPART_PORT),
          .path = part(CURLUPART_PATH),
          .query = part(CURLUPART_QUERY)};
  if (const std::string password = part(CURLUPART_PASSWORD); !password.empty()) url.login += ":" + password;
  return is_web_scheme(url.scheme) ? std::optional{std::move(url)} : std::nullopt;
}

std::string Url::authority() const {
  const bool is_usual_port = port.empty() || port == (scheme == "https" ? "443" : "80");
  return is_usual_port ? host : fmt::format("{}:{}", host, port);
}

std::string Url::origin() const { return fmt::format("{}://{}", scheme, lower(authority())); }

std::vector<std::string> Url::parameters() const { return split(query, "?&"); }

bool is_web_scheme(std::string_view scheme) { return is_one_of(scheme, {"http", "https"}); }

std::string origin_of(const std::string& url) {
  const std::optional<Url> parts = Url::parse(url);
  return parts ? parts->origin() : "";
}

bool is_private_channel(const std::string& url) {
  const std::optional<Url> parts = Url::parse(url);
  return parts && (parts->scheme == "https" || is_one_of(lower(parts->host), {"127.0.0.1", "localhost", "[::1]"}));
}

std::string encode_value(std::string_view text, std::string_view kept) {
  std::string encoded;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find_first_of(kept), text.size());
    if (length == 0) {
      encoded += text.front();
      text.remove_prefix(1);
      continue;
    }
    const CurlText escaped{curl_easy_escape(nullptr, text.data(), static_cast<int>(length)), curl_free};
    if (!escaped) throw std::bad_alloc{};
    encoded += escaped.get();
    text.remove_prefix(length);
  }
  return encoded;
}

}  // namespace gridstream::http
