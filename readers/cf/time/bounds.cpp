#include "readers/cf/time/bounds.hpp"

#include <algorithm>
#include <cmath>

#include "core/function_ref.hpp"
#include "core/text.hpp"
#include "readers/cf/clues.hpp"
#include "readers/cf/time/time_units.hpp"
#include "readers/cf/values/packing_rules.hpp"

namespace gridstream {
namespace {

/// Without its comments, such as "(interval: 1 hour)".
std::string without_parentheses(std::string_view text) {
  std::string plain;
  Index depth = 0;
  for (const char letter : text) {
    if (letter == '(') ++depth;
    if (depth == 0) plain += letter;
    if (depth == 0 && letter == ':') plain += ' ';
    if (letter == ')' && depth > 0) --depth;
  }
  return plain;
}

Statistic statistic_named(std::string_view method) {
  if (is_one_of(method, {"point", "instantaneous"})) return Statistic::instant;
  if (is_one_of(method, {"sum", "accumulation"})) return Statistic::sum;
  return is_one_of(method, {"mean", "average"}) ? Statistic::mean : Statistic::other;
}

/// Null unless it has a pair of numbers for each of the coordinate's values.
const Array* bounds_of(const Container& file, const Array& coordinate) {
  const std::string name = coordinate.attributes.text("bounds");
  const Array* bounds = name.empty() ? nullptr : file.resolve(name, coordinate);
  const bool fits = bounds != nullptr && bounds->kind == Array::Kind::numbers && bounds->problem.empty() &&
                    (bounds->rank() == 1 || bounds->rank() == 2) && bounds->layout.shape.back() == 2 &&
                    bounds->cells() == 2 * coordinate.cells();
  return fits ? bounds : nullptr;
}

/// `stamps` are on the scale that `decode` gives.
StepSpans spans_around(const Container& file, const Array& bounds, const StridedList& stamps,
                       FunctionRef<std::optional<Time>(Number)> decode) {
  constexpr Index kStepsInPiece = Index{1} << 16;
  StepSpans spans;
  for (Index first = 0; first < stamps.size(); first += kStepsInPiece) {
    const Index count = std::min(kStepsInPiece, stamps.size() - first);
    const std::vector<Number> pairs = read_coordinate(file, bounds, {first}, 2 * count);
    for (Index i = 0; i < count; ++i) {
      const Time stamp = stamps[first + i];
      if (stamp == kNoTime) {
        spans.push_back(0, 0);
        continue;
      }
      if (std::isnan(pairs[2 * i]) && std::isnan(pairs[2 * i + 1])) {
        spans.push_back(StepSpans::kNoMap, 0);
        continue;
      }
      const auto begin = decode(std::min(pairs[2 * i], pairs[2 * i + 1]));
      const auto end = decode(std::max(pairs[2 * i + 1], pairs[2 * i]));
      if (!begin || !end || stamp < *begin || stamp > *end) return {};
      spans.push_back(stamp - *begin, *end - stamp);
    }
  }
  return spans;
}

}  // namespace

Statistic statistic_by_cell_methods(const Array& variable, std::span<const std::string> names) {
  Statistic statistic = Statistic::unknown;
  bool is_about_time = false;
  for (const std::string& word : split(without_parentheses(variable.attributes.text("cell_methods")), " \t\n")) {
    if (word.ends_with(':')) {
      const std::string name = word.substr(0, word.size() - 1);
      is_about_time =
          is_about_time || lower(name) == "time" || std::find(names.begin(), names.end(), name) != names.end();
    } else if (std::exchange(is_about_time, false)) {
      statistic = statistic_named(lower(word));
    }
  }
  return statistic;
}

StepSpans spans_of_dates(const Container& file, const Array& coordinate, const TimeAxis& axis) {
  using Precision = TimeUnits::Precision;
  const Array* bounds = bounds_of(file, coordinate);
  if (bounds == nullptr || axis.times.size() != coordinate.cells()) return {};
  const auto units = TimeUnits::parse(time_units_of(holds_dates(*bounds) ? *bounds : coordinate), axis.calendar);
  if (!units) return {};
  const DType type = bounds->layout.stored_type;
  const Precision inexact = type == DType::float64 ? Precision::float64 : Precision::float32;
  const Precision precision = is_integer(type) ? Precision::exact : inexact;
  return spans_around(file, *bounds, axis.times, [&](Number value) { return units->decode(value, precision); });
}

StepSpans spans_of_leads(const Container& file, const Array& coordinate) {
  const Array* bounds = bounds_of(file, coordinate);
  if (bounds == nullptr) return {};
  const Number unit = lead_time_unit(coordinate).value_or(0);
  // To the second, since fractions of an hour or a day are seldom exact.
  const auto decode = [&](Number lead) {
    return std::abs(lead * unit) < kHuge ? std::optional<Time>{std::llround(lead * unit / kSecond) * kSecond}
                                         : std::nullopt;
  };
  StridedList leads;
  for (const Number lead : read_coordinate(file, coordinate)) leads.push_back(decode(lead).value_or(kNoTime));
  return spans_around(file, *bounds, leads, decode);
}

}  // namespace gridstream
