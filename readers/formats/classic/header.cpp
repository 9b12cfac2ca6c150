#include "readers/formats/classic/header.hpp"

#include <algorithm>
#include <bit>

#include "core/advice.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/types.hpp"

namespace gridstream {
namespace {

enum class Tag : Index { dimensions = 10, variables = 11, attributes = 12 };

constexpr Index kCharacterType = 2;
constexpr Index kMaxNameBytes = 4096;
constexpr Index kMaxItems = 1 << 16;
constexpr Index kMaxStoredRank = 1024;
/// Longer attributes, such as whole coordinate lists, play no part in decoding.
constexpr Index kMaxAttributeNumbers = 1024;

struct Dimension {
  std::string name;
  Index length;  ///< 0 marks the record dimension.
};

class HeaderParser {
 public:
  HeaderParser(const std::string& path, Index file_bytes, ReadBytes read)
      : path_(path), file_bytes_(file_bytes), read_(read) {}

  ClassicHeader parse() {
    version_ = static_cast<unsigned char>(bytes(4)[3]);
    if (version_ != 1 && version_ != 2 && version_ != 5) damaged("its version is not 1, 2 or 5");
    const std::uint64_t written = unsigned_integer(count_bytes());
    const bool streaming = written == (version_ == 5 ? ~std::uint64_t{0} : std::uint64_t{0xffffffff});
    for (Index left = list(Tag::dimensions); left > 0; --left) dimensions_.push_back({name(), count()});
    ClassicHeader header{.version = version_, .attributes = attributes()};
    for (Index left = list(Tag::variables); left > 0; --left) header.arrays.push_back(variable());
    place_records(header.arrays, streaming ? std::nullopt : std::optional{bounded(written)});
    for (const Array& array : header.arrays) check_length(array);
    return header;
  }

 private:
  [[noreturn]] void damaged(std::string_view cause) const {
    fail_as_damaged(path_, fmt::format("has a damaged NetCDF header: {}", cause));
  }

  /// Valid until the next call.
  std::string_view bytes(Index size) {
    if (size > file_bytes_ - position_) {
      fail_as_damaged(path_, "is truncated or damaged: its header runs past its end");
    }
    if (position_ + size > kMaxHeaderBytes) {
      fail(ErrorCode::unsupported,
           "{}: its header is past the limit of {}; if it is not damaged, drop attributes with ncatted", path_,
           format_bytes(kMaxHeaderBytes));
    }
    if (position_ + size > std::ssize(text_))
      text_ += read_(std::ssize(text_), std::max({size, std::ssize(text_), 8 * kKiB}));
    if (position_ + size > std::ssize(text_)) damaged("the file shrank while it was read");
    position_ += size;
    return std::string_view{text_}.substr(position_ - size, size);
  }

  std::string_view padded(Index size) { return bytes(round_up(size, 4)).substr(0, size); }

  std::uint64_t unsigned_integer(Index size) {
    std::uint64_t value = 0;
    for (const char byte : bytes(size)) value = value << 8 | static_cast<unsigned char>(byte);
    return value;
  }

  [[nodiscard]] Index bounded(std::uint64_t value) const {
    if (value >= static_cast<std::uint64_t>(kHuge)) damaged("it holds an impossible size");
    return static_cast<Index>(value);
  }

  [[nodiscard]] Index count_bytes() const { return version_ == 5 ? 8 : 4; }
  Index count() { return bounded(unsigned_integer(count_bytes())); }

  Index list(Tag expected) {
    const auto tag = static_cast<Tag>(unsigned_integer(4));
    const Index items = count();
    if (tag != expected && (tag != Tag{} || items != 0)) damaged("a list has the wrong tag");
    if (items > kMaxItems) damaged(fmt::format("a list of {} items is past the limit of {}", items, kMaxItems));
    return items;
  }

  std::string name() {
    const Index length = count();
    if (length == 0 || length > kMaxNameBytes) damaged("a name has an impossible length");
    return std::string{padded(length)};
  }

  /// The type, and whether it is text.
  std::pair<DType, bool> type() {
    constexpr std::array kTypes{DType::int8,    DType::uint8,   DType::int16, DType::int32,
                                DType::float32, DType::float64, DType::uint8, DType::uint16,
                                DType::uint32,  DType::int64,   DType::uint64};
    const auto code = static_cast<Index>(unsigned_integer(4));
    if (code < 1 || code > std::ssize(kTypes)) damaged(fmt::format("there is no type {}", code));
    return {kTypes[code - 1], code == kCharacterType};
  }

