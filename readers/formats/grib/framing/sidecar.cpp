#include "readers/formats/grib/framing/sidecar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/json.hpp"
#include "core/text.hpp"
#include "gridstream/error.hpp"

namespace gridstream::grib {
namespace {

/// "500 mb" -> "mb", "7 hour fcst" -> "hour fcst", "6-9 hour acc fcst" -> "3 hour acc fcst", "ENS=+4" -> "ENS". Other
/// heights and the lengths of windows stay, since names go by them.
std::string general_form(const std::string& part) {
  if (part.starts_with("ENS=")) return "ENS";
  const std::size_t space = part.find(' ');
  if (space == std::string::npos) return part;
  const std::string first = part.substr(0, space);
  std::string rest = part.substr(space + 1);
  if (is_one_of(rest, {"mb", "hybrid level", "hour fcst", "min fcst"}) && parse_number(first)) return rest;
  const auto ends = split(first, "-");
  if (ends.size() != 2 || !rest.ends_with(" fcst")) return part;
  const auto begin = parse_integer(ends[0]);
  const auto end = parse_integer(ends[1]);
  return begin && end ? fmt::format("{} {}", *end - *begin, rest) : part;
}

/// "12.1:3400:d=2024010100:UGRD:10 m above ground:6 hour fcst:".
std::optional<ListedMessage> parse_idx_line(const std::string& line) {
  std::vector<std::string> parts = split(line, ":");
  const auto begin = parts.size() >= 5 && parts[2].starts_with("d=") ? parse_integer(parts[1]) : std::nullopt;
  if (!begin) return std::nullopt;
  std::transform(parts.begin(), parts.end(), parts.begin(), general_form);
  return ListedMessage{.begin = *begin, .subject = join(std::span{parts}.subspan(3), ":")};
}

/// {"param": "t", "levtype": "pl", "levelist": "500", "step": "6", "_offset": 3400, "_length": 609046}.
std::optional<ListedMessage> parse_index_line(const std::string& line) {
  constexpr std::size_t kLongestLine = 4 * kKiB;
  if (line.size() > kLongestLine) return std::nullopt;
  Json entry = Json::parse(line, nullptr, false);
  if (!entry.is_object() || !entry.contains("param") || !entry["_offset"].is_number_integer()) return std::nullopt;
  const auto begin = entry["_offset"].get<Index>();
  if (entry["levtype"] == "pl" || entry["levtype"] == "ml") entry.erase("levelist");
  for (const char* key : {"_offset", "_length", "date", "time", "step", "number"}) entry.erase(key);
  return ListedMessage{.begin = begin, .subject = to_text(entry, -1)};
}

}  // namespace

std::vector<ListedMessage> parse_sidecar(std::string_view text) {
  std::vector<ListedMessage> messages;
  for (const std::string& line : split(text, "\r\n")) {
    auto message = line.starts_with('{') ? parse_index_line(line) : parse_idx_line(line);
    if (!message || message->begin < 0 || message->begin > kHuge) return {};
    messages.push_back(std::move(*message));
  }
  std::stable_sort(messages.begin(), messages.end(),
                   [](const ListedMessage& a, const ListedMessage& b) { return a.begin < b.begin; });
  std::vector<ListedMessage> distinct;
  for (ListedMessage& message : messages) {
    if (distinct.empty() || distinct.back().begin != message.begin) {
      distinct.push_back(std::move(message));
    } else {
      ++distinct.back().maps;
      distinct.back().subject += "\n" + message.subject;
    }
  }
  return distinct;
}

std::vector<ListedMessage> read_sidecar(const Location& file, FunctionRef<void(std::string_view)> note) {
  constexpr Index kLongestBytes = 8 * kMiB;
  using Endings = std::pair<std::string_view, std::string_view>;
  constexpr std::array kEndings{Endings{"", ".idx"}, Endings{".grib2", ".index"}, Endings{".grib", ".index"},
                                Endings{"", ".index"}};
  std::string obstacle;
  for (const auto& [own_ending, ending] : kEndings) {
    const std::optional<Location> place = file.beside(own_ending, ending);
    try {
      const auto list = place ? place->open_if_present({.size_bytes = 128 * kKiB}) : nullptr;
      if (list && list->size_bytes() <= kLongestBytes) return parse_sidecar(list->read_some(0, kLongestBytes));
    } catch (const Error& error) {
      // Some services refuse what they lack, so the next may still be there.
      if (error.code() == ErrorCode::interrupted) throw;
      const std::string_view message = error.what();
      if (obstacle.empty()) obstacle = message.substr(std::min(message.find(": ") + 2, message.size()));
    }
  }
  // Without the file's name, so that it is said once for a whole archive.
  if (!obstacle.empty()) {
    note(fmt::format("a remote GRIB file opens with a request for each message, since its .idx cannot be read: {}",
                     obstacle));
  }
  return {};
}

}  // namespace gridstream::grib
