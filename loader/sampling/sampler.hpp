#pragma once

#include "gridstream/batch.hpp"
#include "loader/sampling/anchors.hpp"
#include "loader/sampling/order/epoch_order.hpp"

namespace gridstream {

class Weights;
struct WeightTable;

/// How patches are placed along one axis of a view.
struct PatchAxis {
  Index length = 0;
  Index patch = 0;
  bool wraps = false;
  Index parts = 1;  ///< Strata, or tiles.
  Index core = 0;   ///< For tiles: the cells that each counts. Else 0.
  Index halo = 0;

  [[nodiscard]] Index origins() const { return wraps ? length : length - patch + 1; }

  /// The origin of a tile; in a stratum, the one that `draw`, from [0, origins()), picks. Over all strata and
  /// draws, every origin comes up equally often. It may be negative where it wraps.
  [[nodiscard]] Index origin(Index part, Index draw) const;

  /// The cells that patches of some adjacent parts may cover.
  [[nodiscard]] Range reach(Range some_parts) const;

  /// How many parts make a block of `cells`, and back.
  [[nodiscard]] Index parts_in(Index cells) const;
  [[nodiscard]] Index cells_in(Index some_parts) const;
};

/// A sample, in the loader's own terms.
struct Pick {
  Index anchor = 0;
  Index row = 0;  ///< In the view.
  Index column = 0;
  Window core;
  double probability = 0;
  bool padding = false;
  Range anchors_nearby;
  Seed seed{0};  ///< For further choices within it.
};

/// Which samples an epoch of a split holds: a lattice of anchors and parts of the grid, and for each point of it a
/// pure function from the seed and the epoch to a patch. Immutable.
class Sampler {
 public:
  /// Throws if the patch does not fit the view.
  Sampler(const Context& context, const Split& split, const View& view, Index anchors);

  /// Makes each point of the lattice a whole batch of anchors at one window. Throws if there are too few anchors.
  void share_window(Index batch);

  [[nodiscard]] const PatchAxis& y() const { return y_; }
  [[nodiscard]] const PatchAxis& x() const { return x_; }
  [[nodiscard]] bool is_tiled() const { return y_.core > 0; }

  /// Anchors for each point of the lattice.
  [[nodiscard]] Index bundle() const { return bundle_; }
  [[nodiscard]] Triple lattice() const;
  [[nodiscard]] Index samples() const { return saturating_mul(product(lattice()), bundle_); }

  [[nodiscard]] OrderPlan order_plan(const Shuffle& shuffle) const;
  [[nodiscard]] EpochOrder order(const Shuffle& shuffle, Index epoch) const;

  /// `weights` is null for uniform sampling; `table` is the calling thread's room for it.
  Pick pick(EpochOrder& order, Index epoch, Index position, const Weights* weights, WeightTable& table) const;

 private:
  void place_tiles(const Context& context, const Split& split);
  void place_strata(const Split& split);

  PatchAxis y_, x_;
  Index anchors_;
  Index bundle_ = 1;
  Seed seed_;
  std::string split_name_;
};

}  // namespace gridstream
