#include "core/values/dates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "core/text.hpp"

namespace gridstream {
namespace {

/// Julian 1970-01-01 fell this many days after the Gregorian one.
constexpr Index kJulianLag = 13;
/// Gregorian 1582-10-15, in days since 1970-01-01.
constexpr Index kReformDay = -141'427;

/// Days from year 0 to `year`, in a calendar with a single leap rule.
Index days_before(Index year, Calendar calendar) {
  switch (calendar) {
    case Calendar::day360: return 360 * year;
    case Calendar::noleap: return 365 * year;
    case Calendar::all_leap: return 366 * year;
    case Calendar::julian: return 365 * year + ceil_div(year, 4);
    default: return 365 * year + ceil_div(year, 4) - ceil_div(year, 100) + ceil_div(year, 400);
  }
}

Index day_number(const Date& date, Calendar calendar) {
  Index days = days_before(date.year, calendar) - days_before(1970, calendar) + date.day - 1;
  for (int month = 1; month < date.month; ++month) days += days_in_month(date.year, month, calendar);
  return days;
}

/// Reads a date from left to right. A method that finds no match consumes nothing.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(text) {}

  std::optional<Date> scan() {
    Date date;
    if (!day_first(date) && !year_first(date)) return std::nullopt;
    if (digits_ahead() > 0) return std::nullopt;  // "2020-032" is no month with a time zone.
    if (skip(" t_;") && digits_ahead() > 0 && !clock(date)) return std::nullopt;
    if (!zone(date) || !rest_.empty() || date.month < 1 || date.month > 12 || date.day < 1 || date.day > 31) {
      return std::nullopt;
    }
    return date;
  }

  /// Whether the scanned date has a form that files use, and that people read in another way.
  [[nodiscard]] bool is_misleading() const { return is_misleading_; }

 private:
  [[nodiscard]] int digits_ahead() const {
    return static_cast<int>(std::find_if_not(rest_.begin(), rest_.end(), is_digit) - rest_.begin());
  }

  /// Up to `most` digits; -1 if there are none.
  int number(int most) {
    const int count = std::min(most, digits_ahead());
    const auto value = parse_integer(rest_.substr(0, count));
    rest_.remove_prefix(count);
    return static_cast<int>(value.value_or(-1));
  }

  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  bool skip(std::string_view letters) {
    const auto count = std::min(rest_.find_first_not_of(letters), rest_.size());
    rest_.remove_prefix(count);
    return count > 0;
  }

  bool day_first(Date& date) {
    constexpr std::array kMonths{"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"};
    DateScanner trial = *this;
    const int day = trial.number(2);
    trial.skip("- ");
    const auto* month = std::find_if(kMonths.begin(), kMonths.end(), [&](auto word) { return trial.take(word); });
    trial.skip("- ");
    if (month == kMonths.end() || trial.digits_ahead() != 4) return false;
    date = {trial.number(4), static_cast<int>(month - kMonths.begin()) + 1, day};
    *this = trial;
    return true;
  }

  bool year_first(Date& date) {
    const bool negative = take("-");
    const int width = digits_ahead();
    if (width >= 8) {
      date = {number(4), number(2), number(2)};
      return !negative && (width == 8 || clock(date));
    }
    if (width == 0 || width > 5) return false;
    date.year = negative ? -number(5) : number(5);
    const bool has_dot = rest_.starts_with('.');
    const auto separator = [&] { return take("-") || (width == 4 && (take("/") || take("."))); };
    has_day_ = false;
    if (!separator()) return width == 4;
    date.month = number(2);
    has_day_ = separator();
    if (has_day_) date.day = number(2);
    if (width <= 2 || (has_dot && !has_day_)) is_misleading_ = true;
    return true;
  }

  bool clock(Date& date) {
    const bool compact = digits_ahead() >= 4;
    const auto more = [&] { return compact ? digits_ahead() >= 2 : take(":"); };
    const int hour = number(2);
    const int minute = more() ? number(2) : 0;
    const bool has_seconds = more();
    const int second = has_seconds ? number(2) : 0;
    has_clock_ = true;
    if (!has_day_ || (!has_seconds && rest_.starts_with('.'))) is_misleading_ = true;
    date.microseconds = hour * kHour + minute * kMinute + second * kSecond;
    if (take(".")) {
      for (Index place = kSecond / 10; digits_ahead() > 0; place /= 10) date.microseconds += number(1) * place;
    }
    return hour <= 24 && minute >= 0 && minute < 60 && second >= 0 && second <= 60;
  }

  bool zone(Date& date) {
    skip(" ");
    std::ignore = take("z") || take("utc") || take("gmt") || take("ut");
    skip(" ");
    const bool west = take("-");
    const bool east = !west && take("+");
    if (digits_ahead() == 0) return !west && !east;
    if (!has_clock_ || (!west && !east)) is_misleading_ = true;
    const int hours = number(digits_ahead() == 3 ? 1 : 2);
    const int minutes = take(":") || digits_ahead() > 0 ? number(2) : 0;
    date.microseconds += (west ? 1 : -1) * (hours * kHour + minutes * kMinute);
    skip(" ");
    std::ignore = take("utc") || take("z");
    return hours <= 14 && minutes >= 0 && minutes < 60;
  }

