#pragma once

#include <optional>

#include "loader/hold/engine.hpp"
#include "loader/sampling/anchors.hpp"
#include "loader/sampling/patches/patch_axis.hpp"
#include "loader/sampling/weighting/score_maps.hpp"
#include "loader/sampling/weighting/valid_sites.hpp"

namespace gridstream {

class Weights;

/// The weights of one anchor's origins, by square of the score grid. Rebuilt when the anchor changes.
struct WeightTable {
  const Weights* source = nullptr;
  Index anchor = -1;
  std::vector<double> weights;      ///< Of each origin in a square.
  std::vector<double> row_sums;     ///< Running, over the origins of whole rows of squares.
  std::vector<double> column_sums;  ///< Likewise, within the row that was drawn last.
};

/// Sampling in proportion to a weight, for min_valid, weight = "area" and importance.
///
/// Each point of an epoch's lattice gives three shares from 0 to 1, for time, y and x. Without weights, a share of 0.5
/// picks the anchor halfway along. With them, it picks the anchor at which the running sum of weights reaches half the
/// total: of four anchors that weigh 1, 0, 0 and 3, the first takes the shares below 0.25, and the last all others.
/// Rows and columns follow in the same way. So nothing is drawn and rejected: the epoch keeps its length, neighbours in
/// the lattice stay near each other in the files, and each sample's probability is exact.
class Weights {
 public:
  /// How patches are weighed under weight = "area".
  enum class Areas { of_cells, by_rows };

  /// `scores` has an entry for each field, null where the field plays no part. Throws if every weight is 0.
  Weights(const OpenedJob& opened, Engine& engine, const Split& split, const View& view, const Anchors& anchors,
          const PatchAxes& axes, std::span<const Footprint> footprints,
          std::vector<std::shared_ptr<const ScoreMaps>> scores, Areas areas);

  /// Sets the pick's anchor, origin and probability from a point of the unit cube.
  void draw(const std::array<double, 3>& point, WeightTable& table, Pick& pick) const;

  /// Where sites are samples and only `min_valid` chooses among them, the valid ones are listed, and each comes once.
  static bool lists_valid_sites(const Split& split, const PatchAxes& axes);
  /// Null unless they are.
  [[nodiscard]] const ValidSites* valid_sites() const { return valid_sites_ ? &*valid_sites_ : nullptr; }

  /// What one WeightTable, and building it, takes.
  static Index table_bytes(const Split& split, const PatchAxes& axes);

  /// The size of a score square, in rows and columns.
  static std::array<Index, 2> square_for(const PatchAxes& axes);
  /// The same in the cells of one field.
  static std::array<Index, 2> square_for(const Split& split, const PatchAxes& axes, const Footprint& footprint);

  /// Whether a field on another grid is scored after its interpolation, as `min_valid` needs. Else its own cells are.
  static bool scores_job_cells(const Split& split, const Footprint& footprint);

  /// -1 without `importance`.
  static Index importance_field(const Job& job, const Split& split);

 private:
  void measure_squares(const View& view);
  void measure_runs_of_cells(const View& view);
  void fill(Index anchor, WeightTable& table) const;
  void apply_scores(Index anchor, Index field, WeightTable& table) const;
  void apply_scores_of_other_grid(Index field, std::span<const Score> map, WeightTable& table) const;
  [[nodiscard]] Range origins_in(Index square, int axis) const;
  [[nodiscard]] Index choices_in(Index square, int axis) const;
  [[nodiscard]] Index anchor_at(double share) const;

  const OpenedJob& opened_;
  const Split& split_;
  const Anchors& anchors_;
  PatchAxes axes_;
  std::span<const Footprint> footprints_;
  std::vector<std::shared_ptr<const ScoreMaps>> scores_;
  Index importance_field_ = -1;
  std::array<Index, 2> square_{};
  std::array<Index, 2> squares_{};
  /// For each scored field that has a `grid`, and each square of origins: the field's rows and columns under its
  /// patches.
  std::vector<std::vector<std::array<Range, 2>>> reaches_;
  std::vector<double> area_sums_;  ///< Running, over rows, if weighted by those.
  /// If weighted by the areas of cells: the mean area of the patches that begin in each square.
  std::vector<double> square_areas_;
  /// On a flat grid, whose neighbours in the list may differ widely: running, over the patches' own areas.
  std::vector<double> origin_sums_;
  std::vector<double> anchor_sums_;  ///< Running. Empty if all anchors weigh the same.
  std::optional<ValidSites> valid_sites_;
};

}  // namespace gridstream
