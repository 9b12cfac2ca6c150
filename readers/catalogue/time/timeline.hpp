#pragma once

#include "core/function_ref.hpp"
#include "core/threads/reporter.hpp"
#include "gridstream/job.hpp"
#include "readers/catalogue/series.hpp"

namespace gridstream {

/// The part of an array that is one member's, and how it holds forecast runs.
struct Slice {
  Labels labels;        ///< Empty text under a name that the file does not know: it serves all that differ only there.
  Position position{};  ///< Along the dimensions that `samples` names.
  std::shared_ptr<const Layout> layout;  ///< The same for all slices, so that they share decoded chunks.
  int run_axis = -1;  ///< Set for runs by leads. Then the time axis of `layout` is that of the leads,
  StridedList leads;  ///< and the variable's times are the starts of the runs.
};

/// A variable in one file.
struct Occurrence {
  std::shared_ptr<const SourceFile> file;
  StoredVariable stored;
  bool file_has_steps = false;         ///< See FileInfo::has_steps.
  std::shared_ptr<const Slice> slice;  ///< Null without `samples` and `runs`.
};

inline std::shared_ptr<const Layout> shared_layout_of(const std::shared_ptr<const Description>& description) {
  if (description->shared_layout) return description->shared_layout;
  return {description, &description->layout};
}

/// "a.nc and b.nc", or just "a.nc".
std::string files_of(const Occurrence& a, const Occurrence& b);

/// Text with its numbers padded, so that "run9" sorts before "run10".
std::string natural_key(const std::string& text);

/// The steps of one variable, in order.
struct Steps {
  TimeAxis::Kind kind = TimeAxis::Kind::none;
  Calendar calendar = Calendar::standard;
  StridedList times;
  std::vector<Run> runs;  ///< Their segments are the occurrences.
  std::vector<Track> tracks;

  /// Whether some member has several steps.
  [[nodiscard]] bool is_series() const {
    if (tracks.empty()) return times.size() > 1;
    const auto same_member = [](const Track& a, const Track& b) { return a.member == b.member; };
    return times.size() > std::ssize(tracks) ||
           std::adjacent_find(tracks.begin(), tracks.end(), same_member) != tracks.end();
  }

  friend bool operator==(const Steps&, const Steps&) = default;
};

/// Sorts the occurrences of one variable by time. A static variable keeps one. Throws if they cannot be ordered.
void order_occurrences(std::vector<Occurrence>& occurrences, const Field& field, Reporter& reporter);

/// Merges the steps of ordered occurrences, in a time and memory that go by the stretches of their axes and not by the
/// steps. Throws for a time that is held twice, unless the policy says which counts.
Steps merge_steps(const std::vector<Occurrence>& occurrences, Duplicates policy, Reporter& reporter);

/// Consecutive steps of one occurrence, whose times increase.
struct StepStretch {
  StridedList::Stretch steps;
  Index occurrence = 0;
  Index run_index = 0;  ///< See Run.
};

/// The same for chosen stretches, which it adds to the end of `steps`.
void merge_stretches(std::span<const StepStretch> stretches, const std::vector<Occurrence>& occurrences,
                     Duplicates policy, Steps& steps);

/// The written values of a list, as stretches that increase.
std::vector<StridedList::Stretch> increasing_stretches(const StridedList& times);

/// Notes the steps of an occurrence whose times were never written, and throws if a variable is left with none.
void note_unwritten_steps(const Occurrence& occurrence, Reporter& reporter);
void require_steps(const Steps& steps, const Occurrence& first);

/// Throws unless steps of these two kinds and calendars can stand on one axis.
void require_same_clock(const Occurrence& a, const Occurrence& b);

/// The median distance between the steps of a track. 0 if none has several.
Index cadence_of(const StridedList& times, std::span<const Track> tracks = {});

/// Calls `visit` with each distance between steps of one track, and the steps that follow at that distance, in order.
void for_each_distance(const StridedList& times, std::span<const Track> tracks,
                       FunctionRef<void(Index distance, Range followers)> visit);

/// Finds the cadence and the gaps.
void find_gaps(Timeline& timeline);

}  // namespace gridstream
