#include "loader/fields/channels/geography.hpp"

#include <algorithm>
#include <cmath>

#include "core/threads/interruption.hpp"
#include "readers/geometry/areas/cell_areas.hpp"

namespace gridstream {
namespace {

constexpr Index kPlacedTileSide = 64;
constexpr Index kPlacedCellBytes = sizeof(Geography::Cell) + sizeof(float);
constexpr Index kPlacedTileBytes = kPlacedTileSide * kPlacedTileSide * kPlacedCellBytes;
/// Room for 900,000 cells.
constexpr Index kMostPlacedBytes = 32 * kMiB;

bool is_worked_out_in_tiles(const Grid& grid) {
  return !grid.is_outline && !grid.is_rectilinear() && !grid.has_stored_positions() && grid.latitudes.empty();
}

Index geography_bytes(const Grid& grid, bool needs_areas) {
  const Index rows = grid.y.size();
  const Index columns = grid.x.size();
  if (grid.is_rectilinear()) return (rows + columns) * Index{sizeof(Angle) + sizeof(double)};
  if (!is_worked_out_in_tiles(grid))
    return product({rows, columns, needs_areas && !grid.is_flat ? kPlacedCellBytes : Index{sizeof(Geography::Cell)}});
  const Index all = product({ceil_div(rows, kPlacedTileSide), ceil_div(columns, kPlacedTileSide), kPlacedTileBytes});
  return std::min(all, kMostPlacedBytes);
}

}  // namespace

Angle::Angle(double in_degrees)
    : degrees(in_degrees),
      sin(static_cast<float>(std::sin(in_degrees * kRadiansPerDegree))),
      cos(static_cast<float>(std::cos(in_degrees * kRadiansPerDegree))) {}

void Geography::Cursor::change_tile(Index row, Index column) {
  if (geography_.whole_) {
    tile_ = geography_.whole_.get();
    return;
  }
  if (tile_ != nullptr && !tile_->rows.contains(row)) band_.clear();
  std::shared_ptr<const Tile>& kept = band_[column / kPlacedTileSide];
  if (!kept) kept = geography_.tile_at(row, column);
  tile_ = kept.get();
}

Index Geography::most_bytes(const Grid& grid) { return geography_bytes(grid, true); }

Geography::Geography(Geometry geometry, Options options, GridMemory& memory)
    : geometry_(std::move(geometry)),
      options_(std::move(options)),
      size_bytes_(geography_bytes(geometry_.grid(), options_.needs_areas)),
      tiles_(size_bytes_ / kPlacedTileBytes) {
  geometry_.require_positions();
  const Grid& grid = geometry_.grid();
  if (grid.is_rectilinear()) {
    for (const double degrees : grid.y.values) latitudes_.emplace_back(degrees);
    for (const double degrees : grid.x.values) longitudes_.push_back(longitude_of(degrees));
    heights_ = band_heights(grid.y.values);
    widths_ = column_widths(grid.x.values);
    return;
  }
  memory_ = memory.hold(size_bytes_);
  if (!is_worked_out_in_tiles(grid)) whole_ = make_tile({0, grid.y.size()}, {0, grid.x.size()}, memory);
  require_some_position(memory);
}

void Geography::require_some_position(GridMemory& memory) const {
  const Grid& grid = geometry_.grid();
  bool has_some = whole_ && std::ranges::any_of(whole_->cells, [](const Cell& cell) {
                    return std::isfinite(cell.latitude.degrees + cell.longitude.degrees);
                  });
  // From the middle row on, where a satellite's disc is widest.
  for (Index i = 0; !whole_ && !has_some && i < grid.y.size(); ++i) {
    const CellWindow row{{{grid.y.size() / 2 + i, 1, grid.y.size()}, {0, 1, grid.x.size()}}, 1, grid.x.size()};
    geometry_.scan_places(row, memory, [&](Index /*row*/, Index /*column*/, std::span<const Place> places) {
      has_some = has_some || std::ranges::any_of(places, &Place::is_known);
    });
  }
  if (!has_some) fail_for_missing_positions(grid);
}

Angle Geography::longitude_of(double degrees) const {
  return Angle{options_.west ? wrap_longitude(degrees, *options_.west) : degrees};
}

std::shared_ptr<const Geography::Tile> Geography::make_tile(Range rows, Range columns, GridMemory& memory) const {
  const Grid& grid = geometry_.grid();
  const CellWindow window{
      {{rows.begin, 1, grid.y.size()}, {columns.begin, 1, grid.x.size()}}, rows.size(), columns.size()};
  auto tile = std::make_shared<Tile>(Tile{.rows = rows, .columns = columns, .areas = options_.areas});
  tile->cells.reserve(rows.size() * columns.size());
  geometry_.scan_places(window, memory, [&](Index /*row*/, Index /*column*/, std::span<const Place> places) {
    for (const Place place : places) tile->cells.push_back({Angle{place.latitude}, longitude_of(place.longitude)});
  });
  if (!options_.needs_areas || !tile->areas.empty()) return tile;
  std::vector<float> areas;
  areas.reserve(tile->cells.size());
  geometry_.scan_areas(window, memory, [&](Index /*row*/, Index /*column*/, std::span<const double> some) {
    for (const double area : some) areas.push_back(static_cast<float>(area));
  });
  tile->areas = std::move(areas);
  return tile;
}

std::shared_ptr<const Geography::Tile> Geography::tile_at(Index row, Index column) const {
  const Grid& grid = geometry_.grid();
  const auto around = [](Index cell, Index length) {
    const Index first = cell - cell % kPlacedTileSide;
    return Range{first, std::min(first + kPlacedTileSide, length)};
  };
  const Range rows = around(row, grid.y.size());
  const Range columns = around(column, grid.x.size());
  const Index key = rows.begin * grid.x.size() + columns.begin;
  {
    const MutexLock lock{mutex_};
    if (const auto* known = tiles_.find(key)) return *known;
  }
  GridMemory unused;  // A projection reads nothing.
  auto tile = make_tile(rows, columns, unused);
  const MutexLock lock{mutex_};
  return tiles_.insert(key, std::move(tile));
}

double Geography::mean_area(const Walk& rows, const Walk& columns) const {
  if (is_rectilinear()) {
    const auto mean = [](const std::vector<double>& sizes, const Walk& walk) {
      double total = 0;
      for (Index i = 0; i < walk.count; ++i) total += sizes[walk.cells(i)];
      return total / static_cast<double>(walk.count);
    };
    return mean(heights_, rows) * mean(widths_, columns);
  }
  double sum = 0;
  double count = 0;
  const auto add = [&](double area) {
    if (std::isnan(area)) return;
    sum += area;
    count += 1;
  };
  Cursor cursor{*this};
  for (Index y = 0; whole_ && y < rows.count; ++y) {
    Interruptible::poll();
    for (Index x = 0; x < columns.count; ++x) add(cursor.area(rows.cells(y), columns.cells(x)));
  }
  if (!whole_) {
    GridMemory unused;
    geometry_.scan_areas(
        {{rows.cells, columns.cells}, rows.count, columns.count}, unused,
        [&](Index /*row*/, Index /*column*/, std::span<const double> areas) { std::ranges::for_each(areas, add); });
  }
  return sum / count;
}

}  // namespace gridstream
