#include "readers/catalogue/time/timeline.hpp"

#include <map>
#include <queue>
#include <tuple>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/catalogue/time/name_time.hpp"

namespace gridstream {
namespace {

using Kind = TimeAxis::Kind;
using Stretch = StridedList::Stretch;

const TimeAxis& time_of(const Occurrence& occurrence) { return *occurrence.stored.time; }
const std::string& name_of(const Occurrence& occurrence) { return occurrence.stored.description->name; }
const Layout& layout_of(const Occurrence& occurrence) { return occurrence.stored.description->layout; }

/// Visits the written steps of an axis as stretches that increase.
template <class Visit>
void for_each_increasing(const StridedList& times, Visit visit) {
  for (const Stretch& stretch : times.stretches()) {
    if (stretch.first != kNoTime && stretch.last() != kNoTime && stretch.stride > 0) {
      visit(stretch);
    } else if (stretch.first != kNoTime || stretch.stride != 0) {
      for (Index i = 0; i < stretch.count; ++i) {
        if (stretch[i] != kNoTime) visit(Stretch{.position = stretch.position + i, .count = 1, .first = stretch[i]});
      }
    }
  }
}

void sort_by_first_time(std::vector<Occurrence>& occurrences) {
  std::vector<std::pair<Time, std::size_t>> order;
  order.reserve(occurrences.size());
  for (const Occurrence& occurrence : occurrences) {
    Time first = std::numeric_limits<Time>::max();
    for_each_increasing(time_of(occurrence).times,
                        [&](const Stretch& stretch) { first = std::min(first, stretch.first); });
    order.emplace_back(first, order.size());
  }
  if (std::is_sorted(order.begin(), order.end())) return;
  std::sort(order.begin(), order.end());
  std::vector<Occurrence> sorted;
  sorted.reserve(occurrences.size());
  for (const auto& [first, place] : order) sorted.push_back(std::move(occurrences[place]));
  occurrences = std::move(sorted);
}

/// Gives the occurrences consecutive step numbers, in the order of their files' names.
void number_by_names(std::vector<Occurrence>& occurrences) {
  std::stable_sort(occurrences.begin(), occurrences.end(), [](const Occurrence& a, const Occurrence& b) {
    return natural_key(a.file->shown) < natural_key(b.file->shown);
  });
  Index next = 0;
  for (Occurrence& occurrence : occurrences) {
    TimeAxis axis{.kind = Kind::numbers};
    axis.times.append({.count = layout_of(occurrence).steps(), .first = next * kSecond, .stride = kSecond});
    next += axis.times.size();
    occurrence.stored.time = std::make_shared<const TimeAxis>(std::move(axis));
  }
}

void date_by_names(std::vector<Occurrence>& occurrences, const std::string& pattern) {
  for (Occurrence& occurrence : occurrences) {
    if (time_of(occurrence).kind == Kind::dates) continue;
    if (layout_of(occurrence).steps() != 1) {
      fail(ErrorCode::invalid_job,
           "{}: variable '{}' has {} steps, and a name gives one time; set time_from_name to \"order\" to read the "
           "files by step",
           occurrence.file->shown, name_of(occurrence), layout_of(occurrence).steps());
    }
    occurrence.stored.time = std::make_shared<const TimeAxis>(
        TimeAxis{.kind = Kind::dates, .times = {time_from_name(occurrence.file->shown, pattern)}});
  }
}

/// A mask that every file of a series repeats. In a file of one step it cannot be told from a map of that step.
bool is_repeated_mask(const std::vector<Occurrence>& occurrences) {
  const auto has_no_time = [](const Occurrence& occurrence) { return time_of(occurrence).kind == Kind::none; };
  const auto could_be_static = [&](const Occurrence& occurrence) {
    return layout_of(occurrence).time_axis < 0 && occurrence.file_has_steps;
  };
  return std::any_of(occurrences.begin(), occurrences.end(), has_no_time) &&
         std::all_of(occurrences.begin(), occurrences.end(), could_be_static);
}

[[noreturn]] void fail_to_order(const Occurrence& undated, const Occurrence& other) {
  const std::string& note = time_of(undated).note;
  fail(ErrorCode::bad_data,
       "{}: both hold '{}', and cannot be put in order, because {} has no time{}; take the time from the names "
       "with time_from_name = \"%Y%m%d\", or their order with time_from_name = \"order\"",
       files_of(other, undated), name_of(undated), undated.file->shown, note.empty() ? "" : " (" + note + ")");
}

/// What is left of a stretch.
using Pending = StepStretch;

struct IsLater {
  bool operator()(const Pending& a, const Pending& b) const {
    return std::tie(a.steps.first, a.occurrence, a.steps.position) >
           std::tie(b.steps.first, b.occurrence, b.steps.position);
  }
};

/// Always takes from the stretch that is next in time, for as long as no other comes between.
class StepMerger {
 public:
  StepMerger(const std::vector<Occurrence>& occurrences, Duplicates policy, Steps& merged)
      : occurrences_(occurrences), policy_(policy), merged_(merged) {}

  void add(const Pending& pending) { queue_.push(pending); }

