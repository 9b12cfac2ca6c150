#pragma once

#include <array>

#include "core/values/moments.hpp"
#include "gridstream/statistics.hpp"
#include "loader/statistics/passes/pass_input.hpp"

namespace gridstream {

ChannelStatistics to_statistics(const std::string& name, const Moments& moments);

/// For each channel of a field, the first that differs from it only along the dimensions `over`.
std::vector<Index> pools_of(const FieldData& field, std::span<const std::string> over);

/// How far a mean and a standard deviation that come from some steps may lie from those of all steps.
///
/// The cells of one map are far from independent, so each step counts as one observation, as if the steps had been
/// drawn at random. Spreading them over seasons and hours makes the real error smaller.
class SamplingError {
 public:
  void add_step(const Moments& step);

  /// Sets the two errors, given what was made of the same steps. `share` is the part of all steps that they are.
  void report(ChannelStatistics& statistics, double share) const;

 private:
  /// A step's weight, and its weighted sums of (x - origin) and of (x - origin)².
  using Sums = std::array<double, 3>;

  [[nodiscard]] double variance_of(const Sums& factors, double share) const;

  Index steps_ = 0;
  double weight_ = 0;
  double origin_ = 0;               ///< The first mean. It keeps the sums small.
  std::array<Sums, 3> products_{};  ///< Of each pair of Sums, summed over the steps.
};

/// Merges the moments of a pass's parts into each channel's statistics.
class Tally {
 public:
  explicit Tally(const PassInput& input);

  /// One Moments for each of `channels`; under statistics.steps, that for each step. A channel's parts must come in
  /// order of time.
  void add(Range channels, std::span<const Moments> moments);

  [[nodiscard]] std::vector<ChannelStatistics> statistics() const;

 private:
  const PassInput& input_;
  std::vector<Index> pools_;
  std::vector<Moments> totals_;  ///< At the first channel of each pool, as are the errors.
  std::vector<SamplingError> errors_;
};

}  // namespace gridstream
