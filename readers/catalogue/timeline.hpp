#pragma once

#include "core/reporter.hpp"
#include "gridstream/job.hpp"
#include "readers/catalogue/series.hpp"

namespace gridstream {

/// A variable in one file.
struct Occurrence {
  std::shared_ptr<const SourceFile> file;
  StoredVariable stored;
  bool file_has_time = false;  ///< Some variable of the file has steps, so that one without is static by intent.
};

/// One step of one occurrence.
struct Step {
  Time time;
  std::int32_t occurrence;
  std::int32_t index;
};

/// The steps of one variable, in order.
struct Steps {
  TimeAxis::Kind kind = TimeAxis::Kind::none;
  Calendar calendar = Calendar::standard;
  std::vector<Step> steps;
};

/// Sorts the occurrences of one variable by time and lists their steps. A static variable keeps one occurrence.
/// Throws if the files cannot be ordered, or disagree.
Steps order_steps(std::vector<Occurrence>& occurrences, const Field& field, Reporter& reporter);

/// Throws unless steps of these two kinds and calendars can stand on one axis.
void require_same_clock(const Occurrence& a, const Occurrence& b);

/// Finds the cadence and the gaps.
void find_gaps(Timeline& timeline);

}  // namespace gridstream
