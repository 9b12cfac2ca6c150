#include "config/spans.hpp"

#include <fmt/format.h>

#include <vector>

#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"

namespace gridstream {
namespace {

constexpr std::string_view kAsStored = "as_stored";
constexpr std::string_view kSincePrefix = "since:";
constexpr Index kMonthsInYear = 12;

std::vector<std::string> stamp_names() { return {"end", "begin", "middle"}; }
std::vector<std::string> match_names() { return {"exact", "nearest", "before", "linear", "span"}; }

/// Of "1month", "3 months" or "1 year". Empty for any other unit.
std::optional<Index> parse_months(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = parse_integer(text.substr(0, digits));
  const std::string unit = lower(trim(text.substr(digits)));
  if (count && is_one_of(unit, {"mo", "mon", "month", "months"})) return count;
  if (count && is_one_of(unit, {"y", "yr", "year", "years"})) return saturating_mul(*count, kMonthsInYear);
  return std::nullopt;
}

std::string format_length(const StatedSpan& span) {
  if (span.months == 0) return format_duration(span.length.count());
  if (span.months % kMonthsInYear == 0) return fmt::format("{}year", span.months / kMonthsInYear);
  return fmt::format("{}month", span.months);
}

}  // namespace

StatedSpan parse_span(std::string_view text) {
  text = trim(text);
  if (text == kAsStored) return {.kind = StatedSpan::Kind::as_stored};
  if (text.starts_with(kSincePrefix))
    return {.kind = StatedSpan::Kind::since, .since = std::string{trim(text.substr(kSincePrefix.size()))}};
  const std::vector<std::string> parts = split(text, ":");
  if (parts.empty() || parts.size() > 2 || !is_digit(parts[0][0])) {
    fail(ErrorCode::invalid_job, "'{}' is not a span; write it like 1h, 1d:begin, since:00:00, since:start or {}", text,
         kAsStored);
  }
  StatedSpan span;
  if (const auto months = parse_months(parts[0])) {
    span.months = *months;
  } else {
    span.length = parse_duration(parts[0]);
  }
  if (parts.size() == 2) span.stamp = parse_stamp(parts[1]);
  return span;
}

std::string format_span(const StatedSpan& span) {
  if (span.kind == StatedSpan::Kind::as_stored) return std::string{kAsStored};
  if (span.kind == StatedSpan::Kind::since) return std::string{kSincePrefix} + span.since;
  if (span.stamp == StatedSpan::Stamp::end) return format_length(span);
  return format_length(span) + ":" + stamp_names()[static_cast<int>(span.stamp)];
}

std::string span_in_toml(const StatedSpan& span) {
  if (span.kind == StatedSpan::Kind::since) return fmt::format(R"({{ since = "{}" }})", span.since);
  if (span.stamp == StatedSpan::Stamp::end) return fmt::format(R"("{}")", format_span(span));
  return fmt::format(R"({{ length = "{}", stamp = "{}" }})", format_length(span),
                     stamp_names()[static_cast<int>(span.stamp)]);
}

std::map<std::string, StatedSpan> parse_spans(std::string_view text) {
  std::map<std::string, StatedSpan> spans;
  const std::vector<std::string> parts = split(text, ",");
  for (const std::string& part : parts) {
    const std::size_t equals = part.rfind('=');  // A name's qualifiers hold that sign too.
    if (equals != std::string::npos && equals > 0)
      spans[std::string{trim(part.substr(0, equals))}] = parse_span(part.substr(equals + 1));
  }
  if (parts.empty() || spans.size() != parts.size())
    fail(ErrorCode::invalid_job, "'{}' is not a span for each variable; write it like tp=1h,ssrd=since:00:00", text);
  return spans;
}

StatedSpan::Stamp parse_stamp(std::string_view text) { return parse_choice<StatedSpan::Stamp>(text, stamp_names()); }

std::optional<Index> parse_time_of_day(std::string_view text) {
  const std::size_t colon = text.find(':');
  const auto date = colon == 1 || colon == 2 ? parse_date(fmt::format("1970-01-01T{}", text)) : std::nullopt;
  return date ? std::optional{floor_mod(date->microseconds, kDay)} : std::nullopt;
}

std::string fault_in(const std::string& variable, const StatedSpan& span) {
  constexpr Index kMostMonths = 1000 * kMonthsInYear;
  if (span.kind == StatedSpan::Kind::as_stored) return {};
  if (variable == kEveryVariable) return "takes only \"as_stored\"; name each variable that has another span";
  if (span.kind == StatedSpan::Kind::since) {
    if (span.since == kSinceStart || parse_time_of_day(span.since) || parse_date(span.since)) return {};
    return fmt::format(R"('{}' is no time to count from; write it like "00:00", "start" or "2020-01-01T12:00")",
                       span.since);
  }
  const Index length = span.length.count();
  const bool is_sound =
      length == 0 ? span.months > 0 && span.months <= kMostMonths : length > 0 && length < kHuge && span.months == 0;
  return is_sound ? "" : R"(needs one length of more than 0; write it like "1h" or "1month")";
}

const StatedSpan* span_for(const Field& field, const std::string& variable) {
  auto found = field.spans.find(variable);
  if (found == field.spans.end()) found = field.spans.find(kEveryVariable);
  return found != field.spans.end() ? &found->second : nullptr;
}

const TimeOffset* sum_length_for(const Field& field, const std::string& variable) {
  const auto& lengths = field.accumulate.contains(variable) ? field.accumulate : field.average;
  const auto length = lengths.find(variable);
  return length != lengths.end() ? &length->second : nullptr;
}

bool is_summed_over_steps(const Field& field, const std::string& variable) {
  const TimeOffset* length = sum_length_for(field, variable);
  return length != nullptr && is_in_steps(*length);
}

Match parse_match(std::string_view text) { return parse_choice<Match>(text, match_names()); }

std::string format_match(Match match) { return match_names()[static_cast<int>(match)]; }

Match match_of(const Field& field) {
  return field.match.value_or(field.tolerance.count() > 0 ? Match::nearest : Match::exact);
}

Calendar parse_stated_calendar(std::string_view text) {
  if (const auto calendar = parse_calendar(text); calendar && !trim(text).empty()) return *calendar;
  fail(ErrorCode::invalid_job,
       "'{}' is not a calendar; choose from standard, proleptic_gregorian, julian, noleap, all_leap and 360_day", text);
}

}  // namespace gridstream
