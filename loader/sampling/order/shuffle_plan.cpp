// Every rank makes this plan for itself, and all must reach the same one. So it uses only whole numbers and the basic
// floating-point operations, in a fixed order.

#include "loader/sampling/order/shuffle_plan.hpp"

#include <cmath>
#include <set>

#include "loader/engine/gather.hpp"

namespace gridstream {
namespace {

/// Chunks no larger than a patch waste at most this factor under a full shuffle, which is then worth its price.
constexpr double kTolerableWaste = 4.25;
/// How much more than the cheapest block plan a more random one may decode.
constexpr double kPriceOfRandomness = 1.25;
constexpr Index kMostMixed = 256;
/// Places at which an axis is measured.
constexpr Index kTrials = 16;

/// One array that the split reads, whichever fields name it.
struct ArrayUse {
  Index field;
  const Variable* variable;
  const Segment* segment;  ///< A typical one.
  Index channel_chunks;
};

/// What blocks of one size touch along one axis, for each array.
struct AxisCost {
  Index size = 0;              ///< In points of the lattice.
  std::vector<double> chunks;  ///< Along y and x: chunks, over all blocks. In time: decoded bytes for each point.
  std::vector<double> held;    ///< Along y and x: chunks, in the worst block. In time: bytes to hold, likewise.
};

struct Candidate {
  Triple block;
  double cost;  ///< Decoded bytes for each sample.
  double held;
};

/// Small numbers one by one, then in strides of a quarter, and `most` itself.
std::set<Index> sizes_to_try(Index most) {
  std::set<Index> sizes{most};
  for (Index size = 1; size < most; size += size < 16 ? 1 : size / 4) sizes.insert(size);
  return sizes;
}

class Planner {
 public:
  Planner(std::span<const Footprint> footprints, const Anchors& anchors, const Sampler& sampler, Index pool_bytes)
      : footprints_(footprints), anchors_(anchors), sampler_(sampler), room_(0.97 * static_cast<double>(pool_bytes)) {
    std::set<std::tuple<Index, const Layout*, std::vector<Position>>> seen;
    for (Index field = 0; field < std::ssize(footprints); ++field) {
      for (const Variable& variable : footprints[field].extent().series->variables) {
        const Segment* segment = variable.locate(footprints[field].extent().steps.begin).segment;
        const Layout& layout = *segment->source.layout;
        std::set<Position> chunks;
        for (Position position : segment->placement->channels) {
          for (int axis = 0; axis < layout.rank(); ++axis) position[axis] /= layout.chunk[axis];
          chunks.insert(position);
        }
        if (seen.emplace(anchors.series_group(field), &layout, std::vector(chunks.begin(), chunks.end())).second) {
          arrays_.push_back({field, &variable, segment, std::ssize(chunks)});
        }
      }
    }
  }

  [[nodiscard]] double room() const { return room_; }

  [[nodiscard]] Candidate measure(const Triple& block) const {
    return combine(cost_in_time(block[0]), cost_in_space(block[1], true), cost_in_space(block[2], false));
  }

  /// The bytes that one sample decodes when nothing is reused, and those that it needs.
  [[nodiscard]] std::pair<double, double> lone_sample() const {
    const AxisCost time = cost_in_time(1);
    double decoded = 0;
    double needed = 0;
    std::vector<Range> steps;
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      const ArrayUse& array = arrays_[i];
      decoded += time.chunks[i] * patch_chunks(array, true) * patch_chunks(array, false);
      anchors_.steps_in_use({0, 1}, array.field, steps);
      const Index map_bytes =
          product({footprints_[array.field].cells(), array.variable->channels.size(), array.variable->cell_bytes});
      for (const Range range : steps) needed += static_cast<double>(range.size()) * static_cast<double>(map_bytes);
    }
    return {decoded / static_cast<double>(sampler_.anchors_per_point()), needed};
  }

  /// Every block shape that fits the pool.
  [[nodiscard]] std::vector<Candidate> candidates() const {
    const Triple lattice = sampler_.lattice();
    std::array<std::vector<AxisCost>, 2> space;
    for (const bool along_y : {true, false}) {
      const PatchAxis& axis = along_y ? sampler_.y() : sampler_.x();
      std::set<Index> sizes;
      for (const Index pieces : sizes_to_try(axis.parts))
        sizes.insert(axis.parts_in(axis.cells_in(ceil_div(axis.parts, pieces))));
      for (const Index size : sizes) space[along_y ? 0 : 1].push_back(cost_in_space(size, along_y));
    }
    std::set<Index> lengths = sizes_to_try(lattice[0]);
    for (const Index chunks : sizes_to_try(8))
      lengths.insert(std::min(lattice[0], chunks * arrays_[0].segment->source.layout->chunk_steps()));
    std::vector<Candidate> found;
    for (const Index length : lengths) {
      const AxisCost time = cost_in_time(length);
      if (combine(time, space[0].front(), space[1].front()).held > 2 * room_) break;
      for (const AxisCost& y : space[0]) {
        for (const AxisCost& x : space[1]) {
          if (const Candidate candidate = combine(time, y, x); candidate.held <= room_) found.push_back(candidate);
        }
      }
    }
    return found;
  }

