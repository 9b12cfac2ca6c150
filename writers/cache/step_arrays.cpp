#include "writers/cache/step_arrays.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "config/spans.hpp"
#include "core/fail.hpp"
#include "core/values/dates.hpp"
#include "readers/catalogue/grids/gridless.hpp"
#include "readers/catalogue/time/variable_spans.hpp"
#include "readers/cf/describe.hpp"

namespace gridstream::cache {
namespace {

/// The bounds of a step that GRIB has no message for.
constexpr Time kNoBound = std::numeric_limits<Time>::min();

template <class Value>
std::vector<std::byte> copy_of_bytes(const std::vector<Value>& values) {
  const auto bytes = std::as_bytes(std::span{values});
  return {bytes.begin(), bytes.end()};
}

bool has_spans_to_keep(const Variable& variable) {
  return variable.spans && variable.description->lead_dimension.empty() && has_known_starts(*variable.spans);
}

void add_word(Attributes& attributes, const char* name, const std::string& word) {
  const std::string before = attributes.text(name);
  attributes.set(name, {.text = before.empty() ? word : before + " " + word});
}

/// Hands out names that no array or dimension of a schema has.
class FreeNames {
 public:
  explicit FreeNames(const Schema& schema) {
    const auto take = [&](const OutArray& array) {
      taken_.insert(array.name);
      taken_.insert(array.dimensions.begin(), array.dimensions.end());
    };
    std::for_each(schema.coordinates.begin(), schema.coordinates.end(), take);
    std::for_each(schema.maps.begin(), schema.maps.end(), take);
  }

  std::string take(const std::string& wanted) {
    std::string name = wanted;
    for (Index count = 2; !taken_.insert(name).second; ++count) name = fmt::format("{}_{}", wanted, count);
    return name;
  }

