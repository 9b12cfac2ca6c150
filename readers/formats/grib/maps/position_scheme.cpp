#include "readers/formats/chunks/array_reader.hpp"
#include "readers/formats/grib/maps/schemes.hpp"

namespace gridstream::grib {
namespace {

class PositionReader final : public FileArrayReader {
 public:
  PositionReader(const ReadContext& context, std::shared_ptr<const Geometry> grid, bool is_latitude)
      : FileArrayReader(context), grid_(std::move(grid)), is_latitude_(is_latitude) {}

  std::optional<StoredChunk> locate(const Position& /*chunk*/) override { return StoredChunk{.object = &file()}; }

  void decode(const Position& chunk, const StoredChunk& /*stored*/, std::span<const Part> parts,
              Scratch* /*scratch*/) override {
    for (const Part& part : parts) {
      const Index cell = layout().chunk_number(chunk) * product(layout().chunk) + part.offset / Index{sizeof(double)};
      grid_->read_degrees(cell, is_latitude_,
                          {reinterpret_cast<double*>(part.out.data()), part.out.size() / sizeof(double)});
    }
  }

 private:
  std::shared_ptr<const Geometry> grid_;
  bool is_latitude_;
};

class PositionScheme final : public ChunkScheme {
 public:
  explicit PositionScheme(SavedScheme saved) : saved_(std::move(saved)) {}

  [[nodiscard]] Traits traits() const override { return {.own_decoding = OwnDecoding{.seconds_per_cell = 1e-7}}; }
  [[nodiscard]] SavedScheme save() const override { return saved_; }

  [[nodiscard]] std::unique_ptr<ArrayReader> open(const ReadContext& context) const override {
    return std::make_unique<PositionReader>(
        context, geometry_of(static_cast<int>(saved_.numbers.at(1)), saved_.texts.at(0)), saved_.numbers.at(2) != 0);
  }

 private:
  SavedScheme saved_;
};

}  // namespace

std::shared_ptr<const ChunkScheme> position_scheme(const Geometry& grid, bool is_latitude) {
  return load_position_scheme(
      {std::string{kFormatName}, {kPositionScheme, grid.edition, is_latitude ? 1 : 0}, {grid.section}});
}

std::shared_ptr<const ChunkScheme> load_position_scheme(const SavedScheme& saved) {
  return std::make_shared<const PositionScheme>(saved);
}

}  // namespace gridstream::grib
