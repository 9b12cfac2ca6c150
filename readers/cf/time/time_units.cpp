#include "readers/cf/time/time_units.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"

namespace gridstream {
namespace {

/// CDO's absolute time axis: the number is the date.
constexpr std::string_view kDigitUnits = "day as %y%m%d.%f";

bool is_link(std::string_view word) { return is_one_of(word, {"since", "after", "from", "ref"}); }

/// How far a stored value may be from what its writer meant.
long double rounding_error(long double value, TimeUnits::Precision precision) {
  if (value == 0) return 0;
  // Half a unit in the last place for one rounding to float32; two for the arithmetic that gave a double.
  constexpr int kFloat32Bits = 24;
  constexpr int kFloat64Bits = 51;
  const int bits = precision == TimeUnits::Precision::float32 ? kFloat32Bits : kFloat64Bits;
  constexpr long double kSixDecimals = 1e-6L;  // Writers also cut fractions short, as in 0.041667 days.
  return std::max(std::ldexp(1.0L, std::ilogb(value) - bits), kSixDecimals);
}

}  // namespace

bool TimeUnits::is_intended(std::string_view text) {
  const auto words = split(lower(text), " \t");
  return lower(trim(text)) == kDigitUnits ||
         (words.size() > 2 && is_link(words[1]) && (words[1] == "since" || parse_time_unit(words[0])));
}

std::optional<TimeUnits> TimeUnits::parse(std::string_view text, Calendar calendar) {
  TimeUnits units;
  units.calendar_ = calendar;
  if (lower(trim(text)) == kDigitUnits) {
    units.kind_ = Kind::digits;
    units.unit_ = kDay;
    return units;
  }
  const auto words = split(lower(text), " \t");
  if (words.size() < 3 || !is_link(words[1])) return std::nullopt;
  const auto date = parse_date(join(std::span{words}.subspan(2), " "));
  // These two calendars have no year 0. Climatologies use it to say that the year does not matter.
  const bool no_such_year = date && date->year <= 0 && (calendar == Calendar::standard || calendar == Calendar::julian);
  const auto epoch = date && !no_such_year ? to_time(*date, calendar) : std::nullopt;
  if (!epoch) return std::nullopt;
  units.epoch_date_ = *date;
  units.epoch_ = *epoch;

  const std::string& unit = words[0];
  if (is_one_of(unit, {"month", "months", "mon", "mons"})) units.months_ = 1;
  if (is_one_of(unit, {"year", "years", "yr", "yrs"})) units.months_ = 12;
  if (units.months_ > 0) {
    if (calendar != Calendar::day360) units.kind_ = Kind::months;
    units.unit_ = static_cast<long double>(30 * kDay * units.months_);
  } else if (is_one_of(unit, {"common_year", "common_years"})) {
    units.unit_ = 365 * kDay;
  } else if (is_one_of(unit, {"ns", "nanosecond", "nanoseconds"})) {
    units.unit_ = 1e-3L;
  } else if (const auto length = parse_time_unit(unit)) {
    units.unit_ = static_cast<long double>(*length);
  } else {
    return std::nullopt;
  }
  return units;
}

std::optional<long double> TimeUnits::add_months(long double months) const {
  if (std::abs(months) > 12 * kMaxYear) return std::nullopt;
  const auto whole = static_cast<Index>(std::floor(months));
  const Index count = epoch_date_.year * 12 + epoch_date_.month - 1 + whole;
  Date date = epoch_date_;
  date.year = floor_div(count, 12);
  date.month = static_cast<int>(floor_mod(count, 12)) + 1;
  const int length = days_in_month(date.year, date.month, calendar_);
  date.day = std::min(date.day, length);
  const auto start = to_time(date, calendar_);
  if (!start) return std::nullopt;
  return static_cast<long double>(*start) + (months - std::floor(months)) * length * kDay;
}

std::optional<long double> TimeUnits::from_digits(long double value) const {
  if (value < 0 || value > kMaxYear * 10'000) return std::nullopt;
  const auto digits = static_cast<int>(value);
  const auto midnight = to_time({digits / 10'000, digits / 100 % 100, digits % 100}, calendar_);
  if (!midnight) return std::nullopt;
  return static_cast<long double>(*midnight) + (value - digits) * kDay;
}

std::optional<Time> TimeUnits::decode(long double value, Precision precision) const {
  if (!std::isfinite(value)) return std::nullopt;
  std::optional<long double> exact = static_cast<long double>(epoch_) + value * unit_;
  if (kind_ == Kind::months) exact = add_months(value * months_);
  if (kind_ == Kind::digits) exact = from_digits(value);
  if (!exact || std::abs(*exact) > static_cast<long double>((kMaxYear - 2000) * 360 * kDay)) return std::nullopt;
  if (precision == Precision::exact) return std::llround(*exact);
  const long double error = rounding_error(value, precision);
  for (const Index grain : {kDay, 12 * kHour, 6 * kHour, 3 * kHour, kHour, 30 * kMinute, 15 * kMinute, 10 * kMinute,
                            5 * kMinute, kMinute, kSecond, kSecond / 1000}) {
    const Time round = std::llround(*exact / static_cast<long double>(grain)) * grain;
    if (std::abs(static_cast<long double>(round) - *exact) <= error * unit_) return round;
  }
  return std::llround(*exact);
}

}  // namespace gridstream
