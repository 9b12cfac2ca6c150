#pragma once

#include <array>

#include "core/numbers.hpp"

namespace gridstream {

/// How patches are placed along one axis of a view.
struct PatchAxis {
  Index length = 0;
  Index patch = 0;
  bool wraps = false;
  Index parts = 1;  ///< Strata, or tiles.
  Index core = 0;   ///< For tiles: the cells that each counts. Else 0.
  Index halo = 0;
  Index align = 1;           ///< Origins are multiples of this.
  bool lists_sites = false;  ///< Each cell is a site with samples of its own, and says nothing of its neighbours.

  /// The cells at which a patch fits, and how many of them are aligned.
  [[nodiscard]] Index origins() const { return wraps ? length : length - patch + 1; }
  [[nodiscard]] Index choices() const { return ceil_div(origins(), align); }

  /// The origin of a tile; in a stratum, the one that `draw`, from [0, choices()), picks. Over all strata and
  /// draws, every origin comes up equally often. It may be negative where it wraps.
  [[nodiscard]] Index origin(Index part, Index draw) const;

  /// The cells that patches of some adjacent parts may cover.
  [[nodiscard]] Range reach(Range some_parts) const;

  /// How many parts make a block of `cells`, and back.
  [[nodiscard]] Index parts_in(Index cells) const;
  [[nodiscard]] Index cells_in(Index some_parts) const;
};

/// Along y, and along x.
using PatchAxes = std::array<PatchAxis, 2>;

}  // namespace gridstream
