#pragma once

#include <map>

#include "loader/sampling/plan.hpp"
#include "loader/statistics/passes/passes.hpp"

namespace gridstream {

/// Works out which passes a job's transforms and splits need, asks for their results, and makes programs of them.
class ProgramBuilder {
 public:
  ProgramBuilder(const OpenedJob& opened, const Plan& plan, Passes& passes, const StatisticsStore& store,
                 Reporter& reporter)
      : opened_(opened), plan_(plan), passes_(passes), store_(store), reporter_(reporter) {}

  /// Of all the field's transforms. Valid as long as this object.
  const Program& program(Index field);

  /// Over the training split, as each channel's values reach its `normalise`, or else after all transforms.
  std::vector<ChannelStatistics> training_statistics(Index field);

  /// Those of the channels whose `normalise` learns from them.
  std::vector<std::optional<ChannelStatistics>> learnt_statistics(Index field);

  /// Of a field that has an anomaly.
  std::shared_ptr<const Climatology> climatology(Index field);

  /// The array of a field's scores. Null if the split's choice of patches does not look at that field.
  std::shared_ptr<const CheckedArray> scores(Index field, Index split);

  /// Throws if the split has a step for which the field's climatology would have no mean, or if it is held out
  /// and the means would be made of its own values. It needs no pass.
  void check_periods(Index field, Index split) const;

  /// The channels that would pass the range of float16 in this split, each with the value that it reaches.
  std::vector<std::string> overflowing_channels(Index field, Index split);

 private:
  /// Which values a pass is over: those of some channels of one field in one split, after its first transforms.
  struct Values {
    Index field, split, transforms;
    std::vector<bool> channels;  ///< For each of the field's. Empty means all.

    [[nodiscard]] bool has(Index channel) const { return channels.empty() || channels[channel]; }
  };

  const Program& program(Index field, Index transforms);
  PassInput input_for(const Values& values, std::string_view kind);
  PassInput statistics_input(const Values& values, bool is_computed = false);
  std::vector<ChannelStatistics> statistics(const Values& values, const std::vector<std::string>& over = {});
  std::vector<ChannelStatistics> statistics_reaching(Index field, Index transform);
  std::vector<Op> ops_for(Index field, Index transform);
  std::shared_ptr<const Climatology> climatology_after(Index field, Index transforms);
  void ask_for_scores(PassInput& input, Index field, Index split) const;
  [[nodiscard]] bool is_scored(Index field, Index split) const;
  [[nodiscard]] bool scores_need_climatology(Index field, Index split) const;
  [[nodiscard]] bool scores_need_subtrahends(Index field, Index split) const;

  const OpenedJob& opened_;
  const Plan& plan_;
  Passes& passes_;
  const StatisticsStore& store_;
  Reporter& reporter_;
  std::map<std::pair<Index, Index>, Program> programs_;  ///< By field and number of transforms.
};

}  // namespace gridstream
