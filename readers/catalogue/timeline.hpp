#pragma once

#include "core/reporter.hpp"
#include "gridstream/job.hpp"
#include "readers/catalogue/series.hpp"

namespace gridstream {

/// A variable in one file.
struct Occurrence {
  std::shared_ptr<const SourceFile> file;
  StoredVariable stored;
  bool file_has_steps = false;  ///< See FileInfo::has_steps.
};

/// "a.nc and b.nc", or just "a.nc".
std::string files_of(const Occurrence& a, const Occurrence& b);

/// The steps of one variable, in order.
struct Steps {
  TimeAxis::Kind kind = TimeAxis::Kind::none;
  Calendar calendar = Calendar::standard;
  StridedList times;
  std::vector<Run> runs;  ///< Their segments are the occurrences.
};

/// Sorts the occurrences of one variable by time. A static variable keeps one. Throws if they cannot be ordered.
void order_occurrences(std::vector<Occurrence>& occurrences, const Field& field, Reporter& reporter);

/// Merges the steps of ordered occurrences, in a time and memory that go by the stretches of their axes and not by the
/// steps. Throws for a time that is held twice, unless the policy says which counts.
Steps merge_steps(const std::vector<Occurrence>& occurrences, Duplicates policy, Reporter& reporter);

/// Throws unless steps of these two kinds and calendars can stand on one axis.
void require_same_clock(const Occurrence& a, const Occurrence& b);

/// The median distance between steps. 0 if there is only one.
Index cadence_of(const StridedList& times);

/// Finds the cadence and the gaps.
void find_gaps(Timeline& timeline);

}  // namespace gridstream