 private:
  std::set<std::string> taken_;
};

}  // namespace

void StepTable::add(const Series& series, std::span<const Index> steps) {
  const Timeline& timeline = series.timeline;
  if (timeline_.times.empty()) timeline_ = {timeline.kind, timeline.calendar};
  for (const Index step : steps) {
    timeline_.times.push_back(timeline.times[step]);
    if (const Time start = timeline.track_of(step).run; start != kNoTime) run_starts_.push_back(start);
  }
  std::set<std::string> seen;
  for (const Variable& variable : series.variables) {
    const std::string& name = variable.description->name;
    if (!seen.insert(name).second) continue;
    has_run_starts_as_times_ = has_run_starts_as_times_ || !variable.description->lead_dimension.empty();
    if (variable.description->is_gridless()) {
      for (const Index step : steps.first(variable.is_static ? 1 : steps.size())) {
        for (Index channel = 0; channel < variable.channels.size(); ++channel)
          values_[name].push_back(gridless_value(variable, step, channel));
      }
    }
    if (!has_spans_to_keep(variable)) continue;
    StepSpans& spans = spans_[name];
    for (const Index step : steps)
      spans.push_back(variable.spans->before[variable.own_step(step)], variable.spans->after[variable.own_step(step)]);
  }
}

const StepSpans* StepTable::spans_of(const std::string& variable) const {
  const auto found = spans_.find(variable);
  return found != spans_.end() && found->second.before.size() == timeline_.steps() ? &found->second : nullptr;
}

void StepTable::name_arrays(Schema& schema, const std::map<std::string, Statistic>& uses,
                            zarr::CacheMarks& marks) const {
  FreeNames names{schema};
  if (!run_starts_.empty()) marks.run_starts = names.take("forecast_reference_time");
  std::vector<OutMaps*> timed;
  for (OutMaps& maps : schema.maps) {
    if (maps.has_steps) timed.push_back(&maps);
  }
  const auto own_spans = [&](const OutMaps* maps) { return spans_of(maps->source().description->name); };
  // The bounds of `time` itself are those of every variable that covers a span.
  const auto first = std::find_if(timed.begin(), timed.end(), own_spans);
  const bool all_agree = first != timed.end() && std::all_of(timed.begin(), timed.end(), [&](const OutMaps* maps) {
                           return own_spans(maps) != nullptr ? *own_spans(maps) == *own_spans(*first)
                                                             : !is_over_a_span(maps->source().statistic);
                         });
  std::vector<std::pair<const StepSpans*, zarr::CacheMarks::Times>> named;
  for (OutMaps* maps : timed) {
    const Variable& variable = maps->source();
    zarr::CacheMarks::Times times;
    if (const StepSpans* spans = own_spans(maps)) {
      auto known = std::find_if(named.begin(), named.end(), [&](const auto& one) { return *one.first == *spans; });
      if (known == named.end()) {
        times.coordinate = all_agree ? schema.time_dimension : names.take("time_of_" + maps->name);
        times.bounds = names.take(times.coordinate + "_bounds");
        known = named.insert(known, {spans, times});
      }
      times = known->second;
      maps->attributes.erase(kLostWindows);
      if (!all_agree) add_word(maps->attributes, "coordinates", times.coordinate);
    }
    times.statistic = variable.statistic;
    if (variable.spans && variable.spans->rule) times.rule = format_span(*variable.spans->rule);
    if (!times.rule.empty() && !is_over_a_span(times.statistic) && uses.contains(variable.name))
      times.statistic = uses.at(variable.name);
    if (!times.bounds.empty() && !variable.description->has_cell_method &&
        (times.statistic == Statistic::sum || times.statistic == Statistic::mean)) {
      add_word(maps->attributes, "cell_methods",
               fmt::format("{}: {}", schema.time_dimension, times.statistic == Statistic::sum ? "sum" : "mean"));
    }
    if (!marks.run_starts.empty()) add_word(maps->attributes, "coordinates", marks.run_starts);
    marks.times[variable.description->name] = times;
  }
}

OutCoordinate StepTable::bounds(const std::string& name, const std::string& dimension, const StepSpans& spans) const {
  std::vector<Time> ends;
  for (Index step = 0; step < timeline_.steps(); ++step) {
    const Time time = timeline_.times[step];
    const bool has_map = spans.length(step) != StepSpans::kNoMap;
    ends.push_back(has_map ? time - std::max<Index>(spans.before[step], 0) : kNoBound);
    ends.push_back(has_map ? time + spans.after[step] : kNoBound);
  }
  OutCoordinate array{{name, {dimension, "bounds"}, {timeline_.steps(), 2}, DType::int64}};
  if (std::find(ends.begin(), ends.end(), kNoBound) != ends.end())
    array.attributes.set("_FillValue", {.numbers = {static_cast<Number>(kNoBound)}, .type = DType::int64});
  const bool is_whole =
      std::all_of(ends.begin(), ends.end(), [](Time end) { return end == kNoBound || end % kSecond == 0; });
  for (Time& end : ends) end /= is_whole && end != kNoBound ? kSecond : 1;
  array.attributes.set("units", {.text = is_whole ? "seconds since 1970-01-01" : "microseconds since 1970-01-01"});
  array.attributes.set("calendar", {.text = std::string{gridstream::name(timeline_.calendar)}});
  array.bytes = copy_of_bytes(ends);
  array.grows = true;
  return array;
}

std::vector<OutCoordinate> StepTable::times(const zarr::CacheMarks& marks, const std::string& folder) const {
  const std::string& dimension = marks.time_dimension;
  const auto along_steps = [&](const std::string& name, const StridedList& times) {
    OutCoordinate array = time_coordinate(name, {timeline_.kind, timeline_.calendar, times});
    array.dimensions = {dimension};
    array.attributes.erase("axis");
    return array;
  };
  const Attribute run_start{.text = "forecast_reference_time"};
  std::vector<OutCoordinate> arrays{time_coordinate(dimension, timeline_)};
  if (has_run_starts_as_times_) arrays[0].attributes.set("standard_name", run_start);
  if (!marks.run_starts.empty())
    arrays.emplace_back(along_steps(marks.run_starts, run_starts_)).attributes.set("standard_name", run_start);
  std::map<std::string, const StepSpans*> written;
  for (const auto& [variable, times] : marks.times) {
    if (times.bounds.empty()) continue;
    const StepSpans* spans = spans_of(variable);
    const auto [known, is_new] = written.emplace(times.bounds, spans);
    if (spans == nullptr || *spans != *known->second) {
      fail(ErrorCode::bad_data,
           "{}: keeps the spans that the values of '{}' cover, and the new files give none, or not those of the "
           "variables that share them; use mode = \"overwrite\"",
           folder, variable);
    }
    if (!is_new) continue;
    if (times.coordinate != dimension) arrays.push_back(along_steps(times.coordinate, timeline_.times));
    (times.coordinate == dimension ? arrays[0] : arrays.back()).attributes.set("bounds", {.text = times.bounds});
    arrays.push_back(bounds(times.bounds, dimension, *spans));
  }
  return arrays;
}

OutCoordinate StepTable::values(const std::string& variable, OutArray array) const {
  OutCoordinate coordinate{std::move(array), copy_of_bytes(values_.at(variable))};
  coordinate.grows = true;
  return coordinate;
}

}  // namespace gridstream::cache
