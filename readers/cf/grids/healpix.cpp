#include "readers/cf/grids/healpix.hpp"

#include <bit>
#include <cmath>
#include <numbers>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

/// Rings count from 1 at the north pole to 4 side - 1, and their cells from 0 eastwards.
struct RingPlace {
  Index ring, cell;
};

/// A quarter of a ring's cells.
Index quarter_of(Index ring, Index side) { return std::min({ring, side, 4 * side - ring}); }

/// Whether a ring's first cell is centred on the meridian, and not half a cell east of it.
bool begins_on_meridian(Index ring, Index side) { return quarter_of(ring, side) == side && (ring - side) % 2 != 0; }

/// The rings before ring r of a polar cap hold 2 r (r - 1) cells.
RingPlace place_in_cap(Index cell) {
  const auto ring = static_cast<Index>((1 + std::sqrt(1 + 2 * static_cast<double>(cell))) / 2);
  return {ring, cell - 2 * ring * (ring - 1)};
}

RingPlace place_by_rings(Index cell, const Healpix& grid) {
  const Index in_cap = 2 * grid.side * (grid.side - 1);
  if (cell < in_cap) return place_in_cap(cell);
  if (cell < grid.cells() - in_cap)
    return {grid.side + (cell - in_cap) / (4 * grid.side), (cell - in_cap) % (4 * grid.side)};
  const RingPlace mirrored = place_in_cap(grid.cells() - 1 - cell);
  return {4 * grid.side - mirrored.ring, 4 * mirrored.ring - 1 - mirrored.cell};
}

Index every_second_bit(Index bits) {
  Index packed = 0;
  for (int bit = 0; bits != 0; ++bit, bits >>= 2) packed |= (bits & 1) << bit;
  return packed;
}

/// Within a face, the bits of a cell's number alternate between its steps to the north-east and to the north-west of
/// the southern corner. The faces lie in three rows of four, of which the middle one begins on the meridian.
RingPlace place_by_nesting(Index cell, Index side) {
  const Index face = cell / (side * side);
  const Index north_east = every_second_bit(cell % (side * side));
  const Index north_west = every_second_bit(cell % (side * side) / 2);
  const Index ring = (face / 4 + 2) * side - north_east - north_west - 1;
  const Index eighths = 2 * (face % 4) + (face / 4 == 1 ? 0 : 1);  // Of the circle, to the middle of the face.
  const Index half_cells = eighths * quarter_of(ring, side) + north_east - north_west;
  return {ring, floor_mod(half_cells, 8 * quarter_of(ring, side)) / 2};
}

}  // namespace

bool Healpix::is_named_by(const Attributes& mapping) { return lower(mapping.text("grid_mapping_name")) == "healpix"; }

Healpix Healpix::of(const Attributes& mapping) {
  constexpr double kLargestSide = 0x1p24;
  const double side =
      mapping.number("healpix_nside").value_or(std::exp2(mapping.number("refinement_level").value_or(-1)));
  const std::string order =
      lower(mapping.text(mapping.find("healpix_order") != nullptr ? "healpix_order" : "indexing_scheme"));
  if (side >= 1 && side <= kLargestSide && side == std::floor(side)) {
    const Healpix grid{static_cast<Index>(side), is_one_of(order, {"nest", "nested"})};
    if (grid.is_nested ? std::has_single_bit(static_cast<std::uint64_t>(side)) : order == "ring") return grid;
  }
  fail(ErrorCode::unsupported,
       "its HEALPix grid mapping gives no valid size and order; set refinement_level, and indexing_scheme to nested or "
       "ring, with ncatted");
}

std::array<double, 2> Healpix::centre_of(Index cell) const {
  const RingPlace place = is_nested ? place_by_nesting(cell, side) : place_by_rings(cell, *this);
  const Index quarter = quarter_of(place.ring, side);
  const double to_equator = ratio(2 * side - place.ring, side);
  const double sine =
      quarter == side ? to_equator * 2 / 3 : std::copysign(1 - ratio(quarter * quarter, 3 * side * side), to_equator);
  const Index half_cells = 2 * place.cell + (begins_on_meridian(place.ring, side) ? 0 : 1);
  return {std::asin(sine) * 180 / std::numbers::pi, 45 * ratio(half_cells, quarter)};
}

}  // namespace gridstream
