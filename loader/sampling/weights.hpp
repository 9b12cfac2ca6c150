#pragma once

#include "loader/sampling/sampler.hpp"
#include "loader/statistics/statistics_pass.hpp"

namespace gridstream {

/// The weights of one anchor's origins, by square of the score grid. Rebuilt when the anchor changes.
struct WeightTable {
  Index anchor = -1;
  std::vector<double> weights;   ///< Of each origin in a square.
  std::vector<double> row_sums;  ///< Running, over the origins of whole rows of squares.
};

/// Sampling in proportion to a weight, for min_valid, weight = "area" and importance.
///
/// Nothing is drawn and rejected. The lattice of an epoch is bent: each coordinate of a stratified point in the unit
/// cube goes through an inverse distribution function. That keeps the epoch's length, keeps neighbours in the lattice
/// near each other in the files, and gives each sample's exact probability.
class Weights {
 public:
  /// `scores` has an entry for each field, null where the field plays no part. Throws if every weight is 0.
  Weights(Context& context, const Split& split, const View& view, const Anchors& anchors, const Sampler& sampler,
          std::vector<std::shared_ptr<const ScoreMaps>> scores);

  /// Sets the pick's anchor, origin and probability from a point of the unit cube.
  void draw(const std::array<double, 3>& point, WeightTable& table, Pick& pick) const;

  /// What one WeightTable, and building it, takes.
  static Index table_bytes(const Split& split, const Sampler& sampler);

  /// The size of a score square, in rows and columns.
  static std::array<Index, 2> square_for(const Sampler& sampler);

 private:
  void fill(Index anchor, WeightTable& table) const;
  void apply_scores(Index anchor, Index field, WeightTable& table) const;
  [[nodiscard]] Range origins_in(Index square, int axis) const;
  [[nodiscard]] Index anchor_at(double share) const;

  const Context& context_;
  const Split& split_;
  const Anchors& anchors_;
  std::array<PatchAxis, 2> axes_;
  std::vector<std::shared_ptr<const ScoreMaps>> scores_;
  Index importance_field_ = -1;
  std::array<Index, 2> square_{};
  std::array<Index, 2> squares_{};
  std::vector<double> area_sums_;    ///< Running, over rows. Empty unless weighted by area.
  std::vector<double> anchor_sums_;  ///< Running. Empty if all anchors weigh the same.
};

}  // namespace gridstream
