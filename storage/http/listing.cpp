#include "storage/http/listing.hpp"

#include <pugixml.hpp>

#include "core/fail.hpp"
#include "core/values/dates.hpp"
#include "storage/http/exchange.hpp"
#include "storage/http/url.hpp"

namespace gridstream::http {
namespace {

/// 0 if the text is no date.
Index upload_ns(std::string_view text) {
  const std::optional<Date> date = parse_date(text);
  return date ? ns_since_1970(to_time(*date, Calendar::standard).value_or(0) / kSecond) : 0;
}

}  // namespace

ListingPage list_page(const Service& service, const Location& folder, const ListingQuery& query) {
  std::string inside = BucketKey{folder}.key;
  if (!inside.empty() && !inside.ends_with('/')) inside += '/';
  std::string text;
  const auto ask_for = [&](std::string_view name, std::string_view value) {
    text += fmt::format("{}{}={}", text.empty() ? '?' : '&', name, encode_value(value));
  };
  if (!query.token.empty()) ask_for("continuation-token", query.token);
  if (!query.is_deep) ask_for("delimiter", "/");
  ask_for("list-type", "2");
  ask_for("max-keys", "1000");
  ask_for("prefix", inside + query.prefix);
  Response response = ask_and_wait(service, folder, text, {});
  if (response.status == kUnauthorized || response.status == kForbidden) {
    return {.is_refused = true, .refusal = std::move(response)};
  }
  if (!response.is_success()) fail_with_answer(service, folder, response);

  pugi::xml_document document;
  const bool is_xml = document.load_buffer(response.text.data(), response.text.size());
  const pugi::xml_node result = document.child("ListBucketResult");
  ListingPage page{.next = result.child_value("NextContinuationToken")};
  const bool is_truncated = result.child("IsTruncated").text().as_bool();
  if (!is_xml || !result || (is_truncated && (page.next.empty() || page.next == query.token))) {
    fail(ErrorCode::io, "{}: the server's answer is not a whole listing; check the endpoint", folder.shown);
  }
  if (!is_truncated) page.next.clear();
  const auto add = [&](std::string_view key, const Status& status) {
    page.has_keys = true;
    if (status.kind == Status::Kind::folder && key.ends_with('/')) key.remove_suffix(1);
    if (key.size() > inside.size()) page.entries.push_back({std::string{key.substr(inside.size())}, status});
  };
  for (const pugi::xml_node& object : result.children("Contents")) {
    add(object.child_value("Key"), {Status::Kind::object,
                                    {object.child("Size").text().as_llong(), version_of(object.child_value("ETag")),
                                     upload_ns(object.child_value("LastModified"))}});
  }
  for (const pugi::xml_node& inner : result.children("CommonPrefixes")) {
    add(inner.child_value("Prefix"), {Status::Kind::folder});
  }
  return page;
}

}  // namespace gridstream::http
