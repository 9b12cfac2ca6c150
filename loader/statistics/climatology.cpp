#include "loader/statistics/climatology.hpp"

#include <cmath>

#include "core/dates.hpp"
#include "core/fail.hpp"
#include "loader/engine/sweep.hpp"
#include "readers/cf/packing_rules.hpp"

namespace gridstream {
namespace {

constexpr int kLastDay = 366;

int period_number(Time time, Calendar calendar, Anomaly::Period period) {
  return period == Anomaly::Period::month ? to_date(time, calendar).month : day_of_year(time, calendar);
}

/// The steps of each period that has any, in the order of the periods.
std::map<int, std::vector<Index>> group_steps(const Extent& extent, Anomaly::Period period) {
  const Timeline& timeline = extent.series->timeline;
  std::map<int, std::vector<Index>> groups;
  for (Index step = extent.steps.begin; step < extent.steps.end; ++step) {
    if (extent.has(step)) groups[period_number(timeline.times[step], timeline.calendar, period)].push_back(step);
  }
  return groups;
}

Series series_over(const std::string& path, const Series& like, Index periods) {
  auto file = std::make_shared<SourceFile>();
  file->path = file->shown = std::filesystem::absolute(path);
  file->stamp = stamp_of(path);
  const Extent all = Extent::whole(like);
  const Index channels = std::ssize(like.channels);
  auto layout = std::make_shared<Layout>();
  layout->array = "climatology";
  layout->shape = layout->extent = {periods, channels, all.rows, all.columns};
  layout->time_axis = 0;
  layout->y_axis = 2;
  layout->x_axis = 3;
  cut_into_bands(*layout);
  auto placement = std::make_shared<Placement>(Placement{all.cells});
  for (Index channel = 0; channel < channels; ++channel) placement->channels.push_back({0, channel});

  Series series;
  series.channels.resize(channels);
  Variable& variable = series.variables.emplace_back();
  variable.segments.push_back({Source{file, layout, 0, to_packing({})}, placement});
  variable.runs.emplace_back();
  variable.channels = {0, channels};
  return series;
}

/// The means of one window of one channel, over some steps.
std::vector<float> average(ChunkPool& pool, MapWindow window, std::span<const Index> steps, const Program& program,
                           const Workers::Stop& stop) {
  const Index size = window.rows.count * window.columns.count;
  std::vector<float> cells(size);
  std::vector<double> sums(size);
  std::vector<std::int32_t> counts(size);
  for (const Index step : steps) {
    if (stop) break;
    window.step = step;
    read_transformed(pool, window, program, cells, nullptr);
    for (Index i = 0; i < size; ++i) {
      sums[i] += std::isfinite(cells[i]) ? cells[i] : 0.0F;
      counts[i] += std::isfinite(cells[i]) ? 1 : 0;
    }
  }
  for (Index i = 0; i < size; ++i) cells[i] = mean_of(sums[i], counts[i]);
  return cells;
}

}  // namespace

void read_transformed(ChunkPool& pool, const MapWindow& window, const Program& program, std::span<float> out,
                      float* baseline) {
  read_window(pool, window, out.data());
  if (program.climatology) read_window(pool, program.climatology->under(window), baseline);
  if (!program.ops.empty()) apply_ops(program.ops[window.channel], out, baseline);
}

void Climatology::compute(Context& context, const Extent& extent, Anomaly::Period period, const Program& program,
                          const File& out, std::string_view task) {
  constexpr Index kBytesPerCell = sizeof(float) + sizeof(double) + sizeof(std::int32_t);
  const Series& series = *extent.series;
  std::vector<std::vector<Index>> periods;
  for (auto& [number, members] : group_steps(extent, period)) periods.push_back(std::move(members));
  const Sweep sweep{extent};

  // The sweep's windows, cut into bands where their sums would not fit.
  const Index most_cells = std::max(context.pool->spare_bytes() / 2, 256 * kKiB) / kBytesPerCell;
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
    const std::vector<float> means = average(*context.pool, window, periods[place], program, stop);
    const Index rows_at_once = columns.size() == extent.columns ? rows.size() : 1;
    for (Index row = 0; row < rows.size(); row += rows_at_once) {
      const Index cell =
          ((place * channels + channel) * extent.rows + rows.begin + row) * extent.columns + columns.begin;
      out.write(cell * 4, std::as_bytes(std::span{means}.subspan(row * columns.size(), rows_at_once * columns.size())));
    }
  };
  const Sweep::ThreadLease lease = sweep.lease_threads(context, largest * kBytesPerCell);
  Progress progress{context.reporter, task, count};
  context.workers->run(count, lease.threads, average_one, [&](Index done) { progress.update(done); });
}

Climatology::Climatology(const std::string& path, const Extent& extent, Anomaly::Period period)
    : period_(period), calendar_(extent.series->timeline.calendar), places_(kLastDay + 1, -1) {
  Index count = 0;
  for (const auto& [number, members] : group_steps(extent, period)) places_[number] = count++;
  if (places_[kLastDay] < 0) places_[kLastDay] = places_[kLastDay - 1];  // No training year was a leap year.
  means_ = series_over(path, *extent.series, count);
}

int Climatology::period_of(Time time) const { return period_number(time, calendar_, period_); }

std::string Climatology::describe_period(Time time) const {
  return period_ == Anomaly::Period::month ? fmt::format("month {}", period_of(time))
                                           : fmt::format("day {} of the year", period_of(time));
}

MapWindow Climatology::under(const MapWindow& window) const {
  const Time time = window.series->timeline.times[window.step];
  if (!covers(time)) {
    fail(ErrorCode::invalid_job, "anomaly: the training split has no step in {}, which {} needs; lengthen it",
         describe_period(time), format_time(time, calendar_));
  }
  return {&means_, places_[period_of(time)], window.channel, window.rows, window.columns};
}

}  // namespace gridstream
