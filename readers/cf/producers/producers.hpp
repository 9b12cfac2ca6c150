#pragma once

#include <optional>
#include <string>

#include "gridstream/job.hpp"
#include "readers/cf/file_info.hpp"
#include "readers/cf/grids/coordinate_index.hpp"
#include "readers/cf/producers/radar.hpp"

// What producers mean by their files, beyond what the CF conventions let them say. To add one, add a function and a
// row to producers.cpp.

namespace gridstream {

/// What the producers' own marks say about one variable.
struct ProducerMeaning {
  std::optional<Calendar> calendar;   ///< In place of the one that its times name.
  const Array* date_flags = nullptr;  ///< Dates as [step, variable, (YYYYDDD, HHMMSS)].
  bool time_is_run_start = false;     ///< A time without a standard name is the start of a forecast run.
  std::optional<Time> run_start;      ///< Of all its steps.

  /// The times that the store has written, as text: from the first, to the latest of the others.
  std::string written_from;
  std::vector<std::string> written_until;

  Statistic statistic = Statistic::unknown;
  std::optional<StatedSpan> span;
  std::optional<Range> covered;  ///< The span of a file's one step.
  Bucket bucket;
  bool is_invariant = false;

  std::optional<RadarImage> radar;
};

ProducerMeaning meaning_by_producers(const CoordinateIndex& index, const Array& variable);

}  // namespace gridstream
