#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/containers/strided_list.hpp"
#include "gridstream/job.hpp"
#include "readers/catalogue/variables/members.hpp"
#include "readers/cf/file_info.hpp"
#include "readers/formats/source.hpp"

namespace gridstream {

/// How the cells and channels of a series lie in files of one Description.
struct Placement {
  GridMap cells;
  std::vector<Position> channels;  ///< Each channel's position along the channel axes.
  int run_axis = -1;               ///< For an array of forecast runs by leads, whose steps are then its leads.
};

/// One variable in one file, as a part of a series.
struct Segment {
  Source source;
  std::shared_ptr<const Placement> placement;
};

/// Steps of a series that are consecutive steps of one segment. It lasts until the next run begins.
struct Run {
  Index first_step = 0;
  Index segment = 0;
  Index first_index = 0;  ///< Along the segment's time axis.
  Index run_index = 0;    ///< Along its Placement::run_axis.

  friend bool operator==(const Run&, const Run&) = default;
};

/// Adds a run, unless it only continues the last one.
inline void add_run(std::vector<Run>& runs, const Run& run) {
  const bool continues = !runs.empty() && runs.back().segment == run.segment &&
                         runs.back().run_index == run.run_index &&
                         run.first_index - runs.back().first_index == run.first_step - runs.back().first_step;
  if (!continues) runs.push_back(run);
}

/// Steps of one member and one forecast run. Their times increase.
struct Track {
  Index member = 0;
  Time run = kNoTime;  ///< When it began.
  Range steps;

  [[nodiscard]] std::pair<Index, Time> key() const { return {member, run}; }
  friend bool operator==(const Track&, const Track&) = default;
};

enum class Period : std::uint8_t { none, day, month, year };

/// The steps of a series or of a variable: in order of time, or under `samples` and `runs`, track after track.
struct Timeline {
  TimeAxis::Kind kind = TimeAxis::Kind::none;
  Calendar calendar = Calendar::standard;
  StridedList times;          ///< At least one. Without dates they only give the order.
  Index cadence = 0;          ///< The usual distance between steps.
  std::vector<Index> gaps;    ///< The steps that follow a gap.
  std::vector<Track> tracks;  ///< By member, then by run. Empty without those keys.

  Period period = Period::none;    ///< If each step belongs to one calendar day, month or year.
  bool covers_period = false;      ///< It is a mean or a sum over that, and no snapshot.
  bool is_stamped_at_end = false;  ///< January's step says 1 February.

  /// A time in the period that a stamp stands for.
  [[nodiscard]] Time time_within(Time stamp) const { return is_stamped_at_end ? stamp - 1 : stamp; }

  /// The time by which a stamp falls into a split, a month or a season. Sums of a day go by their stamps, as those of
  /// an hour do.
  [[nodiscard]] Time filed_under(Time stamp) const { return period >= Period::month ? time_within(stamp) : stamp; }

  [[nodiscard]] Index steps() const { return times.size(); }
  [[nodiscard]] bool has_dates() const { return kind == TimeAxis::Kind::dates; }
  [[nodiscard]] Time date(Index step) const { return has_dates() ? times[step] : kNoTime; }

  /// Without tracks, these take all steps for one.
  [[nodiscard]] Index track_count() const { return std::max<Index>(std::ssize(tracks), 1); }
  [[nodiscard]] Track track(Index number) const {
    return tracks.empty() ? Track{.steps = {0, steps()}} : tracks[number];
  }
  [[nodiscard]] Track track_of(Index step) const {
    const auto is_before = [&](const Track& one) { return one.steps.end <= step; };
    return track(std::partition_point(tracks.begin(), tracks.end(), is_before) - tracks.begin());
  }

  /// The earliest and the latest time.
  [[nodiscard]] std::pair<Time, Time> span() const {
    std::pair ends{times.front(), times.back()};
    for (const Track& one : tracks)
      ends = {std::min(ends.first, times[one.steps.begin]), std::max(ends.second, times[one.steps.end - 1])};
    return ends;
  }

  /// The first step of a track at `time` or later; else the track's end.
  [[nodiscard]] Index step_from(Time time, const Track& within) const {
    if (tracks.empty()) return times.count_below(time);
    return std::lower_bound(times.begin() + within.steps.begin, times.begin() + within.steps.end, time) - times.begin();
  }

  /// A member's newest track whose run has begun by `time`. For a series without runs, its only one.
  [[nodiscard]] std::optional<Track> latest_track(Index member, Time time) const {
    if (tracks.empty()) return track(0);
    const auto has_begun = [&](const Track& one) { return one.key() <= std::pair{member, time}; };
    const auto next = std::partition_point(tracks.begin(), tracks.end(), has_begun);
    if (next == tracks.begin() || (next - 1)->member != member) return std::nullopt;
    return *(next - 1);
  }

  [[nodiscard]] Index size_bytes() const {
    return times.size_bytes() + static_cast<Index>(gaps.size() * sizeof(Index) + tracks.size() * sizeof(Track));
  }

  friend bool operator==(const Timeline&, const Timeline&) = default;
};

/// The values of a list at some positions.
StridedList part_of(const StridedList& list, Range positions);
void append_part(StridedList& to, const StridedList& from, Range positions);

/// How far apart two times may be and still count as one, for steps of some length. Radars' clocks jitter.
constexpr Index clock_slack(Index length) { return std::min<Index>(length / 10, 60'000'000); }

/// The spans of a variable's own steps.
struct Spans : StepSpans {
  enum class Source : std::uint8_t { windows, bounds, producer, job };

  /// As a length: of a step whose channels have windows of several lengths.
  static constexpr Index kChannelsDiffer = -2;

