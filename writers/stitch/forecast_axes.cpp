#include "writers/stitch/forecast_axes.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"

namespace gridstream {
namespace {

bool uses_name(const OutArray& array, const std::string& name) {
  return array.name == name || std::count(array.dimensions.begin(), array.dimensions.end(), name) > 0;
}

std::string free_name(const Schema& schema, const std::string& wanted) {
  std::string name = wanted;
  const auto uses_it = [&](const OutArray& array) { return uses_name(array, name); };
  for (Index count = 2; std::any_of(schema.coordinates.begin(), schema.coordinates.end(), uses_it) ||
                        std::any_of(schema.maps.begin(), schema.maps.end(), uses_it);
       ++count)
    name = fmt::format("{}_{}", wanted, count);
  return name;
}

std::string plain_array_name(std::string name) {
  std::replace_if(
      name.begin(), name.end(), [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

OutCoordinate whole_numbers(const std::string& name, const std::vector<Index>& values) {
  return {{name, {name}, {std::ssize(values)}, DType::int64}, SharedList<Index>{values}.bytes()};
}

/// Right after the time, if there is one.
void insert_axis(Schema& schema, const std::string& name, Index length) {
  for (OutMaps& maps : schema.maps) {
    if (maps.is_coordinate) continue;
    const int place = maps.has_steps ? 1 : 0;
    maps.dimensions.insert(maps.dimensions.begin() + place, name);
    maps.shape.insert(maps.shape.begin() + place, length);
    if (maps.rank() > kMaxRank) {
      fail(ErrorCode::unsupported, "variable '{}' would have over {} dimensions; write fewer of its own", maps.name,
           kMaxRank);
    }
  }
}

void add_auxiliary(Schema& schema, OutCoordinate coordinate) {
  for (OutMaps& maps : schema.maps) {
    if (maps.is_coordinate) continue;
    const std::string others = maps.attributes.text("coordinates");
    maps.attributes.set("coordinates", {.text = others.empty() ? coordinate.name : others + " " + coordinate.name});
  }
  schema.coordinates.push_back(std::move(coordinate));
}

/// ERA5 calls its times "valid_time", which a reference time is not.
void make_reference_time(Schema& schema) {
  const std::string old = schema.time_dimension;
  if (old == "valid_time") schema.time_dimension = free_name(schema, "time");
  for (OutMaps& maps : schema.maps) {
    if (maps.has_steps) maps.dimensions[0] = schema.time_dimension;
  }
  for (OutCoordinate& coordinate : schema.coordinates) {
    if (coordinate.name != old) continue;
    coordinate.name = coordinate.dimensions[0] = schema.time_dimension;
    coordinate.attributes.set("standard_name", {.text = "forecast_reference_time"});
  }
}

OutCoordinate period_coordinate(const std::string& name, std::vector<Index> periods) {
  const auto are_whole = [&](Index unit) {
    return std::all_of(periods.begin(), periods.end(), [&](Index period) { return period % unit == 0; });
  };
  std::pair<Index, const char*> unit{1, "microseconds"};
  if (are_whole(kSecond)) unit = {kSecond, "seconds"};
  if (are_whole(kHour)) unit = {kHour, "hours"};
  for (Index& period : periods) period /= unit.first;
  OutCoordinate coordinate = whole_numbers(name, periods);
  coordinate.attributes.set("standard_name", {.text = "forecast_period"});
  coordinate.attributes.set("units", {.text = unit.second});
  coordinate.attributes.set("dtype", {.text = "timedelta64[us]"});  // Has xarray decode it.
  return coordinate;
}

/// Along the leads if all anchors agree, which those of monthly data do not.
void add_periods(Schema& schema, const ForecastAxes& axes, const std::string& lead, Index leads) {
  std::vector<Index> periods = axes.valid_times;
  for (Index i = 0; i < std::ssize(periods); ++i) periods[i] -= axes.anchors.times[i / leads];
  if (std::equal(periods.begin() + leads, periods.end(), periods.begin())) {
    periods.resize(leads);
    schema.coordinates.push_back(period_coordinate(lead, std::move(periods)));
    return;
  }
  OutCoordinate coordinate = period_coordinate(free_name(schema, "forecast_period"), std::move(periods));
  coordinate.dimensions = {schema.time_dimension, lead};
  coordinate.shape = {axes.anchors.steps(), leads};
  add_auxiliary(schema, std::move(coordinate));
}

void add_leads(Schema& schema, const ForecastAxes& axes) {
  const Timeline& anchors = axes.anchors;
  const Index leads = std::ssize(axes.valid_times) / anchors.steps();
  const std::string lead = free_name(schema, "lead");
  insert_axis(schema, lead, leads);
  if (schema.time_dimension.empty()) return;
  if (anchors.has_dates()) {
    make_reference_time(schema);
    add_periods(schema, axes, lead, leads);
  }
  Timeline all{anchors.kind, anchors.calendar};
  for (const Time time : axes.valid_times) all.times.push_back(time);
  OutCoordinate valid = time_coordinate(free_name(schema, "valid_time"), all);
  valid.dimensions = {schema.time_dimension, lead};
  valid.shape = {anchors.steps(), leads};
  valid.attributes.erase("axis");
  add_auxiliary(schema, std::move(valid));
}

void add_members(Schema& schema, Index members) {
  std::vector<Index> numbers(members);
  std::iota(numbers.begin(), numbers.end(), 0);
  OutCoordinate coordinate = whole_numbers(free_name(schema, "member"), numbers);
  coordinate.attributes.set("standard_name", {.text = "realization"});
  insert_axis(schema, coordinate.name, members);
  schema.coordinates.push_back(std::move(coordinate));
}

/// Under one name, the axis is that of the data: numbers if all labels are. Under several, each name is a coordinate.
void add_samples(Schema& schema, const Members& samples) {
  const auto coordinate_of = [&](const std::string& name, const std::string& dimension, std::size_t place) {
    OutCoordinate coordinate{{name, {dimension}, {samples.count()}}};
    std::vector<Index> numbers;
    for (const Labels& labels : samples.labels) {
      coordinate.labels.push_back(labels[place]);
      if (const auto number = parse_integer(labels[place])) numbers.push_back(*number);
    }
    if (std::ssize(numbers) < samples.count()) return coordinate;
    coordinate = whole_numbers(name, numbers);
    coordinate.dimensions = {dimension};
    return coordinate;
  };
  const bool has_one_name = samples.names.size() == 1;
  const std::string dimension = free_name(schema, has_one_name ? plain_array_name(samples.names[0]) : "sample");
  insert_axis(schema, dimension, samples.count());
  if (has_one_name) return schema.coordinates.push_back(coordinate_of(dimension, dimension, 0));
  for (std::size_t place = 0; place < samples.names.size(); ++place)
    add_auxiliary(schema, coordinate_of(free_name(schema, plain_array_name(samples.names[place])), dimension, place));
}

}  // namespace

void add_forecast_axes(Schema& schema, const ForecastAxes& axes) {
  if (!axes.valid_times.empty()) add_leads(schema, axes);
  if (axes.members) add_members(schema, *axes.members);
  if (!axes.samples.names.empty()) add_samples(schema, axes.samples);
}

}  // namespace gridstream