 private:
  [[nodiscard]] Index touched(const ArrayUse& array, Range cells, bool along_y) const {
    const Footprint& footprint = footprints_[array.field];
    return chunks_touched(*array.segment, along_y ? footprint.rows_under(cells) : footprint.columns_under(cells),
                          along_y);
  }

  [[nodiscard]] double patch_chunks(const ArrayUse& array, bool along_y) const {
    const PatchAxis& axis = along_y ? sampler_.y() : sampler_.x();
    Index sum = 0;
    for (Index trial = 0; trial < kTrials; ++trial) {
      const Index origin = Seed{static_cast<std::uint64_t>(trial)}.below(axis.origins());
      sum += touched(array, {origin, origin + axis.patch}, along_y);
    }
    return ratio(sum, kTrials);
  }

  [[nodiscard]] AxisCost cost_in_space(Index size, bool along_y) const {
    const PatchAxis& axis = along_y ? sampler_.y() : sampler_.x();
    const Index blocks = ceil_div(axis.parts, size);
    const Index trials = std::min(blocks, kTrials);
    AxisCost cost{size};
    for (const ArrayUse& array : arrays_) {
      Index sum = 0;
      Index most = 0;
      for (Index trial = 0; trial < trials; ++trial) {
        const Index first = trial * blocks / trials * size;
        const Index chunks = touched(array, axis.reach({first, std::min(first + size, axis.parts)}), along_y);
        sum += chunks;
        most = std::max(most, chunks);
      }
      cost.chunks.push_back(ratio(sum * blocks, trials));
      cost.held.push_back(static_cast<double>(most));
    }
    return cost;
  }

  /// The bytes to decode and to hold, at one place of the grid, for some anchors.
  [[nodiscard]] std::pair<double, double> time_footprint(const ArrayUse& array, Range anchors) const {
    std::vector<Range> steps;
    anchors_.steps_in_use(anchors, array.field, steps);
    double decoded = 0;
    double held = 0;
    std::pair<const Segment*, Index> last_chunk{};
    for (const Range range : steps) {
      for (Index step = range.begin; step < range.end;) {
        const Variable::Location at = array.variable->locate(step);
        const Layout& layout = *at.segment->source.layout;
        const PieceShape piece{layout};
        const Index length = layout.chunk_steps();
        const Index first = at.index % length;
        const Index count =
            array.variable->is_static ? range.size() : std::min({range.end - step, at.remaining, length - first});
        const std::pair chunk{at.segment, at.index / length};
        const bool is_new = std::exchange(last_chunk, chunk) != chunk;
        if (is_new) decoded += static_cast<double>(layout.chunk_bytes());
        const Index pieces = (std::min(first + count, length) - 1) / piece.steps - first / piece.steps + 1;
        if (is_new || piece.count > 1) held += static_cast<double>(piece.cost_bytes() * pieces);
        step += count;
      }
    }
    return {decoded * static_cast<double>(array.channel_chunks), held * static_cast<double>(array.channel_chunks)};
  }

  [[nodiscard]] AxisCost cost_in_time(Index size) const {
    // The anchors of a shared window are scattered, so they have nothing in common.
    const bool scattered = sampler_.anchors_per_point() > 1 && !sampler_.is_tiled();
    const Index length = scattered ? 1 : size * sampler_.anchors_per_point();
    const Index blocks = ceil_div(anchors_.count(), length);
    const Index trials = std::min(blocks, kTrials);
    AxisCost cost{size};
    for (const ArrayUse& array : arrays_) {
      double decoded = 0;
      double most = 0;
      Index covered = 0;
      for (Index trial = 0; trial < trials; ++trial) {
        const Index first = trial * blocks / trials * length;
        const Range anchors{first, std::min(first + length, anchors_.count())};
        const auto [bytes, held] = time_footprint(array, anchors);
        decoded += bytes;
        most = std::max(most, held);
        covered += anchors.size();
      }
      cost.chunks.push_back(decoded * ratio(sampler_.anchors_per_point(), covered));
      cost.held.push_back(scattered ? most * static_cast<double>(size * sampler_.anchors_per_point()) : most);
    }
    return cost;
  }

  [[nodiscard]] Candidate combine(const AxisCost& time, const AxisCost& y, const AxisCost& x) const {
    Candidate candidate{{time.size, y.size, x.size}, 0, 0};
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      candidate.cost += time.chunks[i] * y.chunks[i] * x.chunks[i];
      candidate.held += time.held[i] * y.held[i] * x.held[i];
    }
    candidate.cost /= static_cast<double>(sampler_.y().parts * sampler_.x().parts * sampler_.anchors_per_point());
    return candidate;
  }

  std::span<const Footprint> footprints_;
  const Anchors& anchors_;
  const Sampler& sampler_;
  double room_;
  std::vector<ArrayUse> arrays_;
};

Index to_bytes(double bytes) { return static_cast<Index>(std::min(bytes, static_cast<double>(kHuge))); }

