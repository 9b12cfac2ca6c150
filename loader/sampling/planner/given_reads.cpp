#include "loader/sampling/planner/given_reads.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "loader/sampling/planner/split_shuffle.hpp"

namespace gridstream {
namespace {

/// The chunks of a file that hold the same steps: its field, its file, its forecast run, and its place along time.
using ChunkRow = std::tuple<Index, const SourceFile*, Index, Index>;

/// A field is judged by its first variable that changes with time.
std::vector<ChunkRow> rows_read_at(const SplitPlan& split, Index anchor) {
  std::vector<ChunkRow> rows;
  std::vector<Range> steps;
  for (Index field = 0; field < std::ssize(split.footprints); ++field) {
    const Footprint& footprint = split.footprints[field];
    const std::vector<Variable>& variables = footprint.field().series.variables;
    const auto variable =
        std::find_if(variables.begin(), variables.end(), [](const Variable& one) { return !one.is_static; });
    if (variable == variables.end() || footprint.field().is_static || footprint.resident_bytes()) continue;
    footprint.steps_read(split.anchors.anchor_step(anchor), variable - variables.begin(), steps);
    for (const Range range : steps) {
      for (Index step = range.begin; step < range.end; ++step) {
        const Variable::Location at = variable->locate(step);
        const Source& source = at.segment->source;
        rows.emplace_back(split.anchors.series_group(field), source.file.get(), at.run_index,
                          at.index / source.layout->chunk_steps());
      }
    }
  }
  std::sort(rows.begin(), rows.end());
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  return rows;
}

struct BlockOfKeys {
  Range anchors;
  Index rows = 0;  ///< Of chunks.
};

/// An anchor joins the block that has most of its chunks. Samples of several times would chain all anchors into one
/// block, which the first batch would wait for, so a block ends at a few times the chunks of one sample.
std::vector<BlockOfKeys> put_into_blocks(const SplitPlan& split, std::map<Index, Index>& block_of_anchor) {
  constexpr Index kMostGrowth = 8;
  std::vector<BlockOfKeys> blocks;
  std::map<ChunkRow, Index> block_of_row;
  for (auto& [anchor, block] : block_of_anchor) {
    const std::vector<ChunkRow> rows = rows_read_at(split, anchor);
    std::map<Index, Index> shared{{std::ssize(blocks), 0}};
    for (const ChunkRow& row : rows) {
      if (const auto known = block_of_row.find(row); known != block_of_row.end()) ++shared[known->second];
    }
    const auto best = std::max_element(shared.begin(), shared.end(),
                                       [](const auto& a, const auto& b) { return a.second < b.second; });
    const Index added = std::ssize(rows) - best->second;
    if (best->second > 0 && blocks[best->first].rows + added <= kMostGrowth * std::ssize(rows)) {
      block = best->first;
      blocks[block] = {{blocks[block].anchors.begin, anchor + 1}, blocks[block].rows + added};
    } else {
      block = std::ssize(blocks);
      blocks.push_back({{anchor, anchor + 1}, std::ssize(rows)});
    }
    for (const ChunkRow& row : rows) block_of_row[row] = block;
  }
  return blocks;
}

}  // namespace

void plan_reads_of_given(Plan& plan, Index split) {
  SplitPlan& own = plan.splits[split];
  if (own.shuffle.all_fits) return;
  std::map<Index, Index> block_of_anchor;
  for (const Pick& pick : own.given) block_of_anchor[pick.anchor] = 0;
  const std::vector<BlockOfKeys> blocks = put_into_blocks(own, block_of_anchor);
  for (Pick& pick : own.given) {
    pick.block = block_of_anchor[pick.anchor];
    pick.anchors_nearby = blocks[pick.block].anchors;
  }

  const PlanCosts costs{samples_of(own), room_for(plan, own, 1)};
  Triple one_anchor = own.sampler.lattice();
  one_anchor[0] = 1;
  const double held_bytes =
      costs.reads(Holding::pieces).of_block(one_anchor).held_bytes * static_cast<double>(block_of_anchor.size());
  const bool pieces_will_do = held_bytes <= costs.room_bytes(Holding::pieces) || is_full_shuffle_cheap(costs);
  if (own.shuffle.holding == Holding::disk || pieces_will_do || costs.most_cutouts() < 2 * plan.batch) return;
  own.shuffle.holding = Holding::cutouts;
  own.shuffle.ranks = {1, plan.batch};
  own.shuffle.room_bytes = static_cast<Index>(costs.room_bytes(Holding::cutouts));
  // More than an epoch's would only be read for epochs that may never come.
  own.shuffle.most_cutouts = std::min(costs.most_cutouts(), std::ssize(own.given) + 2 * plan.batch);
  own.shuffle.reach = own.shuffle.most_cutouts - plan.batch;
}

}  // namespace gridstream