  void merge() {
    while (!queue_.empty()) {
      const Pending next = pop_next();
      Index count = next.steps.count;
      if (count > 1 && !queue_.empty())
        count = std::min(count, ceil_div(queue_.top().steps.first - next.steps.first, next.steps.stride));
      append(next, count);
      put_back(next, count);
    }
  }

 private:
  /// Of several that begin with the same time, one keeps that step.
  Pending pop_next() {
    Pending winner = queue_.top();
    queue_.pop();
    while (!queue_.empty() && queue_.top().steps.first == winner.steps.first) {
      Pending loser = queue_.top();
      queue_.pop();
      if (policy_ == Duplicates::refuse) refuse_duplicate(winner, loser);
      if (policy_ == Duplicates::last) std::swap(winner, loser);
      put_back(loser, 1);
    }
    return winner;
  }

  void put_back(const Pending& pending, Index taken) {
    const Stretch& steps = pending.steps;
    if (taken < steps.count)
      queue_.push({{steps.position + taken, steps.count - taken, steps[taken], steps.stride},
                   pending.occurrence,
                   pending.run_index});
  }

  void append(const Pending& pending, Index count) {
    add_run(merged_.runs, {merged_.times.size(), pending.occurrence, pending.steps.position, pending.run_index});
    merged_.times.append({.count = count, .first = pending.steps.first, .stride = pending.steps.stride});
  }

  [[noreturn]] void refuse_duplicate(const Pending& first, const Pending& second) const {
    const Occurrence& a = occurrences_[first.occurrence];
    const Occurrence& b = occurrences_[second.occurrence];
    if (merged_.kind != Kind::dates) fail_to_order(b, a);
    const auto run_start = [](const Occurrence& occurrence, const Pending& pending) {
      const StridedList& starts = time_of(occurrence).run_starts;
      return pending.steps.position < starts.size() ? starts[pending.steps.position] : kNoTime;
    };
    const Time start_a = run_start(a, first);
    const Time start_b = run_start(b, second);
    std::string way_out = "remove one, or choose with duplicates = \"first\" or \"last\"";
    if (start_a != kNoTime && start_b != kNoTime && start_a != start_b) {
      way_out = fmt::format(
          "they are forecasts from different runs, begun at {} and {}, so choose among them with "
          "runs = \"latest\", or name the files of one run, or of one lead time",
          format_time(start_a, merged_.calendar), format_time(start_b, merged_.calendar));
    } else if (&a != &b && !a.slice && time_of(a).times == time_of(b).times &&
               a.file->fingerprint != b.file->fingerprint) {
      way_out =
          "they differ and have all their times in common, as ensemble members, scenarios and versions do, so name the "
          "files of only one, or make samples of them: write {member} for the part of the path that differs, and add "
          "samples = [\"member\"]; or give each a field of its own";
    }
    if (a.slice && !a.slice->labels.empty() && a.file != b.file) {
      way_out = fmt::format("both are labelled '{}', so if they are different members, correct their labels; else {}",
                            join(a.slice->labels, ", "), way_out);
    }
    fail(ErrorCode::bad_data, "{}: duplicate time: {} '{}' at {}; {}", files_of(a, b),
         &a == &b ? "two steps hold" : "both hold", name_of(a), format_time(first.steps.first, merged_.calendar),
         way_out);
  }

