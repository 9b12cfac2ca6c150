#include "config/toml/value_text.hpp"

#include <fmt/format.h>

#include <vector>

#include "core/text.hpp"

namespace gridstream {
namespace {

std::string toml_members(const Json& table, std::string_view separator) {
  std::vector<std::string> members;
  members.reserve(table.size());
  for (const auto& member : table.items())
    members.push_back(toml_string(member.key()) + " = " + toml_value(member.value()));
  return join(members, separator);
}

/// Without its point, a whole one would be read as an integer, which may be too large.
std::string toml_float(double number) {
  const std::string text = fmt::format("{}", number);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    const bool needs_escape = code < 0x20 || code == 0x7f || letter == '"' || letter == '\\';
    quoted += needs_escape ? fmt::format("\\u{:04x}", code) : std::string(1, letter);
  }
  return quoted + '"';
}

std::string toml_value(const Json& value) {
  if (value.is_string()) return toml_string(value.get_ref<const std::string&>());
  if (value.is_number_float()) return toml_float(value.get<double>());
  if (value.is_object()) return "{" + toml_members(value, ", ") + "}";
  if (!value.is_array()) return value.dump();
  std::vector<std::string> items;
  items.reserve(value.size());
  for (const Json& item : value) items.push_back(toml_value(item));
  return "[" + join(items, ", ") + "]";
}

std::string toml_document(const Json& table) { return toml_members(table, "\n"); }

}  // namespace gridstream
