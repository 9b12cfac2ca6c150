#include "readers/formats/zarr/chunks/list_as_map.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/advice.hpp"
#include "readers/formats/zarr/chunks/chunks.hpp"
#include "storage/source_stamp.hpp"

namespace gridstream::zarr {
namespace {

constexpr Index kCellsInBand = 128 * kKiB;

class ListAsMapReader final : public ArrayReader {
 public:
  explicit ListAsMapReader(const ReadContext& context) : ArrayReader(context), list_{.layout = stored_list(layout())} {}

  std::optional<StoredChunk> locate(const Position& /*chunk*/) override { return StoredChunk{}; }

  void decode(const Position& chunk, const StoredChunk& /*stored*/, std::span<const Part> parts,
              Scratch* /*scratch*/) override {
    const Index cell_bytes = size_bytes(layout().stored_type);
    for (const Part& part : parts) {
      const Index first = chunk[0] * product(layout().chunk) + part.offset / cell_bytes;
      const Index count = std::clamp<Index>(list_.cells() - first, 0, std::ssize(part.out) / cell_bytes);
      const auto numbers = read_numbers_from_chunks(*source().file, list_, {first}, count);
      visit_stored(layout().stored_type, [&]<class T>(T /*tag*/) {
        std::transform(numbers.begin(), numbers.end(), reinterpret_cast<T*>(part.out.data()),
                       [](Number number) { return static_cast<T>(number); });
      });
    }
  }

  Index edition(const Position& /*chunk*/) override {
    StampTaker taker;
    source().file->store->add_stamps(layout(), {}, taker);  // Of the whole list, whatever the cells.
    return taker.stamp().strict_digest();
  }

  /// Reading the list has done so already.
  void vouch_for_reads() const override {}

 private:
  [[nodiscard]] std::string explain(const Position& /*chunk*/, std::string_view fault) const override {
    return fmt::format("{}: {}; {}", subject_of(source()), fault, advice_on_damage(source().file->shown));
  }

  Array list_;
};

}  // namespace

Array list_as_map(Array list, Index columns) {
  Layout& layout = list.layout;
  auto scheme = std::make_shared<Scheme>(scheme_of(layout));
  scheme->list_chunk = layout.chunk[0];
  layout.scheme = std::move(scheme);
  layout.shape = layout.extent = {layout.shape[0] / columns, columns};
  layout.chunk = {std::min(ceil_div(kCellsInBand, columns), layout.shape[0]), columns};
  return list;
}

Layout stored_list(Layout map) {
  auto scheme = std::make_shared<Scheme>(scheme_of(map));
  map.shape = map.extent = {product(map.shape)};
  map.chunk = {std::exchange(scheme->list_chunk, 0)};
  map.scheme = std::move(scheme);
  return map;
}

std::unique_ptr<ArrayReader> open_list_as_map(const ReadContext& context) {
  return std::make_unique<ListAsMapReader>(context);
}

}  // namespace gridstream::zarr
