#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/numbers.hpp"
#include "gridstream/job.hpp"

// A field's `spans`, `match` and `calendar`. The parsers throw as those of values.hpp do.

namespace gridstream {

/// As a name in `spans`: every variable that has no entry of its own. It takes only "as_stored".
inline constexpr const char* kEveryVariable = "*";

/// As StatedSpan::since.
inline constexpr std::string_view kSinceStart = "start";

/// "1h", "1d:begin", "1month:middle", "since:00:00", "since:start" or "as_stored".
StatedSpan parse_span(std::string_view text);
std::string format_span(const StatedSpan& span);

/// As a job file has it: "1h" in quotes, or { since = "00:00" }.
std::string span_in_toml(const StatedSpan& span);

/// "tp=1h,ssrd=since:00:00".
std::map<std::string, StatedSpan> parse_spans(std::string_view text);

StatedSpan::Stamp parse_stamp(std::string_view text);

/// The microseconds from midnight to "06:00". Empty for any other kind of text.
std::optional<Index> parse_time_of_day(std::string_view text);

/// What is wrong with an entry of `spans`, and the way out. Empty if nothing is.
std::string fault_in(const std::string& variable, const StatedSpan& span);

/// The field's entry for a variable, or null.
const StatedSpan* span_for(const Field& field, const std::string& variable);

/// The length that the field's `accumulate` or `average` gives a variable, or null.
const TimeOffset* sum_length_for(const Field& field, const std::string& variable);

/// Whether that length is a number of steps. False if there is none.
bool is_summed_over_steps(const Field& field, const std::string& variable);

Match parse_match(std::string_view text);
std::string format_match(Match match);

/// The field's `match`, or its default.
Match match_of(const Field& field);

Calendar parse_stated_calendar(std::string_view text);

}  // namespace gridstream
