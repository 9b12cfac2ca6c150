#pragma once

#include <mutex>

#include "core/threads/mutex.hpp"
#include "loader/sampling/weighting/weights.hpp"
#include "loader/statistics/field_contents.hpp"
#include "loader/statistics/program_builder.hpp"

namespace gridstream {

/// What a split's streams need that only a pass over the values can give.
struct Calibration {
  std::vector<Program> programs;  ///< For each field.
  std::optional<Weights> weights;
  std::optional<Weights> nominal_weights;  ///< For saved states: see has_nominal_row_weights().
  std::vector<FieldContents> contents;     ///< For each field.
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

  /// The same for just the channels whose `normalise` learns from them, so that it takes no further pass.
  std::vector<std::optional<ChannelStatistics>> learnt_statistics(Index field);

  /// Valid as long as this object.
  const Program& program(Index field);

  /// Throws if the field has no anomaly.
  std::shared_ptr<const Climatology> climatology(Index field);

  CalibrationForecast forecast();

 private:
  struct CAPABILITY PassMutex : std::recursive_timed_mutex {};

  /// Holds the mutex. It does not keep an interrupt waiting.
  class SCOPED_CAPABILITY Lock {
   public:
    Lock(PassMutex& mutex, const Reporter& reporter) ACQUIRE(mutex);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() RELEASE() { mutex_.unlock(); }

   private:
    PassMutex& mutex_;
  };

  void check_float16(Index field, Index split) REQUIRES(mutex_);
  void note_overlaps() const;

  const OpenedJob& opened_;
  const Plan& plan_;
  Engine& engine_;
  /// Held through whole passes, so that each runs once. No worker takes it. A hook of the program may take it again.
  PassMutex mutex_;
  PassRunner passes_ GUARDED_BY(mutex_);
  ProgramBuilder builder_ GUARDED_BY(mutex_);
  std::map<Index, std::unique_ptr<Calibration>> calibrations_ GUARDED_BY(mutex_);
};

}  // namespace gridstream
