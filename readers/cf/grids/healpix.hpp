#pragma once

#include <array>

#include "readers/formats/container.hpp"

namespace gridstream {

/// The grid of Gorski et al. (2005): twelve faces, each of `side` by `side` cells of equal area.
struct Healpix {
  Index side = 1;
  bool is_nested = false;  ///< Else its cells are numbered ring by ring, from the north.

  /// From a grid mapping, as CF spells it or as ICON does. Throws ErrorCode::unsupported, with the bare cause, if
  /// it does not say its size and its order.
  static Healpix of(const Attributes& mapping);
  static bool is_named_by(const Attributes& mapping);

  [[nodiscard]] Index cells() const { return 12 * side * side; }

  /// The latitude and the longitude of a cell's centre, in degrees.
  [[nodiscard]] std::array<double, 2> centre_of(Index cell) const;
};

}  // namespace gridstream
