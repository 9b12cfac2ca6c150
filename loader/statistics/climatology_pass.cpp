#include "loader/statistics/climatology_pass.hpp"

#include <cmath>

#include "loader/engine/sweep.hpp"

namespace gridstream {
namespace {

/// The means of one window of one channel, over some steps.
std::vector<float> average(ChunkPool& pool, MapWindow window, std::span<const Index> steps, const Program& program,
                           const Workers::Stop& stop) {
  const Index size = window.rows.count * window.columns.count;
  std::vector<float> cells(size);
  std::vector<float> no_baseline;
  std::vector<double> sums(size);
  std::vector<std::int32_t> counts(size);
  for (const Index step : steps) {
    if (stop) break;
    window.step = step;
    read_window(pool, window, cells.data());
    apply_program(pool, program, window, cells, no_baseline);
    for (Index i = 0; i < size; ++i) {
      sums[i] += std::isfinite(cells[i]) ? cells[i] : 0.0F;
      counts[i] += std::isfinite(cells[i]) ? 1 : 0;
    }
  }
  for (Index i = 0; i < size; ++i) cells[i] = mean_of(sums[i], counts[i]);
  return cells;
}

}  // namespace

void compute_climatology(Engine& engine, const Extent& extent, Anomaly::Period period, const Program& program,
                         const File& out, std::string_view task) {
  constexpr Index kBytesPerCell = sizeof(float) + sizeof(double) + sizeof(std::int32_t);
  const Series& series = *extent.series;
  std::vector<std::vector<Index>> periods;
  for (auto& [number, members] : group_steps(extent, period)) periods.push_back(std::move(members));
  const Sweep sweep{extent};

  // The sweep's windows, cut into bands where their sums would not fit.
  const Index most_cells = std::max(engine.pool().spare_bytes() / 2, 256 * kKiB) / kBytesPerCell;
  std::vector<std::pair<Range, Range>> windows;
  Index largest = 0;
  for (Index i = 0; i < sweep.windows(); ++i) {
    const Sweep::Tile tile = sweep.tile(i);
    const Index band = std::clamp<Index>(most_cells / tile.columns.size(), 1, tile.rows.size());
    for (Index row = tile.rows.begin; row < tile.rows.end; row += band)
      windows.emplace_back(Range{row, std::min(row + band, tile.rows.end)}, tile.columns);
    largest = std::max(largest, band * tile.columns.size());
  }

  const Index channels = std::ssize(series.channels);
  const Index count = std::ssize(windows) * channels * std::ssize(periods);
  const auto average_one = [&](Index item, const Workers::Stop& stop) {
    const Index place = item % std::ssize(periods);  // Fastest, since neighbouring days share chunks.
    const Index channel = item / std::ssize(periods) % channels;
    const auto& [rows, columns] = windows[item / std::ssize(periods) / channels];
    const MapWindow window{
        &series, 0, channel, Walk::over(extent.cells.y, rows), Walk::over(extent.cells.x, columns), {&extent.steps, 1}};
    const std::vector<float> means = average(engine.pool(), window, periods[place], program, stop);
    const Index rows_at_once = columns.size() == extent.columns ? rows.size() : 1;
    for (Index row = 0; row < rows.size(); row += rows_at_once) {
      const Index cell =
          ((place * channels + channel) * extent.rows + rows.begin + row) * extent.columns + columns.begin;
      out.write(cell * 4, std::as_bytes(std::span{means}.subspan(row * columns.size(), rows_at_once * columns.size())));
    }
  };
  const ThreadLease lease = sweep.lease_threads(engine, largest * kBytesPerCell);

  engine.run(task, count, lease.threads, average_one);
}

}  // namespace gridstream
