#pragma once

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/strided_list.hpp"
#include "readers/cf/file_info.hpp"
#include "readers/formats/source.hpp"

namespace gridstream {

/// How the cells and channels of a series lie in files of one Description.
struct Placement {
  GridMap cells;
  std::vector<Position> channels;  ///< Each channel's position along the channel axes.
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
};

/// Adds a run, unless it only continues the last one.
inline void add_run(std::vector<Run>& runs, const Run& run) {
  const bool continues = !runs.empty() && runs.back().segment == run.segment &&
                         run.first_index - runs.back().first_index == run.first_step - runs.back().first_step;
  if (!continues) runs.push_back(run);
}

struct Variable {
  std::string name;
  std::shared_ptr<const Description> description;  ///< In its first file.
  std::vector<Segment> segments;
  std::vector<Run> runs;
  bool is_static = false;         ///< Its one map stands for every step.
  Range channels;                 ///< Among those of the series.
  Index cell_bytes = 0;           ///< Of the widest type that its chunks decode to.
  bool is_thinned = false;        ///< Its files have several steps for each of the series, which other variables lack.
  std::vector<ChannelAxis> axes;  ///< Those of its description, with the positions that the job selects.
  /// What unpacks or masks it besides the attributes of CF: other spellings, and the job's `packing`. Usually empty.
  std::string packing_rules;

  struct Location {
    const Segment* segment;
    Index index;      ///< Along the segment's time axis.
    Index remaining;  ///< Steps left in the run, this one included.
  };

  [[nodiscard]] Location locate(Index step) const {
    if (is_static && runs.empty()) return {segments.data(), 0, kHuge};
    if (is_static) return {&segments[runs[0].segment], runs[0].first_index, kHuge};
    const auto next =
        std::upper_bound(runs.begin(), runs.end(), step, [](Index s, const Run& run) { return s < run.first_step; });
    const Run& run = *(next - 1);
    return {&segments[run.segment], run.first_index + step - run.first_step,
            next == runs.end() ? kHuge : next->first_step - step};
  }
};

struct Channel {
  std::string name;
  Index variable = 0;
  std::string numbered_name;  ///< With positions in place of text labels, as saved states have it.
};

/// The steps of a series, in order.
struct Timeline {
  TimeAxis::Kind kind = TimeAxis::Kind::none;
  Calendar calendar = Calendar::standard;
  StridedList times;        ///< At least one. Without dates they only give the order.
  Index cadence = 0;        ///< The usual distance between steps.
  std::vector<Index> gaps;  ///< The steps that follow a gap.

  [[nodiscard]] Index steps() const { return times.size(); }
  [[nodiscard]] bool has_dates() const { return kind == TimeAxis::Kind::dates; }
  [[nodiscard]] Time date(Index step) const { return has_dates() ? times[step] : kNoTime; }

  [[nodiscard]] bool has_gap_between(Index a, Index b) const {
    const auto next = std::upper_bound(gaps.begin(), gaps.end(), std::min(a, b));
    return next != gaps.end() && *next <= std::max(a, b);
  }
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
};

}  // namespace gridstream
