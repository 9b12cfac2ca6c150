#include "readers/catalogue/timeline.hpp"

#include "core/dates.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/catalogue/name_time.hpp"

namespace gridstream {
namespace {

using Kind = TimeAxis::Kind;

const TimeAxis& time_of(const Occurrence& occurrence) { return *occurrence.stored.time; }
const std::string& name_of(const Occurrence& occurrence) { return occurrence.stored.description->name; }

Time first_time(const Occurrence& occurrence) {
  Time first = std::numeric_limits<Time>::max();
  for (const Time time : time_of(occurrence).times) {
    if (time != kNoTime) first = std::min(first, time);
  }
  return first;
}

/// Gives the occurrences consecutive step numbers, in their present order.
void number_in_order(std::vector<Occurrence>& occurrences) {
  Index next = 0;
  for (Occurrence& occurrence : occurrences) {
    TimeAxis axis{.kind = Kind::numbers};
    for (Index i = 0; i < occurrence.stored.description->layout.steps(); ++i) axis.times.push_back(next++ * kSecond);
    occurrence.stored.time = std::make_shared<const TimeAxis>(std::move(axis));
  }
}

/// Orders "run9" before "run10".
bool natural_less(const Occurrence& a, const Occurrence& b) {
  const auto padded = [](const std::string& path) {
    std::string key;
    for (auto at = path.begin(); at != path.end();) {
      const auto end = is_digit(*at) ? std::find_if_not(at, path.end(), is_digit) : at + 1;
      if (is_digit(*at)) key.append(std::max<Index>(20 - (end - at), 0), '0');
      key.append(at, end);
      at = end;
    }
    return key;
  };
  return padded(a.file->shown) < padded(b.file->shown);
}

void apply_names(std::vector<Occurrence>& occurrences, const std::string& pattern) {
  if (pattern == "order") {
    std::stable_sort(occurrences.begin(), occurrences.end(), natural_less);
    return number_in_order(occurrences);
  }
  for (Occurrence& occurrence : occurrences) {
    if (time_of(occurrence).kind == Kind::dates) continue;
    if (occurrence.stored.description->layout.steps() != 1) {
      fail(ErrorCode::invalid_job,
           "{}: variable '{}' has {} steps, and a name gives one time; set time_from_name to \"order\" to read the "
           "files by step",
           occurrence.file->shown, name_of(occurrence), occurrence.stored.description->layout.steps());
    }
    occurrence.stored.time = std::make_shared<const TimeAxis>(
        TimeAxis{.kind = Kind::dates, .times = {time_from_name(occurrence.file->shown, pattern)}});
  }
}

[[noreturn]] void fail_to_order(const Occurrence& undated, const Occurrence& other) {
  const std::string& note = time_of(undated).note;
  fail(ErrorCode::bad_data,
       "{} and {}: both hold '{}', and cannot be put in order, because {} has no time{}; take the time from the names "
       "with --time-from-name '%Y%m%d' (time_from_name in a job file), or their order with --time-from-name order",
       other.file->shown, undated.file->shown, name_of(undated), undated.file->shown,
       note.empty() ? "" : " (" + note + ")");
}

void drop_duplicates(Steps& result, const std::vector<Occurrence>& occurrences, Duplicates policy) {
  std::vector<Step>& steps = result.steps;
  std::size_t kept = 0;
  for (const Step& step : steps) {
    if (kept == 0 || steps[kept - 1].time != step.time) {
      steps[kept++] = step;
    } else if (policy == Duplicates::last) {
      steps[kept - 1] = step;
    } else if (policy == Duplicates::refuse) {
      const Occurrence& a = occurrences[steps[kept - 1].occurrence];
      const Occurrence& b = occurrences[step.occurrence];
      if (result.kind != Kind::dates) fail_to_order(b, a);
      fail(ErrorCode::bad_data,
           "{}: duplicate time: {} '{}' at {}; remove one, or choose with --duplicates first or last (duplicates in a "
           "job file)",
           &a == &b ? a.file->shown : a.file->shown + " and " + b.file->shown,
           &a == &b ? "two steps hold" : "both hold", name_of(a), format_time(step.time, result.calendar));
    }
  }
  steps.resize(kept);
}

}  // namespace

void require_same_clock(const Occurrence& a, const Occurrence& b) {
  const TimeAxis& first = time_of(a);
  const TimeAxis& second = time_of(b);
  if (first.kind != second.kind || first.units != second.units) {
    if (name_of(a) == name_of(b)) fail_to_order(first.kind < second.kind ? a : b, first.kind < second.kind ? b : a);
    fail(ErrorCode::bad_data,
         "{} and {}: the steps of '{}' and '{}' cannot be matched, since their time axes are of different kinds; read "
         "them separately with --vars",
         a.file->shown, b.file->shown, name_of(a), name_of(b));
  }
  if (!same_timeline(first.calendar, second.calendar)) {
    fail(ErrorCode::bad_data,
         "{} and {}: have different calendars, {} and {}; convert one with cdo setcalendar, or read them separately",
         a.file->shown, b.file->shown, name(first.calendar), name(second.calendar));
  }
}

Steps order_steps(std::vector<Occurrence>& occurrences, const Field& field, Reporter& reporter) {
  const auto all = [&](auto test) { return std::all_of(occurrences.begin(), occurrences.end(), test); };
  if (all([](const Occurrence& o) { return time_of(o).kind == Kind::none && o.file_has_time; })) {
    occurrences.resize(1);  // A mask that every file of the series repeats.
    return {};
  }
  if (!field.time_from_name.empty() && !all([](const Occurrence& o) { return time_of(o).kind == Kind::dates; })) {
    apply_names(occurrences, field.time_from_name);
  }
  for (const Occurrence& occurrence : std::span{occurrences}.subspan(1)) {
    if (time_of(occurrence).kind <= Kind::steps) fail_to_order(occurrence, occurrences[0]);
    require_same_clock(occurrences[0], occurrence);
  }
  std::stable_sort(occurrences.begin(), occurrences.end(),
                   [](const Occurrence& a, const Occurrence& b) { return first_time(a) < first_time(b); });

  const TimeAxis& first = time_of(occurrences[0]);
  if (!first.note.empty())
    reporter.note(fmt::format("{}: {}, so it is read by step, without dates", occurrences[0].file->shown, first.note));
  Steps result{first.kind, first.calendar};
  for (std::int32_t i = 0; i < std::ssize(occurrences); ++i) {
    const std::vector<Time>& times = time_of(occurrences[i]).times;
    for (std::int32_t index = 0; index < std::ssize(times); ++index) {
      if (times[index] != kNoTime) result.steps.push_back({times[index], i, index});
    }
    if (const Index lost = std::count(times.begin(), times.end(), kNoTime); lost > 0) {
      reporter.note(fmt::format("{}: leaving out {} whose time was never written", occurrences[i].file->shown,
                                count_of(lost, "step")));
    }
  }
  if (result.kind != Kind::none && result.steps.empty()) {
    fail(ErrorCode::bad_data, "{}: variable '{}' has no time steps; download the file again",
         occurrences[0].file->shown, name_of(occurrences[0]));
  }
  std::stable_sort(result.steps.begin(), result.steps.end(),
                   [](const Step& a, const Step& b) { return a.time < b.time; });
  drop_duplicates(result, occurrences, field.duplicates);
  return result;
}

void find_gaps(Timeline& timeline) {
  std::vector<Index> distances;
  for (Index step = 1; step < timeline.steps(); ++step)
    distances.push_back(timeline.times[step] - timeline.times[step - 1]);
  if (distances.empty()) return;
  const auto middle = distances.begin() + (std::ssize(distances) - 1) / 2;
  std::nth_element(distances.begin(), middle, distances.end());
  timeline.cadence = *middle;
  // Half a step of slack lets months and years differ in length.
  for (Index step = 1; step < timeline.steps(); ++step) {
    if (timeline.times[step] - timeline.times[step - 1] - timeline.cadence > timeline.cadence / 2)
      timeline.gaps.push_back(step);
  }
}

}  // namespace gridstream
