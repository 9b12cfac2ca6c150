#include "storage/http/aws/aws_files.hpp"

#include <filesystem>
#include <fstream>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream::http {
namespace {

/// `[profile  "my lab"]` -> "profile my lab".
std::string name_of_section(std::string_view line) {
  return join(split(line.substr(1, line.find(']') - 1), " \t\"'"), " ");
}

}  // namespace

std::optional<AwsSection> read_aws_section(const std::string& path, const std::string& name) {
  std::ifstream file{path};
  // Going on without it could send requests to another server than it names.
  if (std::error_code ignored; !file && std::filesystem::exists(path, ignored))
    fail(ErrorCode::io, "{}: cannot read these AWS settings; check the file's permissions", path);
  std::optional<AwsSection> section;
  bool is_inside = false;
  std::string outer_key;  // The last that had no value, such as "s3".
  std::size_t outer_indent = 0;
  for (std::string raw; std::getline(file, raw);) {
    const std::string_view line = trim(raw);
    if (line.starts_with('[')) {
      is_inside = name_of_section(line) == name;
      if (is_inside && !section) section.emplace();
      outer_key.clear();
      continue;
    }
    const std::size_t mark = line.find_first_of("=:");
    if (!is_inside || line.starts_with('#') || line.starts_with(';') || mark == std::string_view::npos) continue;
    const std::string key = lower(trim(line.substr(0, mark)));
    const std::string_view value = trim(line.substr(mark + 1));
    const std::size_t indent = raw.find_first_not_of(" \t");
    if (!outer_key.empty() && indent > outer_indent) {
      (*section)[fmt::format("{}.{}", outer_key, key)] = value;
      continue;
    }
    (*section)[key] = value;
    outer_key = value.empty() ? key : "";
    outer_indent = indent;
  }
  return section;
}

}  // namespace gridstream::http
