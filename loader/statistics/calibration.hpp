#pragma once

#include <mutex>

#include "loader/sampling/weighting/weights.hpp"
#include "loader/statistics/program_builder.hpp"

namespace gridstream {

/// What a split's streams need that only a pass over the values can give.
struct Calibration {
  std::vector<Program> programs;  ///< For each field.
  std::optional<Weights> weights;
};

/// What stands between a job and its streams, as far as can be told without reading values.
struct CalibrationForecast {
  std::vector<PassCost> passes;
  std::vector<std::optional<Error>> refusals;  ///< For each split: why it cannot be streamed.
};

/// Makes those passes on first need, or loads their results. Thread-safe.
class Calibrator {
 public:
  /// Notes the splits that overlap the one that statistics come from.
  Calibrator(const OpenedJob& opened, const Plan& plan, Engine& engine);

  /// Valid as long as this object.
  const Calibration& of_split(Index split);

  std::vector<ChannelStatistics> training_statistics(Index field);

  /// Throws if the field has no anomaly.
  std::shared_ptr<const Climatology> climatology(Index field);

  CalibrationForecast forecast();

 private:
  /// It does not keep an interrupt waiting.
  std::unique_lock<std::recursive_timed_mutex> lock();

  void check_float16(Index field, Index split);
  void note_overlaps() const;

  const OpenedJob& opened_;
  const Plan& plan_;
  Engine& engine_;
  PassRunner passes_;
  ProgramBuilder builder_;
  std::recursive_timed_mutex mutex_;
  std::map<Index, std::unique_ptr<Calibration>> calibrations_;
};

}  // namespace gridstream