  Attributes attributes() {
    Attributes all;
    for (Index left = list(Tag::attributes); left > 0; --left) {
      const std::string key = name();
      const auto [value_type, is_text] = type();
      const Index values = count();
      const std::string_view raw = padded(saturating_mul(values, size_bytes(value_type)));
      if (is_text) {
        all.set(key, {.text = std::string{raw.substr(0, raw.find('\0'))}});
      } else if (values <= kMaxAttributeNumbers) {
        all.set(key, {.numbers = big_endian_numbers(raw, value_type), .type = value_type});
      }
    }
    return all;
  }

  Array variable() {
    Array array;
    Layout& layout = array.layout;
    layout.array = name();
    const Index rank = count();
    if (rank > kMaxStoredRank) damaged(fmt::format("variable '{}' has {} dimensions", layout.array, rank));
    for (Index axis = 0; axis < rank; ++axis) {
      const Index id = count();
      if (id >= std::ssize(dimensions_) || (axis > 0 && dimensions_[id].length == 0)) {
        damaged(fmt::format("variable '{}' has an impossible dimension", layout.array));
      }
      array.dimensions.push_back(axis < kMaxRank ? dimensions_[id].name : "");
      layout.shape.push_back(dimensions_[id].length);
    }
    array.attributes = attributes();
    const auto [stored_type, is_text] = type();
    array.kind = is_text ? Array::Kind::characters : Array::Kind::numbers;
    layout.type = layout.stored_type = stored_type;
    layout.swapped = std::endian::native == std::endian::little && size_bytes(stored_type) > 1;
    bytes(count_bytes());  // vsize, which saturates for large variables.
    array.offset = bounded(unsigned_integer(version_ == 1 ? 4 : 8));
    return array;
  }

  /// The bytes along the axes from `first_axis` on: 1 gives a record.
  static Index cells_bytes(const Layout& layout, int first_axis) {
    return saturating_mul(product(std::span{layout.shape}.subspan(first_axis)), size_bytes(layout.stored_type));
  }

  void place_records(std::vector<Array>& arrays, std::optional<Index> written) const {
    std::vector<Array*> records;
    Index record_bytes = 0;
    Index begin = kHuge;
    for (Array& array : arrays) {
      if (array.rank() == 0 || array.layout.shape[0] != 0) continue;
      records.push_back(&array);
      record_bytes = saturating_add(record_bytes, round_up(cells_bytes(array.layout, 1), 4));
      begin = std::min(begin, array.offset);
    }
    if (records.size() == 1) record_bytes = cells_bytes(records[0]->layout, 1);  // A lone one is not padded.
    for (Array* array : records) {
      array->layout.scheme = contiguous_scheme(record_bytes);
      array->layout.shape[0] = written.value_or(std::max<Index>(file_bytes_ - begin, 0) / record_bytes);
    }
    for (Array& array : arrays) array.layout.extent = array.layout.shape;
  }

  void check_length(const Array& array) const {
    if (array.cells() == 0) return;
    if (array.offset < position_) damaged(fmt::format("variable '{}' begins inside the header", array.name()));
    const Layout& layout = array.layout;
    Index end = array.offset + cells_bytes(layout, 0);
    if (const Index record_bytes = record_bytes_of(*layout.scheme); record_bytes > 0) {
      end = array.offset + saturating_mul(layout.shape[0] - 1, record_bytes) + cells_bytes(layout, 1);
    }
    if (end > file_bytes_) {
      fail_as_damaged(path_, fmt::format("is truncated: it has {} bytes, but variable '{}' ends at byte {}",
                                         file_bytes_, array.name(), end));
    }
  }

  const std::string& path_;
  Index file_bytes_;
  ReadBytes read_;
  std::string text_;
  Index position_ = 0;
  int version_ = 0;
  std::vector<Dimension> dimensions_;
};

}  // namespace

ClassicHeader parse_classic_header(const std::string& path, Index file_bytes, ReadBytes read) {
  return HeaderParser{path, file_bytes, read}.parse();
}

std::vector<Number> big_endian_numbers(std::string_view bytes, DType type) {
  std::vector<Number> numbers;
  visit_stored(type, [&]<class T>(T /*tag*/) {
    for (; bytes.size() >= sizeof(T); bytes.remove_prefix(sizeof(T))) {
      std::array<char, sizeof(T)> value{};
      std::copy_n(bytes.begin(), sizeof(T), value.begin());
      if (std::endian::native == std::endian::little) std::reverse(value.begin(), value.end());
      numbers.push_back(static_cast<Number>(same_bits<T>(value)));
    }
  });
  return numbers;
}

}  // namespace gridstream
