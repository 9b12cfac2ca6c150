#include "readers/cf/time_axes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "readers/cf/packing_rules.hpp"
#include "readers/cf/time_units.hpp"

namespace gridstream {
namespace {

using Kind = TimeAxis::Kind;

std::string standard_name(const Array& array) { return lower(array.attributes.text("standard_name")); }

TimeAxis by_step(Index steps, std::string note) {
  TimeAxis axis{.kind = Kind::steps, .note = std::move(note)};
  for (Index step = 0; step < steps; ++step) axis.times.push_back(step * kSecond);
  return axis;
}

TimeAxis from_text(const Container& file, const Array& coordinate) {
  const Index steps =
      coordinate.rank() > (coordinate.kind == Array::Kind::characters ? 1 : 0) ? coordinate.layout.shape[0] : 1;
  TimeAxis axis{.kind = Kind::dates, .calendar = Calendar::proleptic_gregorian};
  if (coordinate.cells() > kMaxHeaderBytes)
    return by_step(steps, fmt::format("'{}' is too long to be times", coordinate.name()));
  for (const std::string& text : file.read_text(coordinate)) {
    const auto date = parse_date(text);
    const auto time = date ? to_time(*date, axis.calendar) : std::nullopt;
    if (!time && !text.empty())
      return by_step(steps, fmt::format("'{}' in '{}' is not a date", text.substr(0, 40), coordinate.name()));
    axis.times.push_back(time.value_or(kNoTime));
  }
  axis.times.resize(steps, kNoTime);
  return axis;
}

std::optional<TimeAxis> as_dates(const Array& coordinate, const std::vector<Number>& values) {
  const auto calendar = parse_calendar(coordinate.attributes.text("calendar"));
  const auto units = calendar ? TimeUnits::parse(coordinate.attributes.text("units"), *calendar) : std::nullopt;
  if (!units) return std::nullopt;
  const DType type = coordinate.layout.stored_type;
  const bool exact = is_integer(type) && coordinate.attributes.find("scale_factor") == nullptr;
  TimeAxis axis{.kind = Kind::dates, .calendar = *calendar};
  axis.times.reserve(values.size());
  for (const Number value : values) {
    const auto time = units->decode(value, exact ? 0 : units->rounding_error(value, type != DType::float64));
    const bool unwritten =
        std::isnan(value) || value == std::numeric_limits<Index>::min();  // The second is NumPy's NaT.
    if (!time && !unwritten) return std::nullopt;
    axis.times.push_back(unwritten ? kNoTime : *time);
  }
  return axis;
}

TimeAxis from_numbers(const Container& file, const Array& coordinate) {
  const std::vector<Number> values = read_coordinate(file, coordinate);
  if (auto dates = as_dates(coordinate, values)) return std::move(*dates);
  const std::string calendar = coordinate.attributes.text("calendar");
  TimeAxis axis{.kind = Kind::numbers, .units = coordinate.attributes.text("units")};
  axis.note = fmt::format("'{}' with units '{}'{} gives no dates", coordinate.name(), axis.units,
                          calendar.empty() ? "" : " in calendar '" + calendar + "'");
  for (const Number value : values) {
    if (!(std::abs(value) * kSecond < kHuge * 8)) return by_step(std::ssize(values), axis.note);
    axis.times.push_back(std::llround(value * kSecond));
  }
  return axis;
}

void add_lead_times(const Container& file, const Array& lead_time, TimeAxis& axis) {
  const auto unit = parse_time_unit(lead_time.attributes.text("units"));
  const auto leads = read_coordinate(file, lead_time);
  for (std::size_t i = 0; unit && axis.kind == Kind::dates && i < std::min(leads.size(), axis.times.size()); ++i) {
    const Number lead = leads[i] * static_cast<Number>(*unit);
    axis.times[i] = axis.times[i] != kNoTime && std::abs(lead) < kHuge ? axis.times[i] + std::llround(lead) : kNoTime;
  }
}

bool has_repeats(std::vector<Time> times) {
  std::erase(times, kNoTime);
  std::sort(times.begin(), times.end());
  return std::adjacent_find(times.begin(), times.end()) != times.end();
}

}  // namespace

std::shared_ptr<const TimeAxis> TimeAxes::at(Time time) {
  return std::make_shared<const TimeAxis>(TimeAxis{.kind = Kind::dates, .times = {time}});
}

std::shared_ptr<const TimeAxis> TimeAxes::of(const Array& variable, const Roles& roles) {
  if (roles.time < 0) return scalar(variable);
  auto axis = along(variable, roles);
  if (axis->kind == Kind::dates || axis->times.size() != 1) return axis;
  auto lone = scalar(variable);
  return lone->kind == Kind::dates ? lone : axis;
}

std::shared_ptr<const TimeAxis> TimeAxes::decoded(const Array& coordinate, const Array* lead_time) {
  auto& known = known_[&coordinate];
  if (known) return known;
  TimeAxis axis =
      coordinate.kind == Array::Kind::numbers ? from_numbers(file_, coordinate) : from_text(file_, coordinate);
  if (lead_time != nullptr) add_lead_times(file_, *lead_time, axis);
  const auto steps = std::ssize(axis.times);
  if (axis.kind == Kind::numbers && has_repeats(axis.times)) axis = by_step(steps, axis.note);
  if (steps > 0 && std::count(axis.times.begin(), axis.times.end(), kNoTime) == steps) {
    axis = by_step(steps, fmt::format("'{}' was never written", coordinate.name()));
  }
  return known = std::make_shared<const TimeAxis>(std::move(axis));
}

std::shared_ptr<const TimeAxis> TimeAxes::along(const Array& variable, const Roles& roles) {
  const Array* own = roles.coordinates[roles.time];
  if (own != nullptr && own->kind == Array::Kind::other) own = nullptr;
  if (own != nullptr && decoded(*own, nullptr)->kind == Kind::dates) return decoded(*own, nullptr);

  auto others = arrays_along(file_, variable, roles.time);
  const auto lead = std::find_if(others.begin(), others.end(), [](const Array* a) {
    return a->kind == Array::Kind::numbers && standard_name(*a) == "forecast_period";
  });
  const Array* lead_time = lead == others.end() ? nullptr : *lead;
  std::stable_partition(others.begin(), others.end(), [](const Array* array) { return is_valid_time(*array); });
  for (const Array* other : others) {
    if (other == own || !holds_dates(*other)) continue;
    auto axis = decoded(*other, standard_name(*other) == "forecast_reference_time" ? lead_time : nullptr);
    if (axis->kind == Kind::dates && (is_valid_time(*other) || !has_repeats(axis->times))) return axis;
  }
  if (own != nullptr) return decoded(*own, nullptr);
  return std::make_shared<const TimeAxis>(
      by_step(variable.layout.shape[roles.time],
              fmt::format("dimension '{}' has no time coordinate", roles.names[roles.time])));
}

std::shared_ptr<const TimeAxis> TimeAxes::scalar(const Array& variable) {
  const auto listed = listed_coordinates(file_, variable);
  std::vector<std::pair<int, const Array*>> ranked;
  for (const Array& array : file_.arrays()) {
    const bool single =
        array.kind == Array::Kind::characters ? array.rank() == 1 : array.rank() <= 1 && array.cells() == 1;
    if (!single || !is_visible(array, variable) || !holds_dates(array)) continue;
    const bool is_listed = std::find(listed.begin(), listed.end(), &array) != listed.end();
    ranked.emplace_back(
        (is_valid_time(array) ? 4 : 0) + (is_listed ? 2 : 0) + (base_name(array.name()) == "valid_time" ? 1 : 0),
        &array);
  }
  std::stable_sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) { return a.first > b.first; });
  if (ranked.empty()) return std::make_shared<const TimeAxis>();
  auto axis = decoded(*ranked[0].second, nullptr);
  if (ranked.size() > 1 && ranked[0].first == ranked[1].first &&
      decoded(*ranked[1].second, nullptr)->times != axis->times) {
    return std::make_shared<const TimeAxis>(
        TimeAxis{.note = fmt::format("either '{}' or '{}' could be its time", ranked[0].second->name(),
                                     ranked[1].second->name())});
  }
  return axis;
}

}  // namespace gridstream
