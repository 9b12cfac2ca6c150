#include "core/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <iterator>
#include <numeric>

#include "core/values/dates.hpp"

namespace gridstream {
namespace {

/// Edits between two words; swapping neighbours counts as one.
Index edit_distance(std::string_view a, std::string_view b) {
  std::vector<Index> older(b.size() + 1);
  std::vector<Index> previous(b.size() + 1);
  std::vector<Index> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (Index i = 1; i <= std::ssize(a); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (Index j = 1; j <= std::ssize(b); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

template <class Number>
std::optional<Number> parse_whole(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::string lower(std::string_view text) {
  std::string result{text};
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank{" \t\r\n\0", 5};
  const auto first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const auto end = std::min(text.find_first_of(separators), text.size());
    if (const auto part = trim(text.substr(0, end)); !part.empty()) parts.emplace_back(part);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::find(choices.begin(), choices.end(), text) != choices.end();
}

std::optional<double> parse_number(std::string_view text) { return parse_whole<double>(text); }
std::optional<Index> parse_integer(std::string_view text) { return parse_whole<Index>(text); }

Index parse_hex(std::string_view digits) {
  std::uint64_t bits = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), bits, 16);
  return static_cast<Index>(bits);
}

bool is_plain_name(std::string_view text) {
  return !text.empty() && lower(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string::npos;
}

std::string decode_text(std::string_view bytes) {
  std::string text;
  utf8::replace_invalid(bytes.begin(), bytes.end(), std::back_inserter(text));
  return text;
}

std::optional<std::string> from_utf32(std::u32string_view code_points) {
  std::string text;
  try {
    utf8::utf32to8(code_points.begin(), code_points.end(), std::back_inserter(text));
  } catch (const utf8::exception&) {
    return std::nullopt;
  }
  return text;
}

int utf8_length(std::string_view text) {
  const char* end = text.data();
  try {
    utf8::next(end, text.data() + text.size());
  } catch (const utf8::exception&) {
    return 0;
  }
  return static_cast<int>(end - text.data());
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto first = static_cast<unsigned char>(text[0]);
    const int length = utf8_length(text);
    const bool control =
        first < 0x20 || first == 0x7f || (length == 2 && first == 0xc2 && static_cast<unsigned char>(text[1]) < 0xa0);
    const bool escaped = length == 0 || control;
    result += escaped ? fmt::format("\\x{:02x}", first) : std::string{text.substr(0, length)};
    text.remove_prefix(escaped ? 1 : length);
  }
  return result;
}

std::string abridge(std::span<const std::string> names, Index most) {
  if (std::ssize(names) <= most) return join(names, ", ");
  return fmt::format("{} and {} more", join(names.first(most), ", "), std::ssize(names) - most);
}

std::string suggest(std::string_view wrong, std::span<const std::string> choices) {
  if (choices.empty()) return "there are none";
  const std::string wanted = lower(wrong);
  std::vector<std::pair<Index, std::string>> near;
  for (const std::string& choice : choices) {
    const std::string known = lower(choice);
    const Index distance = edit_distance(wanted, known);
    const bool part = std::min(wanted.size(), known.size()) >= 3 &&
                      (known.find(wanted) != std::string::npos || wanted.starts_with(known));
    if (part || distance <= std::max<Index>(1, std::ssize(wanted) / 3)) near.emplace_back(distance, choice);
  }
  if (near.empty()) return "choose from " + abridge(choices, 20);
  std::sort(near.begin(), near.end());
  std::vector<std::string> quoted;
  for (Index i = 0; i < std::min<Index>(std::ssize(near), 3); ++i) quoted.push_back("'" + near[i].second + "'");
  return fmt::format("did you mean {}?", join(quoted, " or "));
}

std::string count_of(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_bytes(Index bytes) {
  if (bytes < kKiB) return fmt::format("{} B", bytes);
  if (bytes < kMiB) return fmt::format("{:.1f} KiB", ratio(bytes, kKiB));
  if (bytes < kGiB) return fmt::format("{:.1f} MiB", ratio(bytes, kMiB));
  return fmt::format("{:.1f} GiB", ratio(bytes, kGiB));
}

std::string format_setting(Index bytes) {
  if (bytes < kMiB) return fmt::format("{}KiB", ceil_div(bytes, kKiB));
  if (bytes % kGiB == 0) return fmt::format("{}GiB", bytes / kGiB);
  return fmt::format("{}MiB", ceil_div(bytes, kMiB));
}

std::string format_duration(Index microseconds) {
  constexpr std::array<std::pair<Index, const char*>, 4> kUnits{
      {{kDay, "d"}, {kHour, "h"}, {kMinute, "min"}, {kSecond, "s"}}};
  if (microseconds == 0) return "0h";
  for (const auto& [length, unit] : kUnits) {
    if (microseconds % length == 0) return fmt::format("{}{}", microseconds / length, unit);
  }
  return fmt::format("{}s", ratio(microseconds, kSecond));
}

}  // namespace gridstream
