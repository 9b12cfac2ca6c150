#include "config/toml/toml_entry.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream {

TomlEntry::TomlEntry(const toml::node& node, std::string name, std::string key, JobOrigin& origin)
    : node_(&node), name_(std::move(name)), key_(std::move(key)), origin_(&origin) {
  origin.lines.emplace(key_, node.source().begin.line);
}

void TomlEntry::reject(std::string_view message) const {
  if (!origin_->file.has_filename()) fail(ErrorCode::invalid_job, "{}: {}", key_, message);
  fail(ErrorCode::invalid_job, "{}:{}: {}: {}", origin_->file.string(), node_->source().begin.line, key_, message);
}

Index TomlEntry::integer() const {
  if (const auto* whole = node_->as_integer()) return whole->get();
  if (const auto* real = node_->as_floating_point()) {
    if (std::abs(real->get()) <= 0x1p53 && real->get() == std::floor(real->get()))
      return static_cast<Index>(real->get());
  }
  const auto quoted = is_text() ? parse_integer(text()) : std::nullopt;
  if (!quoted) reject("must be a whole number");
  return *quoted;
}

double TomlEntry::number() const {
  if (const auto* whole = node_->as_integer()) return static_cast<double>(whole->get());
  if (const auto* real = node_->as_floating_point()) return real->get();
  const auto quoted = is_text() ? parse_number(text()) : std::nullopt;
  if (!quoted) reject("must be a number");
  return *quoted;
}

bool TomlEntry::boolean() const {
  if (const auto* truth = node_->as_boolean()) return truth->get();
  const std::string word = is_text() ? lower(trim(text())) : "";
  if (word != "true" && word != "false") reject("must be true or false");
  return word == "true";
}

std::string TomlEntry::text() const {
  if (const auto* words = node_->as_string()) return words->get();
  if (node_->is_number()) return std::to_string(integer());
  std::ostringstream written;
  written.imbue(std::locale::classic());
  if (const auto* date = node_->as_date()) {
    written << date->get();
  } else if (const auto* instant = node_->as_date_time()) {
    written << instant->get();
  } else {
    reject("must be text in quotes");
  }
  return written.str();
}

std::vector<TomlEntry> TomlEntry::items() const {
  if (!node_->is_array()) return {*this};
  std::vector<TomlEntry> entries;
  for (const toml::node& item : *node_->as_array()) entries.emplace_back(item, name_, key_, *origin_);
  return entries;
}

std::vector<TomlEntry> TomlEntry::items(Index count, std::string_view example) const {
  auto entries = items();
  if (std::ssize(entries) != count) reject(fmt::format("needs {} values; write it like {}", count, example));
  return entries;
}

std::vector<double> TomlEntry::numbers() const {
  std::vector<double> values;
  for (const TomlEntry& item : items()) values.push_back(item.number());
  return values;
}

std::vector<std::string> TomlEntry::texts() const {
  std::vector<std::string> values;
  for (const TomlEntry& item : items()) values.push_back(item.text());
  return values;
}

std::array<double, 2> TomlEntry::bounds() const {
  const auto pair = items(2, "[0, 45]");
  return {pair[0].number(), pair[1].number()};
}

std::vector<TomlEntry> TomlEntry::some_items() const {
  auto entries = items();
  if (entries.empty()) reject("is empty; list at least one value, or remove the key");
  return entries;
}

std::vector<TomlEntry> TomlEntry::members() const {
  if (!is_table()) reject(fmt::format("must be a table, such as [{}] or {{ key = value }}", key_));
  std::vector<TomlEntry> entries;
  for (const auto& [key, node] : *node_->as_table()) {
    const std::string name{key.str()};
    entries.emplace_back(node, name, key_.empty() ? name : key_ + "." + name, *origin_);
  }
  std::sort(entries.begin(), entries.end(),
            [](const TomlEntry& a, const TomlEntry& b) { return a.node_->source().begin < b.node_->source().begin; });
  return entries;
}

std::vector<std::string> keys_of_readers(const TomlEntry::Readers& readers) {
  std::vector<std::string> keys;
  keys.reserve(readers.size());
  for (const auto& reader : readers) keys.push_back(reader.first);
  return keys;
}

void TomlEntry::read(const Readers& readers) const {
  const std::vector<std::string> known = keys_of_readers(readers);
  for (const TomlEntry& member : members()) {
    const auto found = std::find(known.begin(), known.end(), member.name_ == "normalize" ? "normalise" : member.name_);
    if (found == known.end()) member.reject("unknown key; " + suggest(member.name_, known));
    readers[found - known.begin()].second(member);
  }
}

}  // namespace gridstream
