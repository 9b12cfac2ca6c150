#include "readers/formats/container.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <set>

#include "core/text.hpp"
#include "core/values/hash.hpp"
#include "readers/formats/chunks/chunk_reader.hpp"

namespace gridstream {
namespace {

/// Names that differ only in bytes that are not UTF-8 would become one, so later ones get a number.
void decode_names(std::vector<Array>& arrays) {
  std::map<std::string, std::string> decoded;
  std::set<std::string> taken;
  const auto decode = [&](std::string& name) {
    const auto [entry, is_new] = decoded.emplace(name, "");
    if (is_new) {
      const std::string text = decode_text(name);
      entry->second = text;
      for (Index count = 2; !taken.insert(entry->second).second; ++count)
        entry->second = fmt::format("{}_{}", text, count);
    }
    name = entry->second;
  };
  for (Array& array : arrays) {
    decode(array.layout.array);
    decode(array.alias);
    for (std::string& dimension : array.dimensions) decode(dimension);
  }
}

}  // namespace

void Attributes::set(const std::string& stored_name, Attribute value) {
  const std::string name = decode_text(stored_name);
  const std::string key = lower(name);
  value.text = decode_text(value.text);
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
  decode_names(arrays_);
  for (const Array& array : arrays_) by_name_.emplace(array.name(), &array);
}

std::vector<Range> fingerprinted_ranges(Index size_bytes) {
  constexpr Index kBlocks = 4;
  const Index block_bytes = std::min(4 * kKiB, size_bytes);
  std::vector<Range> ranges;
  for (Index block = 0; block < kBlocks; ++block) {
    const Index begin = mul_add_div(size_bytes - block_bytes, block, 0, kBlocks - 1);
    ranges.push_back({begin, begin + block_bytes});
  }
  return ranges;
}

Index fingerprint_of(const Object& file) {
  Digest digest;
  digest.add(file.size_bytes());
  for (const Range range : fingerprinted_ranges(file.size_bytes()))
    digest.add(file.read_some(range.begin, range.size()));
  return digest.value();
}

std::vector<Number> read_numbers_from_chunks(const SourceFile& file, const Array& array, const Position& start,
                                             Index count) {
  const Layout& layout = array.layout;
  const std::shared_ptr<void> no_owner;
  const Source source{{no_owner, &file}, {no_owner, &layout}, array.offset};
  ChunkReader chunks{0};
  ReadCounters unused;
  const auto reader = chunks.open(source, unused);
  Scratch scratch{Buffer{decoding_bytes(layout)}};
  const Buffer cells{layout.cells_bytes()};

  const Position strides = strides_of(layout.chunk);
  const int last_axis = std::max(layout.rank() - 1, 0);
  const Index length = layout.rank() == 0 ? 1 : layout.chunk.back();
  const Index row_length = last_axis == 0 ? kHuge : layout.shape.back();
  std::vector<Number> numbers;
  numbers.reserve(count);
  for (Position cell = start; std::ssize(numbers) < count;) {
    Position chunk{};
    Index first = 0;
    for (int axis = 0; axis < layout.rank(); ++axis) {
      chunk[axis] = cell[axis] / layout.chunk[axis];
      first += cell[axis] % layout.chunk[axis] * strides[axis];
    }
    const Index taken =
        std::min({length - cell[last_axis] % length, row_length - cell[last_axis], count - std::ssize(numbers)});
    cell[last_axis] += taken;
    for (int axis = last_axis; axis > 0 && cell[axis] == layout.shape[axis]; --axis) {
      cell[axis] = 0;
      ++cell[axis - 1];
    }
    const Index cell_bytes = size_bytes(layout.stored_type);
    const Part wanted{first * cell_bytes, cells.span().first(taken * cell_bytes)};
    if (const auto stored = reader->locate(chunk)) {
      reader->decode(chunk, *stored, {&wanted, 1}, &scratch);
    } else if (const auto absent = reader->absent_cell()) {
      fill_cells(wanted.out, layout.stored_type, *absent);
    } else {
      numbers.insert(numbers.end(), taken, std::numeric_limits<Number>::quiet_NaN());
      continue;
    }
    visit_stored(layout.stored_type, [&]<class T>(T /*tag*/) {
      const T* values = reinterpret_cast<const T*>(cells.data());
      numbers.insert(numbers.end(), values, values + taken);
    });
  }
  return numbers;
}

std::vector<std::string> read_rows_from_chunks(const SourceFile& file, const Array& array) {
  std::string block;
  for (const Number letter : read_numbers_from_chunks(file, array, {}, array.cells())) {
    block += std::isnan(letter) ? '\0' : static_cast<char>(static_cast<unsigned char>(letter));
  }
  return text_rows(block, array.rank() == 0 ? 1 : array.layout.shape.back());
}

std::vector<std::string> text_rows(std::string_view block, Index width) {
  std::vector<std::string> rows;
  for (Index at = 0; width > 0 && at < std::ssize(block); at += width) {
    const std::string_view row = block.substr(at, width);
    rows.push_back(decode_text(trim(row.substr(0, row.find('\0')))));
  }
  return rows;
}

}  // namespace gridstream
