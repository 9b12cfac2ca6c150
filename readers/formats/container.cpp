#include "readers/formats/container.hpp"

#include "core/text.hpp"

namespace gridstream {

void Attributes::set(const std::string& name, Attribute value) {
  const std::string key = lower(name);
  value.name = name;
  if (key == name || !values_.contains(key)) values_[key] = std::move(value);
}

const Attribute* Attributes::find(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : &found->second;
}

std::string Attributes::text(std::string_view name) const {
  const Attribute* attribute = find(name);
  return attribute != nullptr ? std::string{trim(attribute->text)} : "";
}

std::vector<Number> Attributes::numbers(std::string_view name) const {
  const Attribute* attribute = find(name);
  if (attribute == nullptr) return {};
  std::vector<Number> values = attribute->numbers;
  for (std::string& word : split(attribute->text, " ,[]")) {
    if (word.size() > 1 && word.back() == 'f' && word[word.size() - 2] != 'n') word.pop_back();  // "1e20f", not "inf"
    const auto value = parse_number(word);
    if (!value) return {};
    values.push_back(*value);
  }
  return values;
}

std::optional<double> Attributes::number(std::string_view name) const {
  const auto values = numbers(name);
  if (values.empty()) return std::nullopt;
  return static_cast<double>(values.front());
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }
std::string_view group_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

const Array* Container::find(std::string_view path) const {
  const auto found = by_name_.find(path.substr(path.starts_with('/') ? 1 : 0));
  return found == by_name_.end() ? nullptr : found->second;
}

const Array* Container::resolve(std::string_view name, const Array& from) const {
  if (name.starts_with('/')) return find(name);
  for (std::string_view group = group_of(from.name());; group = group_of(group.substr(0, group.size() - 1))) {
    if (const Array* found = find(std::string{group}.append(name))) return found;
    if (group.empty()) return nullptr;
  }
}

void Container::set_contents(std::string format, bool netcdf, std::vector<Array> arrays) {
  format_ = std::move(format);
  netcdf_ = netcdf;
  arrays_ = std::move(arrays);
  for (const Array& array : arrays_) by_name_.emplace(array.name(), &array);
}

std::vector<std::string> text_rows(std::string_view block, Index width) {
  std::vector<std::string> rows;
  for (Index at = 0; width > 0 && at < std::ssize(block); at += width) {
    const std::string_view row = block.substr(at, width);
    rows.emplace_back(trim(row.substr(0, row.find('\0'))));
  }
  return rows;
}

}  // namespace gridstream