/// Among the plans that decode little more than the cheapest, the one whose batches are most varied.
ShufflePlan most_random(const std::vector<Candidate>& candidates, double cheapest, const Sampler& sampler, Index batch,
                        double room) {
  const Triple lattice = sampler.lattice();
  ShufflePlan plan;
  std::tuple<bool, double, double> best{false, 0, 0};
  for (const Candidate& candidate : candidates) {
    if (candidate.cost > cheapest * kPriceOfRandomness) continue;
    const Triple& block = candidate.block;
    const Index time_blocks = ceil_div(lattice[0], block[0]);
    const Index blocks = product({time_blocks, ceil_div(lattice[1], block[1]), ceil_div(lattice[2], block[2])});
    const Index mix = std::min({to_bytes(room / candidate.held), kMostMixed, blocks});
    const double mixed = ratio(blocks, ceil_div(blocks, mix));
    const double anchors = std::min(mixed * ratio(lattice[0], time_blocks), static_cast<double>(lattice[0]));
    // Neighbouring times and places are alike, so separate blocks count for more than the anchors within one.
    const double cover = ratio(block[1] * block[2], lattice[1] * lattice[2]);
    const std::tuple score{2 * anchors > static_cast<double>(batch + 1),
                           anchors * std::sqrt(mixed * std::min(1.0, mixed * cover)), -candidate.cost};
    if (score <= best) continue;
    best = score;
    plan = {{Shuffle::Method::block,
             {block[0] * sampler.anchors_per_point(), sampler.y().cells_in(block[1]), sampler.x().cells_in(block[2])},
             mix},
            to_bytes(candidate.held * static_cast<double>(mix))};
  }
  return plan;
}

/// In time order, the pool holds whole maps for as long as a chunk lasts.
Triple block_in_time_order(std::span<const Footprint> footprints, const Sampler& sampler) {
  Index chunk_steps = 1;
  for (const Footprint& footprint : footprints) {
    for (const Variable& variable : footprint.field().series.variables)
      chunk_steps = std::max(chunk_steps, variable.description->layout.chunk_steps());
  }
  const Triple lattice = sampler.lattice();
  return {std::min(ceil_div(chunk_steps, sampler.anchors_per_point()), lattice[0]), lattice[1], lattice[2]};
}

ShufflePlan choose_plan(const Shuffle& wanted, const Planner& planner, std::span<const Footprint> footprints,
                        const Sampler& sampler, Index batch) {
  const Triple lattice = sampler.lattice();
  const double everything = planner.measure(lattice).held;
  const bool all_fits = everything <= planner.room();
  if (wanted.method == Shuffle::Method::block) {
    const double held = planner.measure(sampler.order_plan(wanted).block).held * static_cast<double>(wanted.mix);
    return {wanted, to_bytes(std::min(held, everything)), all_fits};
  }
  const double in_order = planner.measure(block_in_time_order(footprints, sampler)).held;
  ShufflePlan unblocked{
      {Shuffle::Method::full}, all_fits ? to_bytes(everything) : 0, all_fits, everything > 2 * planner.room()};
  if (wanted.method == Shuffle::Method::none || (wanted.method == Shuffle::Method::automatic && sampler.is_tiled())) {
    unblocked = {{Shuffle::Method::none}, to_bytes(in_order), all_fits};
  }
  if (wanted.method != Shuffle::Method::automatic || all_fits || (sampler.is_tiled() && in_order <= planner.room()))
    return unblocked;

  const auto [decoded, needed] = planner.lone_sample();
  const std::vector<Candidate> candidates =
      decoded > needed * kTolerableWaste ? planner.candidates() : std::vector<Candidate>{};
  double cheapest = decoded;
  for (const Candidate& candidate : candidates) cheapest = std::min(cheapest, candidate.cost);
  const double misses = 1 - planner.room() / everything;
  if (candidates.empty() || decoded * misses <= cheapest * kPriceOfRandomness)
    return {.shuffle = unblocked.shuffle, .little_reuse = unblocked.little_reuse};
  return most_random(candidates, cheapest, sampler, batch, planner.room());
}

}  // namespace

ShufflePlan plan_shuffle(const Shuffle& wanted, std::span<const Footprint> footprints, const Anchors& anchors,
                         const Sampler& sampler, Index batch, Index pool_bytes) {
  const Planner planner{footprints, anchors, sampler, pool_bytes};
  ShufflePlan plan = choose_plan(wanted, planner, footprints, sampler, batch);
  const Candidate everything = planner.measure(sampler.lattice());
  // The share of the chunks in use that the pool lacks is decoded for each sample anew.
  const bool is_full = plan.shuffle.method == Shuffle::Method::full;
  const double in_use = is_full ? everything.held : static_cast<double>(plan.working_bytes);
  plan.decoded_bytes = planner.lone_sample().first * std::max(0.0, 1 - planner.room() / in_use);
  if (plan.all_fits || is_full) return plan;
  plan.decoded_bytes += plan.shuffle.method == Shuffle::Method::block
                            ? planner.measure(sampler.order_plan(plan.shuffle).block).cost
                            : everything.cost;
  return plan;
}

}  // namespace gridstream
