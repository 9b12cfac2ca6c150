#include "readers/formats/zarr/metadata/documents.hpp"

#include <algorithm>
#include <vector>

#include "core/advice.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream::zarr {
namespace {

// Parsed JSON takes many times the room of its text, so these limits are checked before parsing.
constexpr Index kDeepestJson = 64;
constexpr Index kMostJsonValues = Index{1} << 20;
constexpr Index kMostJsonKeys = Index{1} << 15;  ///< In one object.
constexpr Index kMostJsonTextBytes = 4 * kMiB;   ///< In the strings of one list or object.

[[noreturn]] void fail_past_limit(const std::string& shown, const std::string& limit) {
  fail(ErrorCode::unsupported,
       "{}: is past the limit of {} for metadata; move large attributes into arrays, or split the store", shown, limit);
}

/// The length of the quoted string at the start of `text`.
std::size_t string_length(std::string_view text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

/// A string, a bare word that strict JSON lacks, or else one character.
std::string_view next_token(std::string_view text) {
  if (text[0] == '"') return text.substr(0, string_length(text));
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (text[0] == word[0] && text.starts_with(word)) return word;
  }
  return text.substr(0, 1);
}

/// Quotes NaN and Infinity, and checks the limits.
std::string to_strict_json(std::string_view text, const std::string& shown) {
  struct Level {
    Index keys = 0;
    Index string_bytes = 0;
  };
  std::string strict;
  strict.reserve(text.size());
  std::vector<Level> levels(1);
  Index values = 0;
  while (!text.empty()) {
    const std::string_view token = next_token(text);
    text.remove_prefix(token.size());
    switch (token[0]) {
      case '[':
      case '{':
        levels.emplace_back();
        if (std::ssize(levels) > kDeepestJson + 1) fail_past_limit(shown, fmt::format("{} levels", kDeepestJson));
        break;
      case ']':
      case '}':
        if (levels.size() > 1) levels.pop_back();
        break;
      case ',':
        if (++values > kMostJsonValues) fail_past_limit(shown, fmt::format("{} values", kMostJsonValues));
        break;
      case ':':
        if (++levels.back().keys > kMostJsonKeys)
          fail_past_limit(shown, fmt::format("{} keys in an object", kMostJsonKeys));
        break;
      case '"':
        levels.back().string_bytes += std::ssize(token);
        if (levels.back().string_bytes > kMostJsonTextBytes)
          fail_past_limit(shown, format_bytes(kMostJsonTextBytes) + " of text in a list or an object");
        break;
      default: break;
    }
    const bool is_bare_word = token.size() > 1 && token[0] != '"';
    if (is_bare_word) strict += '"';
    strict += token;
    if (is_bare_word) strict += '"';
  }
  return strict;
}

}  // namespace

Json parse_document(std::string_view text, const std::string& shown) {
  Json document = Json::parse(to_strict_json(text, shown), nullptr, false);
  if (!document.is_object()) fail_as_damaged(shown, "is damaged: it is not a JSON object in UTF-8");
  return document;
}

std::optional<Json> read_document(const Location& location) {
  const auto object = location.open_if_present({.size_bytes = kMaxHeaderBytes, .is_all = true});
  if (!object) return std::nullopt;
  if (object->size_bytes() > kMaxHeaderBytes) fail_past_limit(location.shown, format_bytes(kMaxHeaderBytes));
  return parse_document(object->read_some(0, kMaxHeaderBytes), location.shown);
}

const Json& member(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found != object.end() ? *found : absent;
}

std::optional<Number> to_number(const Json& value) {
  if (value.is_number_unsigned()) return static_cast<Number>(value.get<std::uint64_t>());
  if (value.is_number_integer()) return static_cast<Number>(value.get<Index>());
  if (value.is_number()) return value.get<double>();
  if (value == "NaN") return std::numeric_limits<Number>::quiet_NaN();
  if (value == "Infinity") return std::numeric_limits<Number>::infinity();
  if (value == "-Infinity") return -std::numeric_limits<Number>::infinity();
  return std::nullopt;
}

Attribute to_attribute(const Json& value) {
  Attribute attribute{.type = DType::int64};
  const bool is_list = value.is_array();
  for (std::size_t i = 0; i < (is_list ? value.size() : 1); ++i) {
    const Json& item = is_list ? value[i] : value;
    const auto number = to_number(item);
    if (!number) return {.text = value.is_string() ? value.get<std::string>() : to_text(value, -1)};
    attribute.numbers.push_back(*number);
    if (!item.is_number_integer()) attribute.type = DType::float64;
  }
  return attribute;
}

Attributes to_attributes(const Json& object) {
  Attributes attributes;
  for (const auto& entry : object.items()) {
    if (object.is_object() && entry.key() != "gridstream") attributes.set(entry.key(), to_attribute(entry.value()));
  }
  return attributes;
}

}  // namespace gridstream::zarr