  std::string_view rest_;
  bool has_day_ = true;
  bool has_clock_ = false;
  bool is_misleading_ = false;
};

}  // namespace

int days_in_month(Index year, int month, Calendar calendar) {
  constexpr std::array kLengths{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (calendar == Calendar::day360) return 30;
  if (calendar == Calendar::standard && year < 1582) calendar = Calendar::julian;
  const bool leap = days_before(year + 1, calendar) - days_before(year, calendar) == 366;
  return kLengths[month - 1] + (month == 2 && leap ? 1 : 0);
}

std::optional<Time> to_time(const Date& date, Calendar calendar) {
  if (date.year < -kMaxYear || date.year > kMaxYear || date.month < 1 || date.month > 12 || date.day < 1 ||
      date.day > days_in_month(date.year, date.month, calendar)) {
    return std::nullopt;
  }
  Index days = day_number(date, calendar == Calendar::standard ? Calendar::proleptic_gregorian : calendar);
  if (calendar == Calendar::standard && days < kReformDay) {
    days = day_number(date, Calendar::julian) + kJulianLag;
    if (days >= kReformDay) return std::nullopt;  // One of the ten days that the reform skipped.
  }
  return days * kDay + date.microseconds;
}

Date to_date(Time time, Calendar calendar) {
  Index days = floor_div(time, kDay);
  if (calendar == Calendar::standard) {
    calendar = days < kReformDay ? Calendar::julian : Calendar::proleptic_gregorian;
    if (calendar == Calendar::julian) days -= kJulianLag;
  }
  days += days_before(1970, calendar);
  Date date{.year = floor_div(days * 400, days_before(400, calendar)) + 1, .microseconds = floor_mod(time, kDay)};
  while (days_before(date.year, calendar) > days) --date.year;
  days -= days_before(date.year, calendar);
  while (days >= days_in_month(date.year, date.month, calendar)) {
    days -= days_in_month(date.year, date.month++, calendar);
  }
  date.day = static_cast<int>(days) + 1;
  return date;
}

int day_of_year(Time time, Calendar calendar) {
  const Time new_year = to_time({.year = to_date(time, calendar).year}, calendar).value_or(time);
  return static_cast<int>((time - new_year) / kDay) + 1;
}

bool same_timeline(Calendar a, Calendar b) {
  return a == b || (a <= Calendar::proleptic_gregorian && b <= Calendar::proleptic_gregorian);
}

std::string format_time(Time time, Calendar calendar) {
  if (time == kNoTime) return "none";
  const Date date = to_date(time, calendar);
  const Index clock = date.microseconds;
  std::string text = fmt::format("{}{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", date.year < 0 ? "-" : "", std::abs(date.year),
                                 date.month, date.day, clock / kHour, clock / kMinute % 60, clock / kSecond % 60);
  if (clock % kSecond != 0) text += fmt::format(".{:06}", clock % kSecond);
  return text;
}

std::string_view name(Calendar calendar) noexcept {
  constexpr std::array kNames{"standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"};
  return kNames[static_cast<int>(calendar)];
}

std::optional<Date> parse_date(std::string_view text) { return DateScanner{lower(trim(text))}.scan(); }

std::optional<Date> parse_typed_date(std::string_view text) {
  const std::string plain = lower(trim(text));
  DateScanner scanner{plain};
  const std::optional<Date> date = scanner.scan();
  return scanner.is_misleading() ? std::nullopt : date;
}

std::optional<Calendar> parse_calendar(std::string_view text) {
  const std::string word = join(split(lower(text), "_- "), "");
  if (is_one_of(word, {"", "standard", "gregorian", "mixed", "utc"})) return Calendar::standard;
  if (is_one_of(word, {"prolepticgregorian", "gregorianproleptic", "proleptic", "iso8601"}))
    return Calendar::proleptic_gregorian;
  if (word == "julian") return Calendar::julian;
  if (is_one_of(word, {"noleap", "365day", "365days", "365"})) return Calendar::noleap;
  if (is_one_of(word, {"allleap", "366day", "366days", "366"})) return Calendar::all_leap;
  if (is_one_of(word, {"360day", "360days", "360", "uniform30day", "thirtydaymonths"})) return Calendar::day360;
  return std::nullopt;
}

std::optional<Index> parse_time_unit(std::string_view word) {
  std::string unit = lower(trim(word));
  if (unit.size() > 2 && unit.ends_with('s')) unit.pop_back();
  if (is_one_of(unit, {"us", "usec", "microsec", "microsecond"})) return 1;
  if (is_one_of(unit, {"ms", "msec", "millisec", "millisecond"})) return 1000;
  if (is_one_of(unit, {"s", "sec", "second"})) return kSecond;
  if (is_one_of(unit, {"min", "minute"})) return kMinute;
  if (is_one_of(unit, {"h", "hr", "hour"})) return kHour;
  if (is_one_of(unit, {"d", "day"})) return kDay;
  if (is_one_of(unit, {"w", "week"})) return 7 * kDay;
  return std::nullopt;
}

}  // namespace gridstream