  Source source = Source::windows;
  std::optional<StatedSpan> rule;  ///< The job's or the producer's.
  std::set<Index> lengths;         ///< At least one. Of very many, the shortest ones and the longest.

  [[nodiscard]] Range of(const Timeline& own, Index step) const {
    const Time time = own.times[step];
    return {time - before[step], time + after[step]};
  }
  [[nodiscard]] Index size_bytes() const { return before.size_bytes() + after.size_bytes(); }

  friend bool operator==(const Spans&, const Spans&) = default;
};

/// A variable has its own steps, and one of them serves each step of its series.
///
/// Take hourly rain in a series of every sixth hour. Step 2 of the series is the rain's own step 12. A sum also reads
/// own step 11, which the series lacks, and so it asks for step `first_own_step` + 11. Whatever reads or holds maps
/// takes either kind of number.
struct Variable {
  /// Steps of a series are less than this, and `first_own_step` is a multiple of it.
  static constexpr Index kStepsOfAxis = Index{1} << 40;
  /// Added to an own step, it names the map that counts the tips of the variable's Bucket there.
  static constexpr Index kTipsStep = kStepsOfAxis / 2;

  std::string name;
  std::shared_ptr<const Description> description;  ///< In its first file.
  std::vector<Segment> segments;
  std::vector<Run> runs;          ///< Of its own steps.
  bool is_static = false;         ///< Its one map stands for every step.
  Range channels;                 ///< Among those of the series.
  Index cell_bytes = 0;           ///< Of the widest type that its chunks decode to.
  std::vector<ChannelAxis> axes;  ///< Those of its description, with the positions that the job selects.
  /// What unpacks or masks it besides the attributes of CF: other spellings, and the job's `packing`. Usually empty.
  std::string packing_rules;
  bool is_static_in_members = false;  ///< Each member has one map, which stands for all its steps.
  bool holds_at_all_times = false;    ///< It is static, or would be beside other times than its one.

  std::shared_ptr<const Timeline> own;  ///< Null if it is static.
  /// For each step of the series, the own step that serves it. Null if the two have the same steps.
  std::shared_ptr<const StridedList> own_steps;
  Index first_own_step = 0;  ///< 0 if the two have the same steps.
  Statistic statistic = Statistic::unknown;
  std::shared_ptr<const Spans> spans;  ///< Null for instants, and where nothing tells.
  bool has_tips = false;               ///< See kTipsStep.
  /// An expression makes it from others, so nothing may read, hold or plan for it. It has the segments and the steps of
  /// one of those, only so that passes can follow their chunks.
  bool is_derived = false;

  [[nodiscard]] bool has_own_steps() const { return own != nullptr; }
  [[nodiscard]] Index own_step(Index step) const { return own_steps ? (*own_steps)[step] : step; }

  struct Location {
    const Segment* segment;
    Index index;      ///< Along the segment's time axis.
    Index remaining;  ///< Steps left in the run, this one included.
    Index run_index = 0;

    /// Of one of the variable's channels, along all axes but y and x.
    [[nodiscard]] Position position(Index channel) const {
      const Placement& placement = *segment->placement;
      Position map = placement.channels[channel];
      if (const int time_axis = segment->source.layout->time_axis; time_axis >= 0) map[time_axis] = index;
      if (placement.run_axis >= 0) map[placement.run_axis] = run_index;
      return map;
    }
  };

  [[nodiscard]] Location locate(Index step) const {
    if (is_static && runs.empty()) return {segments.data(), 0, kHuge};
    if (is_static) return {&segments[runs[0].segment], runs[0].first_index, kHuge, runs[0].run_index};
    return own_steps && step < kStepsOfAxis ? locate_through_own_steps(step) : locate_own(step % kStepsOfAxis);
  }

  [[nodiscard]] Location locate_through_own_steps(Index step) const;

  [[nodiscard]] Location locate_own(Index step) const {
    const auto next =
        std::upper_bound(runs.begin(), runs.end(), step, [](Index s, const Run& run) { return s < run.first_step; });
    const Run& run = *(next - 1);
    return {&segments[run.segment], run.first_index + (is_static_in_members ? 0 : step - run.first_step),
            next == runs.end() ? kHuge : next->first_step - step, run.run_index};
  }
};

struct Channel {
  std::string name;
  Index variable = 0;
  std::string numbered_name;  ///< With positions in place of text labels, as saved states have it.
};

/// A variable that a field did not choose.
struct OtherVariable {
  std::string name;
  std::shared_ptr<const SourceFile> file;          ///< The first that holds it.
  std::shared_ptr<const Description> description;  ///< Null if it was not looked at.
};

/// Many files as one array [step, channel, row, column], on the first file's grid. Immutable, so threads share it.
struct Series {
  std::shared_ptr<const Grid> grid;
  Timeline timeline;
  std::vector<Variable> variables;
  std::vector<Channel> channels;
  std::vector<std::shared_ptr<const SourceFile>> files;  ///< Those that hold a variable, by name.
  std::set<std::string> formats;
  std::vector<OtherVariable> others;
  Index size_bytes = 0;  ///< What all this occupies.
  Members members;
  /// Each variable is matched by itself, under the field's `match`. Its steps are then the times that samples ask for.
  bool is_matched = false;
  std::shared_ptr<const Series> grid_giver;  ///< Whose files hold the coordinates of its grid, if its own do not.

  /// Null if there is none.
  [[nodiscard]] const Variable* variable_named(std::string_view name) const {
    const auto is_it = [&](const Variable& variable) { return variable.name == name; };
    const auto found = std::find_if(variables.begin(), variables.end(), is_it);
    return found != variables.end() ? &*found : nullptr;
  }
};

}  // namespace gridstream
