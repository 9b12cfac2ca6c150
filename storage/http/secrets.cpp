#include "storage/http/secrets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "core/fail.hpp"
#include "core/function_ref.hpp"
#include "core/text.hpp"
#include "core/threads/mutex.hpp"
#include "core/values/hash.hpp"
#include "core/values/url_parts.hpp"

namespace gridstream::http {
namespace {

constexpr std::size_t kNone = std::string::npos;

struct Secrets {
  std::string login, query, tag;
};

/// Never forgotten, so that a forked child has them too.
struct KnownSecrets {
  /// A URL is listed before its plain form is handed out.
  Mutex mutex;
  std::map<std::string, Secrets, std::less<>> by_url GUARDED_BY(mutex);
};

KnownSecrets& known_secrets() {
  static auto* const known = new KnownSecrets;
  return *known;
}

std::string name_of(const std::string& parameter) { return lower(parameter.substr(0, parameter.find('='))); }

bool has_parameter(const Url& url, FunctionRef<bool(const std::string& name)> matches) {
  const std::vector<std::string> all = url.parameters();
  return std::any_of(all.begin(), all.end(), [&](const std::string& one) { return matches(name_of(one)); });
}

/// Those of S3, GCS and CloudFront, and plain tokens. They differ each time that a URL is signed.
bool is_part_of_signature(const std::string& name) {
  return name.starts_with("x-amz-") || name.starts_with("x-goog-") ||
         is_one_of(name, {"awsaccesskeyid", "googleaccessid", "signature", "expires", "policy", "key-pair-id", "token",
                          "access_token", "sig"});
}

/// The rest of Azure's token, for an account, a service or a user. Names this short mean that only beside `sig`.
bool is_part_of_azure_token(const std::string& name) {
  return is_one_of(name, {"sv",   "ss",    "srt",   "sr",     "sp",      "st",   "se",   "si",   "sip",  "spr",
                          "sdd",  "ses",   "skoid", "sktid",  "skt",     "ske",  "sks",  "skv",  "srh",  "srq",
                          "scid", "saoid", "suoid", "sduoid", "skdutid", "rscc", "rscd", "rsce", "rscl", "rsct"});
}

std::string tag_of(const Url& url) {
  constexpr std::size_t kDigits = 12;
  const bool is_from_azure = has_parameter(url, [](const std::string& name) { return name == "sig"; });
  std::vector<std::string> naming = url.parameters();
  std::erase_if(naming, [&](const std::string& parameter) {
    const std::string name = name_of(parameter);
    const bool tells_browser_to_save = parameter == "download=true";
    return is_part_of_signature(name) || (is_from_azure && is_part_of_azure_token(name)) || tells_browser_to_save;
  });
  return naming.empty() ? "" : "#" + Digest{}.add(join(naming, "&")).hex().substr(0, kDigits);
}

/// A "#" in a path that someone has typed is part of a name.
Url parse_typed(std::string url) {
  for (std::size_t at = url.find('#'); at < url.find('?'); at = url.find('#')) url.replace(at, 1, encode_value("#"));
  std::optional<Url> parts = Url::parse(url);
  // It is not shown, since nothing tells where its secrets are.
  if (!parts)
    fail(ErrorCode::invalid_job, "a URL is not well-formed; check its host and port, and encode its password");
  return std::move(*parts);
}

/// People type a path either encoded or plain, so only what cannot stand in a URL is encoded.
std::string encode_typed_path(std::string_view path) {
  const std::string encoded = encode_value(path, "/%!$&'()*+,;=:@");
  const auto is_hex = [&](std::size_t at) { return at < encoded.size() && std::isxdigit(encoded[at]) != 0; };
  std::string whole;
  for (std::size_t at = 0; at < encoded.size(); ++at) {
    whole += encoded[at];
    if (encoded[at] == '%' && !(is_hex(at + 1) && is_hex(at + 2))) whole += "25";
  }
  return whole;
}

/// People paste a password as it is, and AWS's secret keys often hold a slash. That would end the host too early, and
/// the rest would be shown. Such text is no URL yet, and is known by a port that is no number.
std::string with_password_encoded(const std::string& url) {
  const UrlParts outline = split_url(url);
  const std::size_t host = outline.root.size() - outline.host.size();
  const std::string_view authority = outline.host.substr(0, outline.host.find_first_of("?#"));
  const std::size_t colon = authority.find(':');
  const std::size_t user_end = url.find('@', host);
  if (colon == kNone || user_end == kNone || authority.find_first_of("@[") != kNone) return url;
  if (parse_integer(authority.substr(colon + 1))) return url;
  return url.substr(0, host) + encode_value(url.substr(host, user_end - host), ":%") + url.substr(user_end);
}

/// Those of the URL itself, or else of the nearest folder above it that has some. The URL loses their tag.
Secrets take_secrets_of(std::string& url) {
  KnownSecrets& known = known_secrets();
  const MutexLock lock{known.mutex};
  for (std::size_t end = url.size(); end != kNone && end > 0; end = url.rfind('/', end - 1)) {
    const auto found = known.by_url.find(std::string_view{url}.substr(0, end));
    if (found == known.by_url.end()) continue;
    url.erase(end - found->second.tag.size(), found->second.tag.size());
    return found->second;
  }
  return {};
}

}  // namespace

bool is_signed(const Url& url) { return has_parameter(url, &is_part_of_signature); }

bool has_secrets(const Url& url) {
  const auto is_secret = [](const std::string& name) {
    const auto words = {"key", "token", "secret", "pass", "auth", "sig"};
    return std::any_of(words.begin(), words.end(), [&](const char* word) { return name.find(word) != kNone; });
  };
  return !url.login.empty() || is_signed(url) || has_parameter(url, is_secret);
}

std::string without_secrets(const std::string& written) {
  const std::string url = with_password_encoded(written);
  const UrlParts outline = split_url(url);
  const std::size_t host = outline.root.size() - outline.host.size();
  const std::string scheme = lower(url.substr(0, host));
  // A bucket's keys may hold "?", and so may globs.
  if (!is_web_scheme(lower(outline.scheme))) return scheme + url.substr(host + (outline.host.rfind('@') + 1));
  // A glob need not be a well-formed URL.
  if (url.find_first_of("?@") == kNone) return scheme + url.substr(host);
  const Url parts = parse_typed(url);
  if (parts.login.empty() && url.find('?') == kNone) return scheme + url.substr(host);

  Secrets secrets{parts.login, parts.query, tag_of(parts)};
  std::string plain =
      fmt::format("{}{}{}{}{}", scheme, parts.host, parts.port.empty() ? "" : ":", parts.port, parts.path);
  while (plain.ends_with('/')) plain.pop_back();
  plain += secrets.tag;
  KnownSecrets& known = known_secrets();
  const MutexLock lock{known.mutex};
  known.by_url[plain] = std::move(secrets);
  return plain;
}

std::string with_secrets(const std::string& url) {
  std::string plain = url;
  const Secrets secrets = take_secrets_of(plain);
  const Url parts = parse_typed(plain);
  return fmt::format("{}://{}{}{}{}{}{}", parts.scheme, secrets.login, secrets.login.empty() ? "" : "@",
                     parts.authority(), encode_typed_path(parts.path), secrets.query.empty() ? "" : "?", secrets.query);
}

std::string tag_at_end(const std::string& url) {
  KnownSecrets& known = known_secrets();
  const MutexLock lock{known.mutex};
  const auto found = known.by_url.find(url);
  return found != known.by_url.end() ? found->second.tag : "";
}

void share_secrets(const std::string& url, const std::string& other) {
  KnownSecrets& known = known_secrets();
  const MutexLock lock{known.mutex};
  const auto found = known.by_url.find(url);
  if (found != known.by_url.end() && origin_of(url) == origin_of(other) && other.ends_with(found->second.tag))
    known.by_url[other] = found->second;
}

}  // namespace gridstream::http
