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

struct Variable {
  std::string name;
  std::shared_ptr<const Description> description;  ///< In its first file.
  std::vector<Segment> segments;
  std::vector<Run> runs;
  bool is_static = false;   ///< Its one map stands for every step.
  Range channels;           ///< Among those of the series.
  Index cell_bytes = 0;     ///< Of the widest type that its chunks decode to.
  bool is_thinned = false;  ///< Its files have several steps for each of the series, which other variables lack.

  struct Location {
    const Segment* segment;
    Index index;      ///< Along the segment's time axis.
    Index remaining;  ///< Steps left in the run, this one included.
  };

  [[nodiscard]] Location locate(Index step) const {
    if (is_static) return {segments.data(), 0, kHuge};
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

/// Many files as one array [step, channel, row, column], on the first file's grid. Immutable, so threads share it.
struct Series {
  std::shared_ptr<const Grid> grid;
  Timeline timeline;
  std::vector<Variable> variables;
  std::vector<Channel> channels;
  std::vector<std::shared_ptr<const SourceFile>> files;  ///< Those that hold a variable, by name.
  std::set<std::string> formats;
  std::vector<std::shared_ptr<const Description>> others;  ///< Variables that were not chosen.
  Index size_bytes = 0;                                    ///< What all this occupies.
};

}  // namespace gridstream
