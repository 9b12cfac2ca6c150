#pragma once

#include <vector>

#include "core/json.hpp"
#include "tools/command.hpp"

// Small helpers for turning the library's JSON reports into lines for people.

namespace gridstream::cli {

inline void print_json(const Json& json) { print(to_text(json) + "\n"); }

/// A string as itself, a whole number without a fraction, anything else as JSON.
inline std::string plain(const Json& value) {
  if (value.is_number_float()) return fmt::format("{:.7g}", value.get<double>());
  return value.is_string() ? value.get<std::string>() : value.dump();
}

inline std::vector<std::string> plain_items(const Json& list) {
  std::vector<std::string> items;
  for (const Json& item : list) items.push_back(plain(item));
  return items;
}

inline std::string plain(const Json& list, std::string_view separator) { return join(plain_items(list), separator); }

/// "10: member=r1, member=r2 and 8 more"
inline std::string members_in_words(const Json& members) {
  std::vector<std::string> all;
  for (const Json& member : members) {
    std::vector<std::string> labels;
    for (const auto& entry : member.items()) labels.push_back(entry.key() + "=" + plain(entry.value()));
    all.push_back(join(labels, " "));
  }
  return fmt::format("{}: {}", all.size(), abridge(all, 6));
}

/// The entry of a list that has this "name".
inline const Json& named(const Json& list, const std::string& name) {
  return *std::find_if(list.begin(), list.end(), [&](const Json& entry) { return entry.at("name") == name; });
}

}  // namespace gridstream::cli
