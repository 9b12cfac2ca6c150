#include "loader/statistics/climatology.hpp"

#include "core/dates.hpp"
#include "core/fail.hpp"
#include "readers/cf/packing_rules.hpp"

namespace gridstream {
namespace {

constexpr int kLastDay = 366;

int period_number(Time time, Calendar calendar, Anomaly::Period period) {
  return period == Anomaly::Period::month ? to_date(time, calendar).month : day_of_year(time, calendar);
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

}  // namespace

std::map<int, std::vector<Index>> group_steps(const Extent& extent, Anomaly::Period period) {
  const Timeline& timeline = extent.series->timeline;
  std::map<int, std::vector<Index>> groups;
  for (Index step = extent.steps.begin; step < extent.steps.end; ++step) {
    if (extent.has(step)) groups[period_number(timeline.times[step], timeline.calendar, period)].push_back(step);
  }
  return groups;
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
  return under(window, window.series->timeline.times[window.step]);
}

MapWindow Climatology::under(const MapWindow& window, Time time) const {
  if (!covers(time)) {
    fail(ErrorCode::invalid_job, "anomaly: the training split has no step in {}, which {} needs; lengthen it",
         describe_period(time), format_time(time, calendar_));
  }
  return {&means_, places_[period_of(time)], window.channel, window.rows, window.columns};
}

}  // namespace gridstream
