#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "gridstream/export.hpp"

namespace gridstream {

/// The calendars of the CF conventions. `standard` is Julian before 1582-10-15.
enum class Calendar : std::uint8_t { standard, proleptic_gregorian, julian, noleap, all_leap, day360 };

/// Microseconds since 1970-01-01T00:00:00 of some calendar.
using Time = std::int64_t;

/// Stands where a step has no date: static fields, and time axes that are read by step.
inline constexpr Time kNoTime = std::numeric_limits<Time>::min();

/// "2020-01-01T06:00:00", with a fraction only where the time has one.
[[nodiscard]] GRIDSTREAM_API std::string format_time(Time time, Calendar calendar);

/// The calendar's name in the CF conventions.
[[nodiscard]] GRIDSTREAM_API std::string_view name(Calendar calendar) noexcept;

}  // namespace gridstream
