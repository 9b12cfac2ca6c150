#include "readers/catalogue/time/tracks.hpp"

#include <map>

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/catalogue/variables/slices.hpp"

namespace gridstream {
namespace {

using StretchesByRun = std::map<Time, std::vector<StepStretch>>;

bool is_blank(const std::string& label) { return label.empty(); }

[[noreturn]] void fail_without_members(const std::vector<ChosenVariable>& chosen, const Field& field,
                                       const JobOrigin& origin) {
  const Occurrence& first = chosen[0].occurrences[0];
  const Labels& labels = first.slice->labels;
  const std::string& name = field.samples[std::find_if(labels.begin(), labels.end(), is_blank) - labels.begin()];
  std::vector<std::string> known;
  for (const ChannelAxis& axis : first.stored.description->channel_axes) known.push_back(axis.name);
  for (const ChannelAxis& axis : first.stored.description->scalars) known.push_back(axis.name);
  if (const Grid& grid = *first.stored.description->grid; grid.is_flat) known.push_back(grid.x.name);
  fail_at(
      origin, key_of(field, "samples"),
      fmt::format("'{}' in {} has no dimension '{}' besides its times, leads, y and x, and `files` has no {{{}}}; {}",
                  chosen[0].name, first.file->shown, name, name,
                  known.empty() ? "write that for the part of the path that differs" : suggest(name, known)));
}

void require_selected_labels(const Members& members, const Field& field, const JobOrigin& origin) {
  for (Index place = 0; place < std::ssize(members.names); ++place) {
    const std::vector<std::string> found = members.labels_under(place);
    for (const std::string& wanted : selected_labels(field, members.names[place])) {
      if (std::any_of(found.begin(), found.end(), [&](const std::string& one) { return is_same_label(one, wanted); }))
        continue;
      fail_at(
          origin, key_of(field, "select." + members.names[place]),
          fmt::format("the files have no '{}'; remove it, or leave out select to see their labels in inspect", wanted));
    }
  }
}

/// Or the file without the label would pass for every member.
void require_labels_in_all_or_none(const std::vector<Occurrence>& occurrences, const Members& members) {
  for (std::size_t place = 0; place < members.names.size(); ++place) {
    const auto lacks_it = [&](const Occurrence& occurrence) { return occurrence.slice->labels[place].empty(); };
    const auto without = std::find_if(occurrences.begin(), occurrences.end(), lacks_it);
    const auto with = std::find_if_not(occurrences.begin(), occurrences.end(), lacks_it);
    if (without == occurrences.end() || with == occurrences.end()) continue;
    const std::string& name = members.names[place];
    fail(ErrorCode::bad_data,
         "{}: does not say which {} its '{}' is, though {} does; give it that coordinate, or write {{{}}} in `files` "
         "for the part of each path that tells it",
         without->file->shown, name, without->stored.description->name, with->file->shown, name);
  }
}

std::vector<Index> members_served(const Labels& labels, const Members& members) {
  if (std::none_of(labels.begin(), labels.end(), is_blank)) return {members.find({members.names, {labels}}, 0).value()};
  const auto agrees = [](const std::string& own, const std::string& other) {
    return own.empty() || is_same_label(own, other);
  };
  std::vector<Index> served;
  for (Index member = 0; member < members.count(); ++member) {
    if (std::equal(labels.begin(), labels.end(), members.labels[member].begin(), agrees)) served.push_back(member);
  }
  return served;
}

std::vector<std::vector<Occurrence>> group_by_member(const std::vector<Occurrence>& occurrences,
                                                     const Members& members) {
  std::vector<std::vector<Occurrence>> groups(members.count());
  std::map<const Slice*, std::vector<Index>> served;
  for (const Occurrence& occurrence : occurrences) {
    const auto [known, is_new] = served.try_emplace(occurrence.slice.get());
    if (is_new) known->second = members_served(occurrence.slice->labels, members);
    for (const Index member : known->second) groups[member].push_back(occurrence);
  }
  return groups;
}

void add_runs_by_leads(const Occurrence& occurrence, Index number, StretchesByRun& runs) {
  const StridedList& starts = occurrence.stored.time->times;
  const auto all_leads = increasing_stretches(occurrence.slice->leads);
  for (Index run = 0; run < starts.size(); ++run) {
    if (starts[run] == kNoTime) continue;
    for (StridedList::Stretch leads : all_leads) {
      leads.first += starts[run];
      runs[starts[run]].push_back({leads, number, run});
    }
  }
}

/// For steps that each say when their run began.
void add_steps_of_runs(const Occurrence& occurrence, Index number, StretchesByRun& runs) {
  const TimeAxis& axis = *occurrence.stored.time;
  if (axis.run_starts.size() != axis.times.size()) {
    fail(ErrorCode::bad_data,
         "{}: '{}' does not say both when its forecast runs began and for which lead times; remove runs, or give the "
         "file coordinates with the standard names forecast_reference_time and forecast_period",
         occurrence.file->shown, occurrence.stored.description->name);
  }
  for (const StridedList::Stretch& stretch : increasing_stretches(axis.times)) {
    for (Index begin = 0, end = 0; begin < stretch.count; begin = end) {
      const Time start = axis.run_starts[stretch.position + begin];
      while (end < stretch.count && axis.run_starts[stretch.position + end] == start) ++end;
      if (start != kNoTime)
        runs[start].push_back({{stretch.position + begin, end - begin, stretch[begin], stretch.stride}, number});
    }
  }
}

void add_stretches(const Occurrence& occurrence, Index number, RunChoice choice, StretchesByRun& runs) {
  const TimeAxis& axis = *occurrence.stored.time;
  if (axis.kind == TimeAxis::Kind::none) {
    runs[kNoTime].push_back({{.count = 1}, number});
  } else if (occurrence.slice->run_axis >= 0 && axis.kind == TimeAxis::Kind::dates) {
    add_runs_by_leads(occurrence, number, runs);
  } else if (choice == RunChoice::none) {
    for (const StridedList::Stretch& stretch : increasing_stretches(axis.times))
      runs[kNoTime].push_back({stretch, number});
  } else {
    add_steps_of_runs(occurrence, number, runs);
  }
}

/// The run that holds one of the variable's steps, from there on.
Run run_from(const Steps& steps, Index own_step, Index first_step) {
  const auto has_begun = [&](const Run& run) { return run.first_step <= own_step; };
  const Run& run = *(std::partition_point(steps.runs.begin(), steps.runs.end(), has_begun) - 1);
  return {first_step, run.segment, run.first_index + own_step - run.first_step, run.run_index};
}

}  // namespace

Members find_members(const std::vector<ChosenVariable>& chosen, const Field& field, const JobOrigin& origin) {
  std::set<const Slice*> seen;
  std::set<Labels, LabelOrder> found;
  for (const ChosenVariable& variable : chosen) {
    for (const Occurrence& occurrence : variable.occurrences) {
      const Labels& labels = occurrence.slice->labels;
      if (seen.insert(occurrence.slice.get()).second && std::none_of(labels.begin(), labels.end(), is_blank))
        found.insert(labels);
    }
  }
  if (found.empty()) fail_without_members(chosen, field, origin);
  if (std::ssize(found) > kMostMembers) {
    fail_at(origin, key_of(field, "samples"),
            fmt::format("makes {} members, and the limit is {}; select some", found.size(), kMostMembers));
  }
  Members members{field.samples, {found.begin(), found.end()}};
  require_selected_labels(members, field, origin);
  return members;
}

bool has_members(const ChosenVariable& variable) {
  return std::any_of(variable.occurrences.begin(), variable.occurrences.end(), [](const Occurrence& occurrence) {
    return !std::all_of(occurrence.slice->labels.begin(), occurrence.slice->labels.end(), is_blank);
  });
}

Steps merge_tracks(std::vector<Occurrence>& occurrences, const Members& members, const Field& field,
                   Reporter& reporter) {
  require_labels_in_all_or_none(occurrences, members);
  std::vector<std::vector<Occurrence>> groups = group_by_member(occurrences, members);
  const Occurrence first = occurrences[0];
  occurrences.clear();
  Steps steps;
  for (Index member = 0; member < members.count(); ++member) {
    if (groups[member].empty()) continue;
    reporter.poll();
    order_occurrences(groups[member], field, reporter);
    StretchesByRun runs;
    for (Occurrence& occurrence : groups[member]) {
      occurrences.push_back(std::move(occurrence));
      require_same_clock(occurrences.front(), occurrences.back());
      note_unwritten_steps(occurrences.back(), reporter);
      add_stretches(occurrences.back(), std::ssize(occurrences) - 1, field.runs, runs);
    }
    steps.kind = occurrences[0].stored.time->kind;
    steps.calendar = occurrences[0].stored.time->calendar;
    for (const auto& [run, stretches] : runs) {
      const Index begin = steps.times.size();
      merge_stretches(stretches, occurrences, field.duplicates, steps);
      steps.tracks.push_back({member, run, {begin, steps.times.size()}});
    }
  }
  if (occurrences.empty()) {
    fail(ErrorCode::bad_data, "{}: '{}' belongs to none of the members that the other variables have; leave it out",
         first.file->shown, first.stored.description->name);
  }
  steps.times.shrink_to_fit();
  steps.runs.shrink_to_fit();
  require_steps(steps, first);
  return steps;
}

std::vector<Run> static_runs_on(const Timeline& timeline, const Steps& steps) {
  std::vector<Run> runs;
  for (const Track& track : timeline.tracks) {
    const auto is_before = [&](const Track& own) { return own.member < track.member; };
    const auto own = std::partition_point(steps.tracks.begin(), steps.tracks.end(), is_before);
    if (own == steps.tracks.end() || own->member != track.member) return {};
    const Run run = run_from(steps, own->steps.begin, track.steps.begin);
    if (runs.empty() || runs.back().segment != run.segment) runs.push_back(run);
  }
  return runs;
}

}  // namespace gridstream
