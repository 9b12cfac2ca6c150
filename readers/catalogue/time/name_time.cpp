#include "readers/catalogue/time/name_time.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/formats/container.hpp"

namespace gridstream {
namespace {

struct Reading {
  Date date;
  int day_of_year = 0;
  bool sound = true;

  void set(char code, int value) {
    switch (code) {
      case 'Y': date.year = value; break;
      case 'y': date.year = value + (value < 69 ? 2000 : 1900); break;
      case 'm': date.month = value; break;
      case 'd': date.day = value; break;
      case 'j': day_of_year = value; break;
      case 'H': date.microseconds += value * kHour; break;
      case 'M': date.microseconds += value * kMinute; break;
      default: date.microseconds += value * kSecond;
    }
    if (code == 'H' && value > 24) sound = false;
    if ((code == 'M' || code == 'S') && value > 59) sound = false;
    if (code == 'j' && value == 0) sound = false;
  }

  [[nodiscard]] std::optional<Time> time() const {
    const auto start = sound ? to_time(date, Calendar::standard) : std::nullopt;
    constexpr int kDaysOutsideFebruary = 337;
    if (!start || day_of_year > kDaysOutsideFebruary + days_in_month(date.year, 2, Calendar::standard))
      return std::nullopt;
    return *start + std::max(day_of_year - 1, 0) * kDay;
  }
};

std::size_t digits_of(char code) {
  if (code == 'Y') return 4;
  return code == 'j' ? 3 : 2;
}

/// Matches the pattern against the start of `text`.
std::optional<Time> match(std::string_view text, std::string_view pattern, Reading reading) {
  while (!pattern.empty()) {
    if (pattern[0] == '*') {
      for (std::size_t skipped = 0; skipped <= text.size(); ++skipped) {
        if (const auto time = match(text.substr(skipped), pattern.substr(1), reading)) return time;
      }
      return std::nullopt;
    }
    const bool field = pattern[0] == '%';
    const std::size_t width = field ? digits_of(pattern[1]) : 1;
    const std::string_view part = text.substr(0, width);
    if (part.size() < width) return std::nullopt;
    const bool fits = field ? std::all_of(part.begin(), part.end(), is_digit) : part[0] == pattern[0];
    if (!fits) return std::nullopt;
    if (field) reading.set(pattern[1], static_cast<int>(parse_integer(part).value()));
    text.remove_prefix(width);
    pattern.remove_prefix(field ? 2 : 1);
  }
  return reading.time();
}

void check_pattern(const std::string& pattern) {
  bool sound = pattern.find('%') != std::string::npos && std::count(pattern.begin(), pattern.end(), '*') <= 3;
  for (auto at = pattern.find('%'); at != std::string::npos; at = pattern.find('%', at + 1)) {
    sound = sound && std::string_view{"YymdjHMS"}.find(pattern[at + 1]) != std::string_view::npos;
  }
  if (!sound) {
    fail(ErrorCode::invalid_job,
         "time_from_name: '{}' is not a pattern; use %Y, %y, %m, %d, %j, %H, %M and %S, as in \"%Y%m%d_%H\", or "
         "\"order\"",
         pattern);
  }
}

}  // namespace

std::optional<Time> find_time_in_name(const std::string& path, const std::string& pattern) {
  check_pattern(pattern);
  const std::string_view text = pattern.find('/') == std::string::npos ? base_name(path) : path;
  for (std::size_t start = 0; start < text.size(); ++start) {
    if (start > 0 && pattern[0] == '%' && is_digit(text[start - 1])) continue;  // Not from the middle of a number.
    if (const auto time = match(text.substr(start), pattern, {})) return time;
  }
  return std::nullopt;
}

Time time_from_name(const std::string& path, const std::string& pattern) {
  if (const auto time = find_time_in_name(path, pattern)) return *time;
  fail(ErrorCode::invalid_job, "{}: its name holds no time of the form '{}'; correct time_from_name", path, pattern);
}

}  // namespace gridstream
