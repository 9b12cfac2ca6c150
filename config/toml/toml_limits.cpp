#include "config/toml/toml_limits.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/numbers.hpp"

namespace gridstream {
namespace {

constexpr Index kMostKeyParts = 16;
constexpr Index kMostOpenBrackets = 16;

/// The length of the string that `text` begins with, quotes included.
std::size_t quoted_length(std::string_view text) {
  const char quote = text[0];
  const std::string triple(3, quote);
  const std::string_view closing = text.starts_with(triple) ? text.substr(0, 3) : text.substr(0, 1);
  for (std::size_t i = closing.size(); i < text.size(); ++i) {
    if (quote == '"' && text[i] == '\\') {
      ++i;
    } else if (text.substr(i).starts_with(closing)) {
      // A string of many lines may end in quotes of its own.
      return closing.size() == 1 ? i + 1 : std::min(text.find_first_not_of(quote, i), text.size());
    }
  }
  return text.size();
}

}  // namespace

void check_toml_depth(std::string_view text, const std::string& file) {
  Index key_parts = 1;
  Index open_brackets = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"' || letter == '\'') i += quoted_length(text.substr(i)) - 1;
    if (letter == '#') i = std::min(text.find('\n', i), text.size()) - 1;
    if (letter == '.') ++key_parts;
    if (letter == '=' || letter == ',' || letter == '\n') key_parts = 1;
    if (letter == '[' || letter == '{') ++open_brackets;
    if (letter == ']' || letter == '}') --open_brackets;
    if (key_parts <= kMostKeyParts && open_brackets <= kMostOpenBrackets) continue;

    const Index line = 1 + std::count(text.begin(), text.begin() + static_cast<Index>(i), '\n');
    if (key_parts > kMostKeyParts) {
      fail(ErrorCode::invalid_job, "{}:{}: a key has more than the limit of {} dotted parts; if it is text, quote it",
           file, line, kMostKeyParts);
    }
    fail(ErrorCode::invalid_job,
         "{}:{}: lists and tables nest deeper than the limit of {}; look for one that is left open", file, line,
         kMostOpenBrackets);
  }
}

}  // namespace gridstream
