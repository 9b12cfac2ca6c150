#include "storage/http/service.hpp"

#include <algorithm>
#include <map>
#include <pugixml.hpp>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads/launch.hpp"
#include "core/threads/mutex.hpp"
#include "storage/background.hpp"
#include "storage/http/aws/credentials.hpp"
#include "storage/http/secrets.hpp"

namespace gridstream::http {
namespace {

bool is_plain_word(std::string_view text) { return !text.empty() && encode_value(text) == text; }

/// Empty unless it is one plain word.
std::string word_in_error(const Response& response, const char* element) {
  constexpr std::size_t kLongestWord = 48;
  pugi::xml_document document;
  document.load_buffer(response.text.data(), response.text.size());
  const std::string word = document.child("Error").child_value(element);
  return is_plain_word(word) && word.size() <= kLongestWord ? word : "";
}

/// An endpoint without a scheme gets `scheme`.
std::string url_in_bucket(std::string endpoint, std::string_view scheme, const BucketKey& place) {
  if (!is_url(endpoint)) endpoint.insert(0, scheme);
  return join_path(endpoint, place.bucket) + "/" + encode_key(place.key);
}

class WebService final : public Service {
 public:
  [[nodiscard]] Address address_of(const Location& object) const override {
    Address address{.url = with_secrets(object.path)};
    if (is_host_of_http_token(address.url) && is_private_channel(address.url))
      address.bearer_token = bearer_token("GRIDSTREAM_HTTP_TOKEN");
    return address;
  }

  [[nodiscard]] bool has_buckets() const override { return false; }

  [[nodiscard]] std::string advice_on_refusal(const Response& response) const override {
    return fmt::format(
        "check the URL, and renew it if it is presigned; to sign in over https://, give 'machine {}' a login and a "
        "password in ~/.netrc, or set GRIDSTREAM_HTTP_TOKEN to a token and GRIDSTREAM_HTTP_TOKEN_HOST to the URL's "
        "host",
        response.host);
  }
};

class GsService final : public Service {
 public:
  [[nodiscard]] Address address_of(const Location& object) const override {
    const std::string emulator = environment("STORAGE_EMULATOR_HOST");
    const std::string endpoint = emulator.empty() ? "https://storage.googleapis.com" : emulator;
    const BucketKey place{object};
    Address address{.url = url_in_bucket(endpoint, "http://", place)};
    if (pays_for("gs://" + place.bucket)) address.paying_project = paying_project();
    if (is_private_channel(address.url)) address.bearer_token = bearer_token("GRIDSTREAM_GS_TOKEN");
    return address;
  }

  [[nodiscard]] std::string advice_on_refusal(const Response& response) const override {
    if (error_code_of(response) == "UserProjectMissing") {
      return "this bucket's reader pays; if you will, add it to GRIDSTREAM_PAY_FOR as gs://BUCKET, and set "
             "GRIDSTREAM_GS_PROJECT to the project to bill";
    }
    return "check the URL, and for private data set GRIDSTREAM_GS_TOKEN_COMMAND='gcloud auth print-access-token'";
  }
};

struct BucketRegions {
  /// A bucket has the region that the service last named for it.
  Mutex mutex;
  std::map<std::pair<std::string, std::string>, std::string> by_endpoint_and_bucket GUARDED_BY(mutex);
};

class S3Service final : public Service {
 public:
  [[nodiscard]] Address address_of(const Location& object) const override {
    const BucketKey place{object};
    AwsSettings settings = aws_settings();
    {
      auto& regions = of_this_process<BucketRegions>();
      const MutexLock lock{regions.mutex};
      const auto known = regions.by_endpoint_and_bucket.find({settings.endpoint, place.bucket});
      if (known != regions.by_endpoint_and_bucket.end()) settings.region = known->second;
    }
    if (!is_plain_word(settings.region)) {
      fail(ErrorCode::invalid_job, "AWS_REGION: '{}' is not a region; give one such as us-east-1", settings.region);
    }
    return {.url = url_of(place, settings),
            .keys = std::move(settings.keys),
            .region = settings.region,
            .reader_pays = pays_for("s3://" + place.bucket)};
  }

  bool learn_from(const Location& location, const Address& used, const Response& response) const override {
    if (response.is_success()) return false;
    const std::string region =
        response.bucket_region.empty() ? word_in_error(response, "Region") : response.bucket_region;
    if (!is_plain_word(region) || region == used.region) return false;
    const std::pair key{aws_settings().endpoint, BucketKey{location}.bucket};
    auto& regions = of_this_process<BucketRegions>();
    const MutexLock lock{regions.mutex};
    regions.by_endpoint_and_bucket[key] = region;
    return true;
  }

  [[nodiscard]] std::string advice_on_refusal(const Response& /*response*/) const override {
    if (aws_settings().keys.id.empty()) {
      return "the request was unsigned, so check the URL, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
             "AWS_PROFILE";
    }
    return "check the URL, and that your AWS keys are current and may read and list the bucket; for public data, set "
           "AWS_NO_SIGN_REQUEST=YES; if its reader pays, and you will, add it to GRIDSTREAM_PAY_FOR as s3://BUCKET";
  }

 private:
  static std::string url_of(const BucketKey& place, const AwsSettings& settings) {
    if (!settings.endpoint.empty()) return url_in_bucket(settings.endpoint, "https://", place);
    const std::string host =
        fmt::format("s3.{}.amazonaws.com{}", settings.region, settings.region.starts_with("cn-") ? ".cn" : "");
    // The certificate covers one more label of a host's name, and no more.
    const bool fits_in_host =
        place.bucket.find_first_of("._") == std::string::npos && lower(place.bucket) == place.bucket;
    if (!fits_in_host) return url_in_bucket(host, "https://", place);
    return fmt::format("https://{}.{}/{}", place.bucket, host, encode_key(place.key));
  }
};

}  // namespace

BucketKey::BucketKey(const Location& location) {
  const UrlParts url = split_url(location.path);
  bucket = url.host;
  key = url.key;
  if (!is_plain_word(bucket)) {
    fail(ErrorCode::invalid_job, "{}: does not name one bucket; write it as {}://BUCKET/KEY", location.shown,
         url.scheme);
  }
}

const Service& web_service() { return of_this_process<WebService>(); }
const Service& s3_service() { return of_this_process<S3Service>(); }
const Service& gs_service() { return of_this_process<GsService>(); }

std::string error_code_of(const Response& response) { return word_in_error(response, "Code"); }

void fail_with_answer(const Service& service, const Location& location, const Response& response) {
  const std::string code = error_code_of(response);
  const std::string answer = fmt::format("{}{}{}", response.status, code.empty() ? "" : " ", code);
  if (response.status == kNotFound) {
    fail(ErrorCode::not_found, "{}: was not found ({}); check the URL", location.shown, answer);
  }
  if (response.status == kUnauthorized || response.status == kForbidden ||
      is_one_of(code, {"ExpiredToken", "UserProjectMissing"})) {
    fail(ErrorCode::io, "{}: access is refused ({}); {}", location.shown, answer, service.advice_on_refusal(response));
  }
  fail(ErrorCode::io, "{}: the server answered {}; check the URL and the endpoint", location.shown, answer);
}

}  // namespace gridstream::http
