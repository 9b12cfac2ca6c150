// The block shuffle puts the blocks in a random row, cuts the row into groups of `mix`, and shuffles the samples of
// each group. Finding a position's group needs the number of samples before each place in the row. That is a formula
// rather than a table, because the kinds of block are spread evenly along the row, and permuted within their kind.

#include "loader/sampling/order/block_order.hpp"

#include <algorithm>

namespace gridstream {
namespace {

enum BlockSeed : Index { kPhase = 1, kBlocks, kRound, kStrata };

}  // namespace

BlockOrder::BlockOrder(const Triple& lattice, const OrderPlan& plan, Seed seed) : plan_(plan), seed_(seed) {
  for (int edges = 0; edges < 8; ++edges) {
    Kind kind{};
    for (int axis = 0; axis < 3; ++axis) {
      const Index whole = lattice[axis] / plan.block[axis];
      const Index rest = lattice[axis] % plan.block[axis];
      const bool edge = (edges >> axis & 1) != 0;
      kind.origin[axis] = edge ? whole * plan.block[axis] : 0;
      kind.size[axis] = edge ? rest : plan.block[axis];
      kind.blocks[axis] = edge ? std::min<Index>(rest, 1) : whole;
    }
    kind.count = product(kind.blocks);
    if (kind.count > 0) kinds_.push_back(kind);
    block_count_ += kind.count;
  }
  Index remaining = block_count_;
  for (Kind& kind : kinds_) {
    kind.phase = (seed / kPhase / remaining).below(remaining);
    remaining -= kind.count;
  }
  group_count_ = ceil_div(block_count_, plan.mix);
}

BlockOrder::Counts BlockOrder::kinds_before(Index place) const {
  Counts counts{};
  Index remaining = block_count_;
  for (std::size_t i = 0; i < kinds_.size(); ++i) {
    counts[i] = mul_add_div(place, kinds_[i].count, kinds_[i].phase, remaining);
    place -= counts[i];
    remaining -= kinds_[i].count;
  }
  return counts;
}

Index BlockOrder::points_before(Index place) const {
  const Counts counts = kinds_before(place);
  Index points = 0;
  for (std::size_t i = 0; i < kinds_.size(); ++i) points += counts[i] * product(kinds_[i].size);
  return points;
}

void BlockOrder::enter_group_of(Index position) {
  Range groups{0, group_count_};
  while (groups.size() > 1) {
    const Index middle = groups.begin + groups.size() / 2;
    if (points_before(first_place(middle)) <= position) {
      groups.begin = middle;
    } else {
      groups.end = middle;
    }
  }
  group_ = groups.begin;
  group_positions_ = {points_before(first_place(group_)), points_before(first_place(group_ + 1))};

  const Counts begin = kinds_before(first_place(group_));
  const Counts end = kinds_before(first_place(group_ + 1));
  blocks_.clear();
  for (Index i = 0; i < std::ssize(kinds_); ++i) {
    const Kind& kind = kinds_[i];
    const Permutation order{kind.count, seed_ / kBlocks / i};
    for (Index nth = begin[i]; nth < end[i]; ++nth) {
      Triple origin = unravel(order(nth), kind.blocks);
      for (int axis = 0; axis < 3; ++axis) origin[axis] = kind.origin[axis] + origin[axis] * kind.size[axis];
      blocks_.push_back({origin, kind.size, 0});
    }
  }
  std::stable_sort(blocks_.begin(), blocks_.end(),
                   [](const Block& a, const Block& b) { return a.strata() > b.strata(); });
  for (std::size_t i = 1; i < blocks_.size(); ++i)
    blocks_[i].anchors_before = blocks_[i - 1].anchors_before + blocks_[i - 1].size[0];
}

/// The group is dealt in rounds. Each takes one sample from every anchor of every block that has any left, in a fresh
/// order, so a batch spans as many times as the group allows.
Visit BlockOrder::visit_in_group(Index position) const {
  Index round = 0;
  auto end = blocks_.end();
  Index anchors = 0;
  while (true) {
    const Block& last = *(end - 1);
    anchors = last.anchors_before + last.size[0];
    if (position < (last.strata() - round) * anchors) break;
    position -= (last.strata() - round) * anchors;
    round = last.strata();
    end = std::partition_point(blocks_.begin(), end, [&](const Block& block) { return block.strata() > round; });
  }
  round += position / anchors;
  const Index nth = Permutation{anchors, seed_ / kRound / group_ / round}(position % anchors);
  const Block& block =
      *(std::partition_point(blocks_.begin(), end, [&](const Block& b) { return b.anchors_before <= nth; }) - 1);
  const Index stratum = Permutation{block.strata(), seed_ / kStrata / group_ / nth}(round);
  return {{block.origin[0] + nth - block.anchors_before, block.origin[1] + stratum / block.size[2],
           block.origin[2] + stratum % block.size[2]},
          {block.origin[0], block.origin[0] + block.size[0]},
          group_};
}

Visit BlockOrder::operator()(Index position) {
  if (!group_positions_.contains(position)) enter_group_of(position);
  return visit_in_group(position - group_positions_.begin);
}

}  // namespace gridstream
