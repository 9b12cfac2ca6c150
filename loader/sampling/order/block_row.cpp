#include "loader/sampling/order/block_row.hpp"

namespace gridstream {
namespace {

enum RowSeed : Index { kShortRound, kFirstPart, kTimes, kPoints };

}  // namespace

BlockRow::BlockRow(const Triple& lattice, const Triple& block, Seed seed)
    : lattice_(lattice),
      block_anchors_(block[0]),
      parts_{lattice[0] / block[0], ceil_div(lattice[1], block[1]), ceil_div(lattice[2], block[2])},
      seed_(seed),
      short_round_((seed / kShortRound).below(parts_[0] + 1)) {}

Index BlockRow::first_of_part(int axis, Index part) const { return mul_add_div(part, lattice_[axis], 0, parts_[axis]); }

Index BlockRow::part_of(int axis, Index stratum) const {
  return mul_add_div(stratum, parts_[axis], parts_[axis] - 1, lattice_[axis]);
}

BlockRow::Block BlockRow::part_holding(Index nth) const {
  const Index y = part_of(1, nth / lattice_[2]);
  const Range rows{first_of_part(1, y), first_of_part(1, y + 1)};
  const Index strata_above = rows.begin * lattice_[2];
  const Index x = part_of(2, (nth - strata_above) / rows.size());
  const Range columns{first_of_part(2, x), first_of_part(2, x + 1)};
  return {.number = y * parts_[2] + x,
          .origin = {0, rows.begin, columns.begin},
          .size = {0, rows.size(), columns.size()},
          .places = {strata_above + rows.size() * columns.begin, strata_above + rows.size() * columns.end}};
}

BlockRow::Block BlockRow::block_at(Index place) const {
  const Index strata = lattice_[1] * lattice_[2];
  const Index round_size = block_anchors_ * strata;
  const Index anchors_left_over = lattice_[0] % block_anchors_;
  const Range short_places{short_round_ * round_size, short_round_ * round_size + anchors_left_over * strata};

  Index round = parts_[0];
  Index anchors = anchors_left_over;
  Index within_round = place - short_places.begin;
  if (!short_places.contains(place)) {
    const Index among_whole_rounds = place < short_places.begin ? place : place - short_places.size();
    round = among_whole_rounds / round_size;
    anchors = block_anchors_;
    within_round = among_whole_rounds % round_size;
  }
  // Each round starts at another part, so that far places of the row are not at the same part of the grid.
  const Index turn = part_holding((seed_ / kFirstPart / round).below(strata)).places.begin;
  const Index turned = (within_round + turn * anchors) % (strata * anchors);

  Block block = part_holding(turned / anchors);
  const Index time = round == parts_[0] ? round : Permutation{parts_[0], seed_ / kTimes / block.number}(round);
  const Index first_place = place - (turned - block.places.begin * anchors);
  block.number += round * parts_[1] * parts_[2];
  block.origin[0] = time * block_anchors_;
  block.size[0] = anchors;
  block.places = {first_place, first_place + product(block.size)};
  return block;
}

Visit BlockRow::operator()(Index place) const {
  const Block block = block_at(place);
  const Permutation points{block.places.size(), seed_ / kPoints / block.number};
  Triple at = unravel(points(place - block.places.begin), block.size);
  for (int axis = 0; axis < 3; ++axis) at[axis] += block.origin[axis];
  return {at, {block.origin[0], block.origin[0] + block.size[0]}, block.number};
}

}  // namespace gridstream
