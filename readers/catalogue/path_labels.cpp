#include "readers/catalogue/path_labels.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace gridstream {
namespace {

std::string escaped_for_regex(char letter) {
  const bool is_special = std::string_view{R"(\^$.|?*+()[]{})"}.find(letter) != std::string_view::npos;
  return is_special ? std::string{'\\', letter} : std::string{letter};
}

/// The start of a glob, and the regular expression that matches the same.
struct GlobToken {
  std::size_t length;
  std::string expression;
};

/// `depth` counts the braces that are open.
GlobToken next_glob_token(std::string_view rest, Index& depth) {
  if (rest.starts_with("**/")) return {3, "(?:.*/)?"};
  if (rest[0] == '*') return {1, "[^/]*"};
  if (rest[0] == '?') return {1, "[^/]"};
  if (rest[0] == '\\' && rest.size() > 1) return {2, escaped_for_regex(rest[1])};
  if (const std::size_t end = rest.find(']', 2); rest[0] == '[' && end != std::string_view::npos) {
    std::string letters{rest.substr(0, end + 1)};
    if (letters[1] == '!') letters[1] = '^';
    return {end + 1, letters};
  }
  if (rest[0] == '{' && rest.find('}') != std::string_view::npos) {
    ++depth;
    return {1, "(?:"};
  }
  if (rest[0] == ',' && depth > 0) return {1, "|"};
  if (rest[0] == '}' && depth > 0) {
    --depth;
    return {1, ")"};
  }
  return {1, escaped_for_regex(rest[0])};
}

}  // namespace

LabelledGlob::LabelledGlob(const std::string& pattern, std::span<const std::string> names) : groups_(names.size()) {
  std::string expression;
  Index depth = 0;
  int groups = 0;
  for (std::string_view rest = pattern; !rest.empty();) {
    const auto is_next = [&](const std::string& name) { return rest.starts_with("{" + name + "}"); };
    if (const auto name = std::find_if(names.begin(), names.end(), is_next); name != names.end()) {
      int& group = groups_[name - names.begin()];
      expression += group > 0 ? fmt::format(R"((?:\{}))", group) : "([^/]+?)";
      if (group == 0) group = ++groups;
      glob_ += "?*";
      rest.remove_prefix(name->size() + 2);
      continue;
    }
    const GlobToken token = next_glob_token(rest, depth);
    expression += token.expression;
    glob_ += rest.substr(0, token.length);
    rest.remove_prefix(token.length);
  }
  try {
    expression_ = std::regex{expression + (pattern.ends_with('/') ? ".*" : "(?:/.*)?")};
  } catch (const std::regex_error&) {
    fail(ErrorCode::invalid_job, "{}: its brackets or braces are not closed; correct them", pattern);
  }
}

bool LabelledGlob::has_label(const std::string& pattern, const std::string& name) {
  return pattern.find("{" + name + "}") != std::string::npos;
}

std::optional<Labels> LabelledGlob::labels_of(const std::string& path) const {
  std::smatch match;
  if (!std::regex_match(path, match, expression_)) return std::nullopt;
  Labels labels;
  labels.reserve(groups_.size());
  for (const int group : groups_) labels.push_back(group > 0 ? match[group].str() : "");
  return labels;
}

}  // namespace gridstream
