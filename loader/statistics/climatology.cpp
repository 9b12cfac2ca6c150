#include "loader/statistics/climatology.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/values/dates.hpp"
#include "readers/cf/values/packing_rules.hpp"

namespace gridstream {
namespace {

constexpr int kLastDay = 366;

Variable variable_over(const Climatology::Piece& piece, const Extent& grid, Index periods) {
  auto file = std::make_shared<SourceFile>();
  file->path = file->shown = piece.array->path();
  file->stamp = stamp_of(file->path);
  auto layout = std::make_shared<Layout>();
  layout->array = "climatology";
  Climatology::FrozenPlace place{0, {piece.channels.size(), grid.rows, grid.columns}, {grid.cells}};
  for (Index channel = 0; channel < piece.channels.size(); ++channel) place.placement.channels.push_back({0, channel});
  if (piece.frozen) place = *piece.frozen;
  layout->shape = layout->extent = {periods, place.shape[0], place.shape[1], place.shape[2]};
  layout->time_axis = 0;
  layout->y_axis = 2;
  layout->x_axis = 3;
  cut_into_bands(*layout);

  Variable variable;
  variable.segments.push_back(
      {Source{file, layout, place.offset, to_packing({})}, std::make_shared<Placement>(std::move(place.placement))});
  variable.runs.emplace_back();
  return variable;
}

}  // namespace

Periods::Periods(const Extent& extent, Anomaly::Period period)
    : period_(period),
      calendar_(extent.series->timeline.calendar),
      shift_(extent.series->timeline.filed_under(0)),
      places_(kLastDay + 1, -1) {
  std::vector<bool> occurs(kLastDay + 1);
  for (Index step = extent.steps.begin; step < extent.steps.end; ++step) {
    if (extent.has(step)) occurs[number_of(extent.series->timeline.times[step])] = true;
  }
  give_places(occurs);
}

Periods::Periods(std::span<const int> numbers, Anomaly::Period period, const Timeline& timeline)
    : period_(period), calendar_(timeline.calendar), shift_(timeline.filed_under(0)), places_(kLastDay + 1, -1) {
  std::vector<bool> occurs(kLastDay + 1);
  for (const int number : numbers) occurs[std::clamp(number, 0, kLastDay)] = true;
  give_places(occurs);
}

void Periods::give_places(const std::vector<bool>& occurs) {
  for (int number = 1; number <= kLastDay; ++number) {
    if (!occurs[number]) continue;
    places_[number] = count();
    numbers_.push_back(number);
  }
  if (!occurs[kLastDay]) places_[kLastDay] = places_[kLastDay - 1];
}

int Periods::number_of(Time time) const {
  return period_ == Anomaly::Period::month ? to_date(time + shift_, calendar_).month
                                           : day_of_year(time + shift_, calendar_);
}

std::string Periods::describe(Time time) const {
  return period_ == Anomaly::Period::month ? fmt::format("month {}", number_of(time))
                                           : fmt::format("day {} of the year", number_of(time));
}

Climatology::Climatology(const Series& series, Periods periods, std::vector<Piece> pieces,
                         std::vector<std::string> digests)
    : periods_(std::move(periods)),
      pieces_(std::move(pieces)),
      digests_(std::move(digests)),
      own_channels_(series.channels.size(), -1) {
  means_.grid = series.grid;
  means_.timeline.kind = TimeAxis::Kind::steps;
  for (Index place = 0; place < periods_.count(); ++place) means_.timeline.times.push_back(place);
  for (const Piece& piece : pieces_) {
    Variable variable = variable_over(piece, Extent::whole(series), periods_.count());
    variable.channels = {std::ssize(means_.channels), std::ssize(means_.channels) + piece.channels.size()};
    for (Index channel = piece.channels.begin; channel < piece.channels.end; ++channel) {
      own_channels_[channel] = std::ssize(means_.channels);
      means_.channels.push_back({series.channels[channel].name, std::ssize(means_.variables)});
    }
    means_.variables.push_back(std::move(variable));
  }
}

std::string Climatology::digest_of_means() const {
  Digest digest;
  for (const Piece& piece : pieces_) {
    if (piece.array->checksums().empty()) return {};
    digest.add(piece.array->digest());
  }
  return digest.hex();
}

void Climatology::require_sound(Index place, Index own_channel) const {
  const Index piece = means_.channels[own_channel].variable;
  const Variable& variable = means_.variables[piece];
  const auto& [source, placement] = variable.segments[0];
  const std::vector<Index>& shape = source.layout->shape;
  const Index map_bytes = shape[2] * shape[3] * Index{sizeof(float)};
  const Index map = place * shape[1] + placement->channels[own_channel - variable.channels.begin][1];
  pieces_[piece].array->require({source.offset + map * map_bytes, source.offset + (map + 1) * map_bytes});
}

MapWindow Climatology::under(const MapWindow& window) const {
  return under(window, window.series->timeline.times[window.step]);
}

MapWindow Climatology::under(const MapWindow& window, Time time) const {
  const Index place = periods_.place_of(time);
  if (place < 0) {
    fail(ErrorCode::invalid_job, "anomaly: the training split has no step in {}, which {} needs; lengthen it",
         periods_.describe(time), format_time(time, window.series->timeline.calendar));
  }
  const Index channel = own_channels_[window.channel];
  require_sound(place, channel);
  return {&means_, place, channel, window.rows, window.columns};
}

const Series& Climatology::tested_series(const Reporter& reporter) const {
  Progress progress{reporter, "testing the climatology", periods_.count()};
  for (Index place = 0; place < periods_.count(); ++place) {
    for (Index channel = 0; channel < std::ssize(means_.channels); ++channel) require_sound(place, channel);
    progress.update(place + 1);
  }
  return means_;
}

}  // namespace gridstream
