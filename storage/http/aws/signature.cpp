#include "storage/http/aws/signature.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "storage/http/url.hpp"

namespace gridstream::http {
namespace {

using Sha256 = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

const unsigned char* bytes_in(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

std::string in_hex(const Sha256& digest) { return fmt::format("{:02x}", fmt::join(digest, "")); }

void require_digest(const unsigned char* result) {
  if (result == nullptr) fail(ErrorCode::io, "OpenSSL has no SHA-256 to sign for S3 with; check OPENSSL_CONF");
}

std::string sha256_in_hex(std::string_view text) {
  Sha256 digest{};
  require_digest(SHA256(bytes_in(text), text.size(), digest.data()));
  return in_hex(digest);
}

template <class Key>
Sha256 hmac_of(const Key& key, std::string_view text) {
  Sha256 digest{};
  require_digest(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes_in(text), text.size(),
                      digest.data(), nullptr));
  return digest;
}

}  // namespace

std::vector<std::string> signing_headers(const Address& address, std::time_t now) {
  const Url url = Url::parse(address.url).value();
  const std::string time = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(now));
  const std::string day = time.substr(0, time.find('T'));
  const std::string no_body = sha256_in_hex("");
  std::map<std::string, std::string> headers{
      {"host", url.authority()}, {"x-amz-content-sha256", no_body}, {"x-amz-date", time}};
  if (address.reader_pays) headers["x-amz-request-payer"] = "requester";
  if (!address.keys.session_token.empty()) headers["x-amz-security-token"] = address.keys.session_token;

  std::vector<std::string> lines;
  std::vector<std::string> names;
  for (const auto& [name, value] : headers) {
    lines.push_back(fmt::format("{}:{}", name, trim(value)));
    names.push_back(name);
  }
  std::vector<std::string> parameters = url.parameters();
  std::sort(parameters.begin(), parameters.end());
  const std::string request = fmt::format("GET\n{}\n{}\n{}\n\n{}\n{}", url.path, join(parameters, "&"),
                                          join(lines, "\n"), join(names, ";"), no_body);

  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, address.region);
  const Sha256 key =
      hmac_of(hmac_of(hmac_of(hmac_of("AWS4" + address.keys.secret, day), address.region), "s3"), "aws4_request");
  const Sha256 signature =
      hmac_of(key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, sha256_in_hex(request)));
  for (std::string& line : lines) line.insert(line.find(':') + 1, " ");
  lines.push_back(fmt::format("Authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                              address.keys.id, scope, join(names, ";"), in_hex(signature)));
  return lines;
}

}  // namespace gridstream::http
