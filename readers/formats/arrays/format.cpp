#include "readers/formats/arrays/format.hpp"

#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "core/text.hpp"
#include "core/values/hash.hpp"
#include "core/values/types.hpp"
#include "readers/formats/arrays/store.hpp"

namespace gridstream {
namespace {

Attributes attributes_of_source(const std::map<std::string, AttributeValue>& given) {
  Attributes attributes;
  for (const auto& [name, value] : given) {
    Attribute attribute;
    if (const auto* text = std::get_if<std::string>(&value)) attribute.text = *text;
    if (const auto* reals = std::get_if<std::vector<double>>(&value))
      attribute.numbers.assign(reals->begin(), reals->end());
    if (const auto* integers = std::get_if<std::vector<Index>>(&value)) {
      attribute.numbers.assign(integers->begin(), integers->end());
      attribute.type = DType::int64;
    }
    attributes.set(name, std::move(attribute));
  }
  return attributes;
}

Array array_of_source(const SourceArray& given, Index number) {
  Array array{.kind = given.texts ? Array::Kind::strings : Array::Kind::numbers,
              .dimensions = given.dimensions,
              .attributes = attributes_of_source(given.attributes),
              .has_only_cf_packing = true};
  // Once values have been unpacked or changed, a range that their file gave no longer fits them.
  for (const char* name : {"valid_range", "valid_min", "valid_max"}) array.attributes.erase(name);
  Layout& layout = array.layout;
  layout.array = given.name;
  layout.type = layout.stored_type = given.type;
  layout.shape = layout.extent = given.shape;
  if (given.cells == nullptr) layout.chunk = given.chunk;
  for (std::size_t axis = 0; axis < layout.chunk.size(); ++axis)
    layout.chunk[axis] = std::clamp<Index>(layout.shape[axis], 1, layout.chunk[axis]);
  layout.scheme = arrays::array_scheme(number, given.cells != nullptr);
  return array;
}

/// Some cells of an array that follow each other in row-major order.
struct CellBand {
  Range cells;
  Buffer bytes;
};

class ArraysContainer final : public Container {
 public:
  explicit ArraysContainer(const SourceFile& file) : store_(arrays::array_store_of(file)) {
    std::vector<Array> found;
    for (const SourceArray& array : store_.contents().arrays)
      found.push_back(array_of_source(array, std::ssize(found)));
    set_contents("the program's arrays", false, std::move(found));
  }

  [[nodiscard]] Attributes group_attributes(const std::string& group) const override {
    return group.empty() ? attributes_of_source(store_.contents().attributes) : Attributes{};
  }

  [[nodiscard]] std::vector<Number> read_numbers(const Array& array, const Position& start,
                                                 Index count) const override {
    if (array.kind != Array::Kind::numbers || array.rank() > kMaxRank)
      fail(ErrorCode::unsupported, "its coordinate '{}' does not hold plain numbers; replace it", array.name());
    const Position strides = strides_of(array.layout.shape);
    Index cell = 0;
    for (int axis = 0; axis < array.rank(); ++axis) cell += start[axis] * strides[axis];
    std::vector<Number> numbers;
    numbers.reserve(count);
    for (const Index end = std::min(cell + count, array.cells()); cell < end;) {
      const CellBand& band = band_with(array, cell);
      const Index taken = std::min(end, band.cells.end) - cell;
      visit_stored(array.layout.stored_type, [&]<class T>(T /*tag*/) {
        const T* values = reinterpret_cast<const T*>(band.bytes.data()) + (cell - band.cells.begin);
        numbers.insert(numbers.end(), values, values + taken);
      });
      cell += taken;
    }
    return numbers;
  }

  [[nodiscard]] std::vector<std::string> read_text(const Array& array) const override {
    std::vector<std::string> texts = given(array).texts.value_or(std::vector<std::string>{});
    for (std::string& text : texts) text = decode_text(trim(text));
    return texts;
  }

  /// It reads no cells, since a source may have hundreds of variables that are costly to compute.
  [[nodiscard]] Index fingerprint() const override {
    Digest digest;
    for (const Array& array : arrays()) digest.add(array.name()).add(array.attributes.text("units"));
    return digest.value();
  }

  [[nodiscard]] bool has_holes(const Array& /*array*/) const override { return false; }

 private:
  [[nodiscard]] const SourceArray& given(const Array& array) const {
    return store_.contents().arrays[arrays::number_of(array.layout)];
  }

  /// Coordinates are asked for a row at a time, and each read of a source may be costly. So the last bands are kept.
  const CellBand& band_with(const Array& array, Index cell) const {
    constexpr Index kBandCells = Index{1} << 18;
    constexpr std::size_t kMostBands = 4;
    if (const auto known = bands_.find(array.name()); known != bands_.end() && known->second.cells.contains(cell))
      return known->second;
    const std::vector<Index>& shape = array.layout.shape;
    const Position strides = strides_of(shape);
    arrays::Window window;
    Index first = 0;
    Index cells = 1;
    for (int axis = 0; axis < array.rank(); ++axis) {
      const Index length = std::clamp<Index>(kBandCells / strides[axis], 1, shape[axis]);
      window.start[axis] = cell / strides[axis] % shape[axis] / length * length;
      window.count[axis] = std::min(length, shape[axis] - window.start[axis]);
      first += window.start[axis] * strides[axis];
      cells *= window.count[axis];
    }
    CellBand band{{first, first + cells}, Buffer{cells * size_bytes(array.layout.stored_type)}};
    store_.read(given(array), window, band.bytes.span());
    if (bands_.size() == kMostBands) bands_.clear();
    return bands_[array.name()] = std::move(band);
  }

  const arrays::ArrayStore& store_;
  mutable std::map<std::string, CellBand> bands_;  ///< By array.
};

class ArraysFormat final : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return arrays::kFormatName; }

  [[nodiscard]] bool recognises_store(const Location& folder) const override {
    const auto mounted = find_mount(folder.path);
    return mounted && mounted->arrays && mounted->url == folder.path;
  }

  [[nodiscard]] std::shared_ptr<const Store> open_store(const Location& folder, Reporter& /*reporter*/) const override {
    return std::make_shared<const arrays::ArrayStore>(find_mount(folder.path));
  }

  [[nodiscard]] std::unique_ptr<Container> open(const SourceFile& source,
                                                std::shared_ptr<const Object> /*file*/) const override {
    return std::make_unique<ArraysContainer>(source);
  }

  [[nodiscard]] std::shared_ptr<const ChunkScheme> load_scheme(const SavedScheme& saved) const override {
    return arrays::array_scheme(saved.numbers.at(0), saved.numbers.at(1) != 0);
  }
};

}  // namespace

const Format& arrays_format() {
  static const ArraysFormat format;
  return format;
}

}  // namespace gridstream
