#include "writers/stitch/tile_file.hpp"

#include <algorithm>

namespace gridstream {
namespace {

/// The cells of one tile that count along one axis. They may lie past the ends of an axis that wraps.
struct Share {
  Share(const PatchAxis& axis, Index part, bool blend) : origin(axis.origin(part, 0)), fade(blend ? axis.halo : 0) {
    ramp = {part * axis.core - fade, std::min((part + 1) * axis.core, axis.length) + fade};
    cells = {std::max(ramp.begin, origin), std::min(ramp.end, origin + axis.patch)};
  }

  /// Rises evenly across the width of two halos, as the neighbour's falls.
  [[nodiscard]] double weight(Index cell) const {
    return static_cast<double>(
        std::min({2 * (cell - ramp.begin) + 1, 2 * (ramp.end - cell) - 1, std::max<Index>(4 * fade, 1)}));
  }

  Index origin, fade;
  Range ramp, cells;
};

}  // namespace

TileFile::TileFile(const std::filesystem::path& output, const Sampler& sampler, Index anchors, Index planes, bool blend)
    : file_(output.string() + ".tiles"),
      y_(sampler.y()),
      x_(sampler.x()),
      planes_(planes),
      blend_(blend),
      present_(anchors * y_.parts * x_.parts) {
  std::error_code ignored;
  std::filesystem::remove(file_.file().path(), ignored);  // So that not even a kill leaves it behind.
}

Index TileFile::number_of(const Pick& pick) const {
  const Index row = (pick.row + pick.core.row) / y_.core;
  const Index column = floor_mod(pick.column + pick.core.column, x_.length) / x_.core;
  return (pick.anchor * y_.parts + row) * x_.parts + column;
}

Index TileFile::offset_of(Index tile, Index plane) const { return (tile * planes_ + plane) * y_.patch * x_.patch * 4; }

void TileFile::put(const Pick& pick, Index plane, std::span<const float> cells) const {
  file_.file().write(offset_of(number_of(pick), plane), std::as_bytes(cells));
}

void TileFile::mark(const Pick& pick) { present_[number_of(pick)] = true; }

Index TileFile::tiles_missing() const { return std::count(present_.begin(), present_.end(), false); }

Index TileFile::first_anchor_missing() const {
  return (std::find(present_.begin(), present_.end(), false) - present_.begin()) / (y_.parts * x_.parts);
}

void TileFile::join(Index anchor, Index plane, Range rows, std::span<float> out) const {
  std::vector<std::pair<double, double>> sums(out.size());
  std::vector<float> cells;
  for (Index row_part = 0; row_part < y_.parts; ++row_part) {
    const Share down{y_, row_part, blend_};
    const Range shared{std::max(down.cells.begin, rows.begin), std::min(down.cells.end, rows.end)};
    for (Index column_part = 0; shared.size() > 0 && column_part < x_.parts; ++column_part) {
      const Share across{x_, column_part, blend_};
      cells.resize(shared.size() * x_.patch);
      file_.file().read(offset_of((anchor * y_.parts + row_part) * x_.parts + column_part, plane) +
                            (shared.begin - down.origin) * x_.patch * 4,
                        std::as_writable_bytes(std::span{cells}));
      for (Index row = shared.begin; row < shared.end; ++row) {
        for (Index column = across.cells.begin; column < across.cells.end; ++column) {
          const double weight = down.weight(row) * across.weight(column);
          auto& [sum, total] =
              sums[(row - rows.begin) * x_.length + (x_.wraps ? floor_mod(column, x_.length) : column)];
          sum += weight * cells[(row - shared.begin) * x_.patch + column - across.origin];
          total += weight;
        }
      }
    }
  }
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = static_cast<float>(sums[i].first / sums[i].second);
}

}  // namespace gridstream
