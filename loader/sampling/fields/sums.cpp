#include "loader/sampling/fields/sums.hpp"

#include "core/dates.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

/// The span that a step covers. A file that does not say has an amount for each step. Empty if the channels disagree,
/// or none has a map.
std::optional<Index> window_at(const Series& series, const Variable& variable, Index step) {
  const Variable::Location at = variable.locate(step);
  const Source& source = at.segment->source;
  if (!source.maps) return series.timeline.cadence;
  std::optional<Index> window;
  for (Index channel = 0; channel < variable.channels.size(); ++channel) {
    const StoredMap& stored = source.maps->maps[source.layout->chunk_number(at.position(channel))];
    if (stored.is_absent()) continue;
    if (window && *window != stored.window_seconds * kSecond) return std::nullopt;
    window = stored.window_seconds * kSecond;
  }
  return window;
}

}  // namespace

bool for_each_term(const Series& series, Index variable, const Sum& sum, Index step, FunctionRef<void(Term)> visit) {
  if (sum.span == 0) {
    for (Index term = step + 1 - sum.steps; term <= step; ++term) visit({term});
    return true;
  }
  // The terms so far cover the sum's span but for the time from `begin` to `end`. If `end` is the earlier, they cover
  // that too much. The step that ends at the later of the two moves it back.
  const Timeline& timeline = series.timeline;
  const Index first_step = timeline.track_of(step).steps.begin;
  const Time start = timeline.times[step] - sum.span;
  for (Time end = timeline.times[step], begin = start; end != begin;) {
    const bool adds = end > begin;
    Time& later = adds ? end : begin;
    while (step > first_step && timeline.times[step] > later) --step;
    if (later < start || timeline.times[step] != later) return false;
    const Index window = window_at(series, series.variables[variable], step).value_or(0);
    if (window == 0) return false;
    const double weight = sum.is_mean ? ratio(window, sum.span) : 1;
    visit({step, adds ? weight : -weight});
    later -= window;
  }
  return true;
}

Windows::Windows(const Series& series, const Variable& variable) {
  std::set<const MapTable*> seen;  // Members share one.
  for (const Segment& segment : variable.segments) {
    if (!segment.source.maps || !seen.insert(segment.source.maps.get()).second) continue;
    statistic = std::max(statistic, segment.source.maps->statistic);
    for (const StoredMap& map : segment.source.maps->maps) {
      if (map.window_seconds > 0) lengths.insert(map.window_seconds * kSecond);
      has_empty = has_empty || (map.window_seconds == 0 && !map.is_absent());
    }
  }
  const auto says_nothing = [](const Segment& segment) { return !segment.source.maps; };
  if (!lengths.empty() && std::any_of(variable.segments.begin(), variable.segments.end(), says_nothing))
    lengths.insert(series.timeline.cadence);
}

std::string Windows::listed() const {
  constexpr Index kMostListed = 6;
  std::vector<std::string> texts;
  texts.reserve(lengths.size());
  for (const Index length : lengths) texts.push_back(format_duration(length));
  return texts.empty() ? "no length" : abridge(texts, kMostListed);
}

}  // namespace gridstream
