#pragma once

#include <optional>
#include <string_view>

#include "core/numbers.hpp"
#include "gridstream/calendar.hpp"

namespace gridstream {

inline constexpr Index kSecond = 1'000'000;
inline constexpr Index kMinute = 60 * kSecond;
inline constexpr Index kHour = 60 * kMinute;
inline constexpr Index kDay = 24 * kHour;

/// Years further than this from year 0 are not dates; it keeps differences of Times from overflowing.
inline constexpr Index kMaxYear = 99'999;

/// A date as written, before a calendar gives it meaning. Years are astronomical: 0 comes before 1.
struct Date {
  Index year = 1970;
  int month = 1;
  int day = 1;
  Index microseconds = 0;  ///< Since midnight UTC; a time zone may push it outside the day.
};

int days_in_month(Index year, int month, Calendar calendar);

/// Empty if the calendar has no such day.
std::optional<Time> to_time(const Date& date, Calendar calendar);
Date to_date(Time time, Calendar calendar);

/// From 1.
int day_of_year(Time time, Calendar calendar);

/// Whether equal Times mean the same day in both.
bool same_timeline(Calendar a, Calendar b);

/// Year first, as people write it: "2020", "2020-1-1 6:0", "20200101T060000Z", "2020-01-01_06:00:00 +08:00".
/// Also "26-AUG-2010;00:05:00". Empty for anything else, such as a date whose day and month could be swapped.
std::optional<Date> parse_date(std::string_view text);

/// The same for a date in a job or after a flag, where a slip is likelier than a rare form. It refuses what people read
/// otherwise than files do: "08-01-20" (the year 8), "2020.5" (May), "2020 06" (six o'clock), and "2020-01-01-06" or
/// "2020-01-01 06 10" (time zones).
std::optional<Date> parse_typed_date(std::string_view text);

std::optional<Calendar> parse_calendar(std::string_view text);

/// The length of "h", "Hours", "min" and the like. Months and years have none.
std::optional<Index> parse_time_unit(std::string_view word);

}  // namespace gridstream
