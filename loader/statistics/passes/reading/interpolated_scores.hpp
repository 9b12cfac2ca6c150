#pragma once

#include <vector>

#include "loader/statistics/passes/reading/statistics_pass.hpp"

namespace gridstream {

/// Scores the maps of an interpolated field on the job's cells, as samples hold them. One missing cell of a coarse
/// field spoils many of those. It serves one thread, which gives it each map's strips whole and in order.
class InterpolatedScores {
 public:
  /// 0 for an input that has no such scores.
  static Index size_bytes(const PassInput& input);

  InterpolatedScores(const PassInput& input, const File& array);

  void add(const Sweep::Strip& strip);

 private:
  const PassInput& input_;
  ScoreOutput out_;
  std::vector<float> map_;  ///< Each row ends with its first cell again, for a field that goes round the globe.
  std::vector<float> rows_;
};

}  // namespace gridstream
