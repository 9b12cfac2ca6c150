#include "readers/catalogue/grids/gridless.hpp"

#include <algorithm>
#include <span>

#include "core/fail.hpp"
#include "core/values/hash.hpp"
#include "readers/formats/chunks/array_reader.hpp"

namespace gridstream {
namespace {

float value_at(std::span<const float> values, const Layout& layout, const Position& map) {
  Index place = 0;
  for (int axis = 0; axis < layout.y_axis; ++axis) place = place * layout.shape[axis] + map[axis];
  return values[place];
}

class EvenMapReader final : public ArrayReader {
 public:
  EvenMapReader(const ReadContext& context, std::span<const float> values) : ArrayReader(context), values_(values) {}

  std::optional<StoredChunk> locate(const Position& /*chunk*/) override { return StoredChunk{}; }

  void decode(const Position& chunk, const StoredChunk& /*stored*/, std::span<const Part> parts,
              Scratch* /*scratch*/) override {
    for (const Part& part : parts)
      std::fill_n(reinterpret_cast<float*>(part.out.data()), part.out.size() / sizeof(float), value_of(chunk));
  }

  Index edition(const Position& chunk) override { return same_bits<std::uint32_t>(value_of(chunk)); }

  /// The values were read when the file was opened.
  void vouch_for_reads() const override {}

 protected:
  [[nodiscard]] std::string explain(const Position& /*chunk*/, std::string_view fault) const override {
    return fmt::format("{}: {}", source().file->shown, fault);
  }

 private:
  [[nodiscard]] float value_of(const Position& chunk) const { return value_at(values_, layout(), chunk); }

  std::span<const float> values_;
};

class EvenMapScheme final : public ChunkScheme {
 public:
  explicit EvenMapScheme(std::shared_ptr<const Description> series) : series_(std::move(series)) {}

  [[nodiscard]] std::span<const float> values() const { return series_->gridless_values; }

  [[nodiscard]] Traits traits() const override { return {.decoding = Decoding::library}; }

  /// It tells this scheme from others. The index never holds it, so it is never loaded.
  [[nodiscard]] SavedScheme save() const override { return {.format = "even maps"}; }

  [[nodiscard]] std::unique_ptr<ArrayReader> open(const ReadContext& context) const override {
    return std::make_unique<EvenMapReader>(context, series_->gridless_values);
  }

  [[nodiscard]] std::optional<Index> digest_of_held(const ArrayCells& cells) const override {
    const Layout& layout = series_->layout;
    // Its first axis is that of time, or else the second is.
    const bool has_time_first = cells.growing_axis == 0;
    const Index length = has_time_first ? std::ssize(values()) : layout.shape[1];
    const Index used = has_time_first ? cells.end * (length / layout.shape[0]) : cells.end;
    Digest digest;
    for (Index first = 0; first < std::ssize(values()); first += length)
      digest.add(std::as_bytes(values().subspan(first, std::min(used, length))));
    return digest.value();
  }

 private:
  std::shared_ptr<const Description> series_;
};

}  // namespace

float gridless_value(const Variable& variable, Index step, Index channel) {
  const Variable::Location at = variable.locate(step);
  const Layout& layout = *at.segment->source.layout;
  return value_at(dynamic_cast<const EvenMapScheme&>(*layout.scheme).values(), layout, at.position(channel));
}

Layout as_even_maps(const std::shared_ptr<const Description>& series, const Layout& stored, const Grid& grid) {
  constexpr Index kChunkSide = 64;
  Layout layout = stored;
  layout.shape[layout.y_axis] = grid.y.size();
  layout.shape[layout.x_axis] = grid.x.size();
  layout.extent = layout.shape;
  const Index rows = std::min(kChunkSide, grid.y.size());
  layout.chunk[layout.y_axis] = rows;
  layout.chunk[layout.x_axis] = std::min(kChunkSide * kChunkSide / rows, grid.x.size());
  layout.scheme = std::make_shared<const EvenMapScheme>(series);
  return layout;
}

}  // namespace gridstream
