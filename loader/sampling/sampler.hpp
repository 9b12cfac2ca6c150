#pragma once

#include "loader/fields/pick.hpp"
#include "loader/sampling/anchors.hpp"
#include "loader/sampling/order/epoch_order.hpp"
#include "loader/sampling/patches/patch_axis.hpp"
#include "loader/sampling/weighting/weights.hpp"

namespace gridstream {

/// Those that an order is made for.
struct Ranks {
  Index count = 1;
  Index batch = 1;  ///< The samples that each takes at a time.
};

/// Which samples an epoch of a split holds: a lattice of anchors and parts of the grid, and for each point of it a
/// pure function from the seed and the epoch to a patch. Immutable.
class Sampler {
 public:
  /// Throws if the patches cannot wrap or tile as the job asks.
  Sampler(const OpenedJob& opened, const Split& split, const View& view, PatchShape patch, const Anchors& anchors);

  /// A copy in which each point of the lattice is a whole batch of anchors at one window. Throws if there are too few
  /// anchors.
  [[nodiscard]] Sampler with_shared_window(Index batch) const;

  [[nodiscard]] const PatchAxis& y() const { return y_; }
  [[nodiscard]] const PatchAxis& x() const { return x_; }
  [[nodiscard]] PatchAxes axes() const { return {y_, x_}; }
  [[nodiscard]] bool is_tiled() const { return y_.core > 0; }

  /// Whether every epoch has the same samples and gives them all: so it is for tiles, and for a held-out split.
  [[nodiscard]] bool is_fixed() const { return is_tiled() || is_held_out_; }

  /// 1, or the batch where its samples share a window.
  [[nodiscard]] Index anchors_per_point() const { return anchors_per_point_; }
  [[nodiscard]] Triple lattice() const;
  [[nodiscard]] Index samples() const { return saturating_mul(product(lattice()), anchors_per_point_); }

  [[nodiscard]] OrderPlan order_plan(const Shuffle& shuffle, Ranks ranks = {}) const;
  [[nodiscard]] EpochOrder order(const Shuffle& shuffle, Ranks ranks, Index epoch) const;

  /// `weights` is null for uniform sampling; `table` is the calling thread's room for it.
  Pick pick(EpochOrder& order, Index epoch, Index position, const Weights* weights, WeightTable& table) const;

  /// The anchor that pick() would give without weights.
  [[nodiscard]] Index anchor_at(EpochOrder& order, Index epoch, Index position) const;

 private:
  /// Of the nth sample at a point of the lattice. Past the last anchor, for padding, it is the last.
  [[nodiscard]] Index anchor_of(Index point, Index nth, Index epoch) const;
  void place_tiles(const OpenedJob& opened, const Split& split);
  void place_strata(const Split& split);

  PatchAxis y_, x_;
  Index anchors_;
  Index days_;
  Index anchors_per_point_ = 1;
  Seed seed_;
  bool is_held_out_;
  bool begins_within_day_;
  std::string split_name_;
};

}  // namespace gridstream
