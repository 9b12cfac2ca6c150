#pragma once

#include <optional>
#include <string_view>

#include "core/values/dates.hpp"

namespace gridstream {

/// The meaning of a CF time coordinate's numbers, such as "hours since 1900-01-01".
class TimeUnits {
 public:
  /// Empty if the text is not such units, or the calendar has no such date.
  static std::optional<TimeUnits> parse(std::string_view text, Calendar calendar);

  /// Whether the text is meant as such units, sound or not.
  static bool is_intended(std::string_view text);

  /// What a coordinate's values have been through.
  enum class Precision { exact, float64, float32 };

  /// The roundest instant that `value` may stand for. Empty if it is out of range.
  [[nodiscard]] std::optional<Time> decode(long double value, Precision precision) const;

  /// Whether the unit is an hour or more, so that times of day may need fractions that float32 cannot hold.
  [[nodiscard]] bool is_coarse() const { return unit_ >= kHour; }

 private:
  enum class Kind { fixed, months, digits };

  [[nodiscard]] std::optional<long double> add_months(long double months) const;
  [[nodiscard]] std::optional<long double> from_digits(long double value) const;

  Kind kind_ = Kind::fixed;
  Calendar calendar_ = Calendar::standard;
  Date epoch_date_;
  Time epoch_ = 0;
  long double unit_ = 0;  ///< Microseconds; for months, about that many.
  int months_ = 0;
};

}  // namespace gridstream