  const std::vector<Occurrence>& occurrences_;
  Duplicates policy_;
  std::priority_queue<Pending, std::vector<Pending>, IsLater> queue_;
  Steps& merged_;
};

}  // namespace

std::string natural_key(const std::string& text) {
  constexpr Index kDigits = 20;
  std::string key;
  for (auto at = text.begin(); at != text.end();) {
    const auto end = is_digit(*at) ? std::find_if_not(at, text.end(), is_digit) : at + 1;
    if (is_digit(*at)) key.append(std::max<Index>(kDigits - (end - at), 0), '0');
    key.append(at, end);
    at = end;
  }
  return key;
}

std::string files_of(const Occurrence& a, const Occurrence& b) {
  return a.file == b.file ? a.file->shown : a.file->shown + " and " + b.file->shown;
}

void require_same_clock(const Occurrence& a, const Occurrence& b) {
  const TimeAxis& first = time_of(a);
  const TimeAxis& second = time_of(b);
  if (first.kind != second.kind || first.units != second.units) {
    if (name_of(a) == name_of(b)) {
      if (first.kind < second.kind) fail_to_order(a, b);
      fail_to_order(b, a);
    }
    fail(ErrorCode::bad_data,
         "{}: the steps of '{}' and '{}' cannot be matched, since their time axes are of different kinds; read "
         "them separately with `vars`",
         files_of(a, b), name_of(a), name_of(b));
  }
  if (!same_timeline(first.calendar, second.calendar)) {
    fail(ErrorCode::bad_data,
         "{}: {} different calendars, {} and {}; if their dates are of one calendar, name it, like calendar = "
         "\"standard\", and else read them separately",
         files_of(a, b), a.file == b.file ? "has" : "have", name(first.calendar), name(second.calendar));
  }
}

void order_occurrences(std::vector<Occurrence>& occurrences, const Field& field, Reporter& reporter) {
  if (is_repeated_mask(occurrences)) {
    occurrences.resize(1);
    occurrences[0].stored.time = std::make_shared<const TimeAxis>();
    return;
  }
  const bool all_dated = std::all_of(occurrences.begin(), occurrences.end(), [](const Occurrence& occurrence) {
    return time_of(occurrence).kind == Kind::dates;
  });
  if (!all_dated && field.time_from_name == "order") {
    number_by_names(occurrences);
  } else if (!all_dated && !field.time_from_name.empty()) {
    date_by_names(occurrences, field.time_from_name);
  }
  for (const Occurrence& occurrence : std::span{occurrences}.subspan(1)) {
    if (time_of(occurrence).kind <= Kind::steps) fail_to_order(occurrence, occurrences[0]);
    require_same_clock(occurrences[0], occurrence);
  }
  sort_by_first_time(occurrences);
  if (const std::string& why = time_of(occurrences[0]).note; !why.empty())
    reporter.note(fmt::format("{}: {}, so it is read by step, without dates", occurrences[0].file->shown, why));
}

std::vector<Stretch> increasing_stretches(const StridedList& times) {
  std::vector<Stretch> stretches;
  for_each_increasing(times, [&](const Stretch& stretch) { stretches.push_back(stretch); });
  return stretches;
}

void note_unwritten_steps(const Occurrence& occurrence, Reporter& reporter) {
  const TimeAxis& axis = time_of(occurrence);
  Index unwritten = axis.times.size();
  for_each_increasing(axis.times, [&](const Stretch& stretch) { unwritten -= stretch.count; });
  if (unwritten == 0) return;
  reporter.note(fmt::format("{}: leaving out {} {}", occurrence.file->shown, count_of(unwritten, "step"),
                            axis.is_bounded ? "outside the times that the store says it has written"
                                            : "whose time was never written, or is marked as missing"));
}

void require_steps(const Steps& steps, const Occurrence& first) {
  if (steps.kind == Kind::none || !steps.times.empty()) return;
  fail(ErrorCode::bad_data,
       "{}: variable '{}' has no time steps; add files that have some, or wait until its writer has added one",
       first.file->shown, name_of(first));
}

void merge_stretches(std::span<const StepStretch> stretches, const std::vector<Occurrence>& occurrences,
                     Duplicates policy, Steps& steps) {
  StepMerger merger{occurrences, policy, steps};
  for (const StepStretch& stretch : stretches) merger.add(stretch);
  merger.merge();
}

Steps merge_steps(const std::vector<Occurrence>& occurrences, Duplicates policy, Reporter& reporter) {
  Steps steps{time_of(occurrences[0]).kind, time_of(occurrences[0]).calendar};
  StepMerger merger{occurrences, policy, steps};
  for (Index i = 0; i < std::ssize(occurrences); ++i) {
    for_each_increasing(time_of(occurrences[i]).times, [&](const Stretch& stretch) { merger.add({stretch, i}); });
    note_unwritten_steps(occurrences[i], reporter);
  }
  merger.merge();
  steps.times.shrink_to_fit();
  steps.runs.shrink_to_fit();
  require_steps(steps, occurrences[0]);
  return steps;
}

void for_each_distance(const StridedList& times, std::span<const Track> tracks,
                       FunctionRef<void(Index distance, Range followers)> visit) {
  auto track = tracks.begin();
  const auto visit_within_tracks = [&](Index distance, Range followers) {
    for (; track != tracks.end() && track->steps.begin < followers.end; ++track) {
      if (track->steps.begin > followers.begin) visit(distance, Range{followers.begin, track->steps.begin});
      followers.begin = std::max(followers.begin, track->steps.begin + 1);
    }
    if (followers.size() > 0) visit(distance, followers);
  };
  for (const Stretch& stretch : times.stretches()) {
    const Index first = stretch.position;
    if (first > 0) visit_within_tracks(stretch.first - times[first - 1], {first, first + 1});
    visit_within_tracks(stretch.stride, {first + 1, first + stretch.count});
  }
}

Index cadence_of(const StridedList& times, std::span<const Track> tracks) {
  std::map<Index, Index> counts;  // Of each distance.
  Index all = 0;
  for_each_distance(times, tracks, [&](Index distance, Range followers) {
    counts[distance] += followers.size();
    all += followers.size();
  });
  Index shorter = 0;
  for (const auto& [distance, count] : counts) {
    shorter += count;
    if (2 * shorter >= all) return distance;
  }
  return 0;
}

void find_gaps(Timeline& timeline) {
  timeline.cadence = cadence_of(timeline.times, timeline.tracks);
  if (timeline.track(0).run != kNoTime) return;  // A run's leads grow further apart by design.
  for_each_distance(timeline.times, timeline.tracks, [&](Index distance, Range followers) {
    // Half a step of slack lets months and years differ in length.
    if (distance - timeline.cadence <= timeline.cadence / 2) return;
    for (Index step = followers.begin; step < followers.end; ++step) timeline.gaps.push_back(step);
  });
}

}  // namespace gridstream
