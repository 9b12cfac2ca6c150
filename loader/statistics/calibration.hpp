#pragma once

#include <mutex>

#include "loader/sampling/plan.hpp"
#include "loader/sampling/weights.hpp"
#include "loader/statistics/program.hpp"
#include "loader/statistics/statistics_store.hpp"

namespace gridstream {

/// What a split's streams need that only a pass over the values can give.
struct Calibration {
  std::vector<Program> programs;  ///< For each field.
  std::optional<Weights> weights;
};

/// Makes those passes on first need, or loads their results. Thread-safe.
class Calibrator {
 public:
  Calibrator(const OpenedJob& opened, const Plan& plan, Engine& engine)
      : opened_(opened), plan_(plan), engine_(engine), store_(opened.job(), engine.reporter()) {}

  /// Valid as long as this object.
  const Calibration& of_split(Index split);

  std::vector<ChannelStatistics> training_statistics(Index field);

 private:
  const Program& program(Index field, Index length);
  std::vector<ChannelStatistics> statistics(Index field, Index split, Index length, Split::Weight weight);
  std::shared_ptr<const ScoreMaps> scores(Index field, Index split);
  std::shared_ptr<const Climatology> climatology(Index field, Index length, Anomaly::Period period,
                                                 std::string& digest);
  PassRequest pass_request(std::string kind, Index field, const Extent& extent, Index length);
  PassResult obtain_statistics(Index field, Index split, Index length, Split::Weight weight, bool with_scores);
  void check_climatology(Index field, Index split);
  void check_float16(Index field, Index split);

  const OpenedJob& opened_;
  const Plan& plan_;
  Engine& engine_;
  StatisticsStore store_;
  std::recursive_timed_mutex mutex_;
  std::map<std::pair<Index, Index>, Program> programs_;
  std::map<Index, std::unique_ptr<Calibration>> calibrations_;
};

}  // namespace gridstream
