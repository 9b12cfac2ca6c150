#include "readers/cf/time/time_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/function_ref.hpp"
#include "core/text.hpp"
#include "readers/cf/clues.hpp"
#include "readers/cf/time/time_units.hpp"
#include "readers/cf/values/packing_rules.hpp"

namespace gridstream {
namespace {

using Kind = TimeAxis::Kind;
using Precision = TimeUnits::Precision;

/// Visits a coordinate's values until `visit` returns false, and tells whether it never did. They are read in pieces,
/// so that the longest axis takes little memory.
bool all_values(const Container& file, const Array& coordinate, FunctionRef<bool(Number)> visit) {
  constexpr Index kValuesInPiece = Index{1} << 18;
  for (Index first = 0; first < coordinate.cells(); first += kValuesInPiece) {
    const auto values =
        read_coordinate(file, coordinate, {first}, std::min(kValuesInPiece, coordinate.cells() - first));
    if (!std::all_of(values.begin(), values.end(), visit)) return false;
  }
  return true;
}

/// Not "08-01-20", which might be of the year 8, 2008 or 2020.
std::optional<Date> parse_date_in_full(std::string_view text) {
  constexpr Index kLeastYearOfThreeDigits = 100;
  const auto date = parse_date(text);
  const bool has_short_year =
      date && date->year < kLeastYearOfThreeDigits && trim(text).find_first_not_of("0123456789") <= 2;
  return has_short_year ? std::nullopt : date;
}

TimeAxis from_text(const Container& file, const Array& coordinate, std::optional<Calendar> calendar) {
  constexpr std::size_t kLettersShown = 40;
  const Index steps = is_single(coordinate) || coordinate.rank() == 0 ? 1 : coordinate.layout.shape[0];
  if (coordinate.cells() > kMaxHeaderBytes)
    return by_step(steps, fmt::format("'{}' is too long to be times", coordinate.name()));
  TimeAxis axis{.kind = Kind::dates, .calendar = calendar.value_or(Calendar::proleptic_gregorian)};
  std::vector<std::string> texts = file.read_text(coordinate);
  texts.resize(steps);
  for (const std::string& text : texts) {
    const auto date = parse_date_in_full(text);
    const auto time = date ? to_time(*date, axis.calendar) : std::nullopt;
    if (!time && !text.empty())
      return by_step(steps,
                     fmt::format("'{}' in '{}' is not a date", text.substr(0, kLettersShown), coordinate.name()));
    axis.times.push_back(time.value_or(kNoTime));
  }
  return axis;
}

/// Doubles were once float32 if that type holds every one of them, and some then miss the whole minute.
Precision precision_of(const Container& file, const Array& coordinate, const TimeUnits& units) {
  const DType type = coordinate.layout.stored_type;
  if (is_integer(type) && coordinate.attributes.find("scale_factor") == nullptr) return Precision::exact;
  if (type != DType::float64) return Precision::float32;
  if (!units.is_coarse()) return Precision::float64;
  constexpr Number kLargestWithFraction = 0x1p24;
  bool misses_minute = false;
  const bool fits_float32 = all_values(file, coordinate, [&](Number value) {
    if (std::isnan(value)) return true;
    if (std::abs(value) >= kLargestWithFraction || static_cast<float>(value) != value) return false;
    if (value != std::floor(value))
      misses_minute = misses_minute || units.decode(value, Precision::float64).value_or(0) % kMinute != 0;
    return true;
  });
  return fits_float32 && misses_minute ? Precision::float32 : Precision::float64;
}

std::string calendar_name_of(const Array& coordinate) {
  return coordinate.attributes.text(coordinate.attributes.find("calendar") != nullptr ? "calendar" : "calendar_type");
}

/// Whole numbers of eight digits under no units, which may be YYYYMMDD.
bool may_hold_date_digits(const Container& file, const Array& coordinate) {
  return is_integer(coordinate.layout.stored_type) &&
         is_one_of(lower(time_units_of(coordinate)), {"", "1", "yyyymmdd"}) &&
         all_values(file, coordinate, [](Number value) { return value >= 10'000'101 && value <= 99'991'231; });
}

std::optional<TimeAxis> as_dates(const Container& file, const Array& coordinate, std::optional<Calendar> calendar) {
  if (!calendar) calendar = parse_calendar(calendar_name_of(coordinate));
  if (!calendar) return std::nullopt;
  const auto units = TimeUnits::parse(
      may_hold_date_digits(file, coordinate) ? "day as %Y%m%d.%f" : time_units_of(coordinate), *calendar);
  if (!units) return std::nullopt;
  const Precision precision = precision_of(file, coordinate, *units);
  TimeAxis axis{.kind = Kind::dates, .calendar = *calendar};
  const bool all_dates = all_values(file, coordinate, [&](Number value) {
    constexpr Number kNumpyNotATime = std::numeric_limits<Index>::min();
    const auto time = std::isnan(value) || value == kNumpyNotATime ? kNoTime : units->decode(value, precision);
    if (time) axis.times.push_back(*time);
    return time.has_value();
  });
  if (!all_dates) return std::nullopt;
  return axis;
}

TimeAxis from_numbers(const Container& file, const Array& coordinate, std::optional<Calendar> stated_calendar) {
  if (auto dates = as_dates(file, coordinate, stated_calendar)) return std::move(*dates);
  const std::string calendar = calendar_name_of(coordinate);
  TimeAxis axis{.kind = Kind::numbers, .units = coordinate.attributes.text("units")};
  axis.note = fmt::format("'{}' with units '{}'{} gives no dates", coordinate.name(), axis.units,
                          calendar.empty() ? "" : " in calendar '" + calendar + "'");
  const bool all_fit = all_values(file, coordinate, [&](Number value) {
    constexpr Number kMostMillionths = 0x1p61;  // So that the difference of two fits.
    const bool fits = std::abs(value) * kSecond < kMostMillionths;
    if (fits) axis.times.push_back(std::llround(value * kSecond));
    return fits;
  });
  if (!all_fit || has_repeats(axis.times)) return by_step(coordinate.cells(), axis.note);
  return axis;
}

bool is_all_unwritten(const StridedList& times) {
  return !times.empty() && std::all_of(times.begin(), times.end(), [](Time time) { return time == kNoTime; });
}

/// From YYYYDDD and HHMMSS.
Time time_of_flags(Number day_digits, Number clock_digits) {
  const bool in_range =
      day_digits >= 1001 && day_digits < kMaxYear * 1000 && clock_digits >= 0 && clock_digits <= 240'000;
  if (!in_range) return kNoTime;
  const auto day = static_cast<Index>(day_digits);
  const auto clock = static_cast<Index>(clock_digits);
  const auto new_year = to_time({.year = day / 1000}, Calendar::standard);
  if (!new_year || day % 1000 < 1 || day % 1000 > 366) return kNoTime;
  return *new_year + (day % 1000 - 1) * kDay + clock / 10'000 * kHour + clock / 100 % 100 * kMinute +
         clock % 100 * kSecond;
}

std::optional<Time> time_in_attribute(const std::string& text, Calendar calendar) {
  const auto date = parse_date_in_full(text);
  return date ? to_time(*date, calendar) : std::nullopt;
}

}  // namespace

TimeAxis by_step(Index steps, std::string note) {
  TimeAxis axis{.kind = Kind::steps, .note = std::move(note)};
  axis.times.append({.count = steps, .stride = kSecond});
  return axis;
}

TimeAxis read_times(const Container& file, const Array& coordinate, std::optional<Calendar> calendar) {
  TimeAxis axis =
      holds_text(coordinate) ? from_text(file, coordinate, calendar) : from_numbers(file, coordinate, calendar);
  if (is_all_unwritten(axis.times))
    return by_step(axis.times.size(), fmt::format("'{}' was never written", coordinate.name()));
  axis.times.shrink_to_fit();
  return axis;
}

TimeAxis read_time_flags(const Container& file, const Array& flags) {
  TimeAxis axis{.kind = Kind::dates};
  for (Index step = 0; step < flags.layout.shape[0]; ++step) {
    const std::vector<Number> pair = file.read_numbers(flags, {step}, 2);
    axis.times.push_back(time_of_flags(pair[0], pair[1]));
  }
  if (is_all_unwritten(axis.times)) return by_step(axis.times.size(), fmt::format("'{}' holds no dates", flags.name()));
  return axis;
}

TimeAxis add_lead_times(const Container& file, const TimeAxis& starts, const Array& lead_times, Index steps) {
  const Number unit = lead_time_unit(lead_times).value_or(0);
  const std::vector<Number> leads = read_coordinate(file, lead_times);
  TimeAxis axis{.kind = Kind::dates, .calendar = starts.calendar};
  for (Index step = 0; step < steps; ++step) {
    const Time start = starts.times[starts.times.size() == 1 ? 0 : step];
    const Number lead = leads[leads.size() == 1 ? 0 : step] * unit;
    const bool is_written = start != kNoTime && std::abs(lead) < kHuge;
    // To the second, since fractions of an hour or a day are seldom exact.
    axis.times.push_back(is_written ? start + std::llround(lead / kSecond) * kSecond : kNoTime);
  }
  return axis;
}

void keep_written_times(const std::string& from, std::span<const std::string> until, TimeAxis& axis) {
  if (axis.kind != Kind::dates) return;
  const auto begin = time_in_attribute(from, axis.calendar);
  std::optional<Time> end;
  for (const std::string& text : until) {
    const auto stop = time_in_attribute(text, axis.calendar);
    if (!stop) continue;
    const bool is_whole_day = text.find_first_of("T:") == std::string::npos;
    end = std::max(end.value_or(kNoTime), *stop + (is_whole_day ? kDay : 1));
  }
  if (!begin || !end) return;
  StridedList kept;
  for (const Time time : axis.times) kept.push_back(time >= *begin && time < *end ? time : kNoTime);
  // A store with none of those times has only inherited the attributes from its source.
  if (is_all_unwritten(kept)) return;
  axis.times = std::move(kept);
  axis.is_bounded = true;
}

bool has_repeats(const StridedList& times) {
  std::vector<Time> sorted(times.begin(), times.end());
  std::erase(sorted, kNoTime);
  std::sort(sorted.begin(), sorted.end());
  return std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end();
}

}  // namespace gridstream
