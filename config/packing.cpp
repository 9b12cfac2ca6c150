#include "config/packing.hpp"

#include <algorithm>
#include <cmath>

#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/packing.hpp"

namespace gridstream {
namespace {

enum class PackingKey { scale, offset, missing, valid, vars };

[[noreturn]] void reject_packing(std::string_view text) {
  fail(ErrorCode::invalid_job,
       "'{}' is not a packing; write it like scale=0.01,offset=0,missing=-999,valid=0:100,vars=a", text);
}

void set_packing_value(StatedPacking& packing, PackingKey key, const std::string& value, std::string_view text) {
  const auto number = [&](const std::string& word) {
    const auto parsed = parse_number(word);
    if (!parsed) reject_packing(text);
    return *parsed;
  };
  switch (key) {
    case PackingKey::scale: packing.scale = number(value); break;
    case PackingKey::offset: packing.offset = number(value); break;
    case PackingKey::missing:
      if (!packing.missing) packing.missing.emplace();
      if (lower(value) != "none") packing.missing->push_back(number(value));
      break;
    case PackingKey::valid: {
      const auto ends = split(value, ":");
      if (ends.size() != 2) reject_packing(text);
      packing.valid = {number(ends[0]), number(ends[1])};
      break;
    }
    case PackingKey::vars: packing.vars.push_back(value); break;
  }
}

}  // namespace

StatedPacking parse_packing(std::string_view text) {
  StatedPacking packing;
  std::optional<PackingKey> key;
  for (const std::string& part : split(text, ",")) {
    const auto words = split(part, "=");
    if (words.size() == 2) {
      key = parse_choice<PackingKey>(words[0], {"scale", "offset", "missing", "valid", "vars"});
    } else if (words.size() != 1 || (key != PackingKey::missing && key != PackingKey::vars)) {
      reject_packing(text);  // Only those two are lists.
    }
    if (key) set_packing_value(packing, *key, words.back(), text);
  }
  return packing;
}

std::string format_packing(const StatedPacking& packing) {
  std::vector<std::string> parts;
  if (packing.scale) parts.push_back(fmt::format("scale={}", *packing.scale));
  if (packing.offset) parts.push_back(fmt::format("offset={}", *packing.offset));
  if (packing.missing) {
    std::vector<std::string> values;
    for (const double value : *packing.missing) values.push_back(fmt::format("{}", value));
    parts.push_back("missing=" + (values.empty() ? "none" : join(values, ",")));
  }
  if (packing.valid) parts.push_back(fmt::format("valid={}:{}", (*packing.valid)[0], (*packing.valid)[1]));
  if (!packing.vars.empty()) parts.push_back("vars=" + join(packing.vars, ","));
  return join(parts, ",");
}

StatedPacking packing_for(const std::vector<StatedPacking>& entries, std::string_view variable) {
  StatedPacking merged;
  for (const StatedPacking& entry : entries) {
    const auto names_it = [&](const std::string& written) { return names_variable(written, variable); };
    if (!entry.vars.empty() && std::none_of(entry.vars.begin(), entry.vars.end(), names_it)) continue;
    if (entry.scale) merged.scale = entry.scale;
    if (entry.offset) merged.offset = entry.offset;
    if (entry.missing) merged.missing = entry.missing;
    if (entry.valid) merged.valid = entry.valid;
  }
  return merged;
}

bool names_variable(std::string_view written, std::string_view path) {
  if (written.starts_with('/')) return written.substr(1) == path;
  return written == path || written == path.substr(path.rfind('/') + 1);
}

std::string fault_in(const StatedPacking& packing) {
  if (!packing.scale && !packing.offset && !packing.missing && !packing.valid)
    return "states nothing; give at least one of scale, offset, missing and valid";
  if (packing.scale && (!std::isfinite(*packing.scale) || *packing.scale == 0))
    return "scale needs a finite number other than 0";
  if (packing.offset && !std::isfinite(*packing.offset)) return "offset needs a finite number";
  if (packing.valid && !((*packing.valid)[0] <= (*packing.valid)[1])) return "valid needs [low, high] with low <= high";
  // One place is kept for NetCDF's default fill.
  if (packing.missing && std::ssize(*packing.missing) >= Packing::kMaxMissing)
    return fmt::format("lists more than {} missing values; give the valid range", Packing::kMaxMissing - 1);
  return {};
}

}  // namespace gridstream
