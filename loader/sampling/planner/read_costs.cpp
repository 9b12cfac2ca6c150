#include "loader/sampling/planner/read_costs.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "loader/hold/disk/pool_file.hpp"
#include "loader/memory/piece_shape.hpp"
#include "loader/read/in_place.hpp"
#include "loader/read/needs.hpp"
#include "loader/sampling/planner/cost_model.hpp"
#include "readers/formats/chunks/array_reader.hpp"

namespace gridstream {
namespace {

/// Places at which an axis is measured.
constexpr Index kTrials = 16;
/// Each of these follows its anchors one by one.
constexpr Index kTrialsOfTracks = 3;

/// Small numbers one by one, then in strides of a quarter, and `most` itself.
std::set<Index> sizes_to_try(Index most) {
  constexpr Index kSmall = 16;
  std::set<Index> sizes{most};
  for (Index size = 1; size < most; size += size < kSmall ? 1 : size / 4) sizes.insert(size);
  return sizes;
}

/// Which of an array's units of so many steps holds a variable's first channel.
Position unit_holding(const Variable::Location& at, Index unit_steps) {
  const Layout& layout = *at.segment->source.layout;
  const bool decodes_alone = PieceShape{layout}.decodes_alone;
  Position unit = at.position(0);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (axis == layout.time_axis) {
      unit[axis] /= unit_steps;
    } else if (!decodes_alone) {
      unit[axis] /= layout.chunk[axis];
    }
  }
  return unit;
}

}  // namespace

ReadCosts::ReadCosts(const SplitSamples& split, Holding holding) : split_(split), holding_(holding) {
  using Use = std::tuple<Index, const Layout*, std::vector<Position>>;
  std::set<Use> seen;
  std::set<Use> seen_slices;
  std::map<Use, std::size_t> places;  // Among the arrays.
  for (Index field = 0; field < std::ssize(split.footprints); ++field) {
    const Footprint& footprint = split.footprints[field];
    const Extent& extent = footprint.extent();
    if (const auto resident = footprint.resident_bytes(); resident && holding == Holding::cutouts) {
      static_bytes_ += static_cast<double>(*resident);
      continue;
    }
    for (const Variable& variable : extent.series->variables) {
      if (variable.is_derived) continue;
      if (is_used_in_place(variable)) continue;
      const Segment* segment = variable.locate(extent.steps.begin).segment;
      const Layout& layout = *segment->source.layout;
      std::set<Position> chunks;
      for (Position position : segment->placement->channels) {
        for (int axis = 0; axis < layout.rank(); ++axis) position[axis] /= layout.chunk[axis];
        chunks.insert(position);
      }
      const Use use{split.anchors.series_group(field), &layout, std::vector(chunks.begin(), chunks.end())};
      const bool is_new_slice = variable.description->slice_at &&
                                seen_slices.emplace(std::get<0>(use), &layout, segment->placement->channels).second;
      if (!seen.insert(use).second) {
        if (is_new_slice && places.contains(use)) arrays_[places[use]].channels += variable.channels.size();
        continue;
      }
      if (holding != Holding::pieces && (variable.is_static || footprint.field().is_static)) {
        const Index rows = layout.rows();
        const Index columns = layout.shape[layout.x_axis];
        static_bytes_ += static_cast<double>(product({rows, columns, variable.channels.size(), variable.cell_bytes}));
      } else {
        places[use] = arrays_.size();
        arrays_.push_back({field, &variable, segment, std::ssize(chunks), variable.channels.size()});
      }
    }
  }
}

ReadCosts::Unit ReadCosts::unit_of(const ArrayUse& array, const Layout& layout) const {
  const PieceShape piece{layout};
  const auto channels = static_cast<double>(array.channels);
  const auto decoding = [&](double bytes) { return DecodeCost{bytes, bytes * cost::of_decoding(layout)}; };
  Unit unit{.steps = layout.chunk_steps(),
            .rows = layout.chunk_rows(),
            .columns = layout.chunk[layout.x_axis],
            .decoding = decoding(static_cast<double>(layout.chunk_bytes()) * static_cast<double>(array.channel_chunks)),
            .piece_steps = piece.steps,
            .piece_bytes = static_cast<double>(piece.cost_bytes() * array.channel_chunks)};
  if (piece.decodes_alone) {
    const Index row_bytes = piece.size_bytes / unit.rows;
    if (holding_ == Holding::cutouts) unit.rows = std::clamp<Index>(block_bytes(layout) / row_bytes, 1, unit.rows);
    unit.steps = 1;
    unit.decoding = decoding(static_cast<double>(unit.rows * row_bytes) * channels);
    unit.piece_bytes = static_cast<double>(piece.cost_bytes()) * channels;
  }
  if (array.segment->source.file->is_remote()) {
    unit.decoding.remote_bytes = unit.decoding.bytes;
    unit.decoding.requests = requests_for(array, layout, unit);
  }
  if (holding_ != Holding::disk) return unit;
  const PoolFileShape file{layout};
  const Index joined =
      ceil_div(file.steps, unit.steps) * ceil_div(file.rows, unit.rows) * ceil_div(file.columns, unit.columns);
  return {.steps = file.steps,
          .rows = file.rows,
          .columns = file.columns,
          .decoding = unit.decoding * static_cast<double>(joined),
          .piece_steps = file.steps,
          .piece_bytes = static_cast<double>(file.mean_disk_bytes(layout)) * channels};
}

double ReadCosts::requests_for(const ArrayUse& array, const Layout& layout, const Unit& unit) const {
  const auto chunks = static_cast<double>(array.channel_chunks);
  const auto channels = static_cast<double>(array.channels);
  const bool decodes_alone = PieceShape{layout}.decodes_alone;
  if (holding_ != Holding::cutouts) return decodes_alone ? 2 * channels : chunks;  // A table, and then the blocks.
  // For cutouts, one request takes what lies side by side: the blocks under a patch, or a row of tiles.
  const Footprint& footprint = split_.footprints[array.field];
  const auto side_by_side = [](Index cells, Index unit_cells, Index axis_cells) {
    return std::min(1 + ratio(cells - 1, unit_cells), static_cast<double>(ceil_div(axis_cells, unit_cells)));
  };
  if (decodes_alone) {
    const double tables = layout.scheme->traits().own_decoding ? 0 : chunks;
    return (tables + channels) / side_by_side(footprint.rows(), unit.rows, layout.rows());
  }
  if (layout.scheme->traits().has_object_per_chunk) return chunks;
  return chunks / side_by_side(footprint.columns(), unit.columns, layout.shape[layout.x_axis]);
}

bool ReadCosts::decodes_parts() const {
  return std::any_of(arrays_.begin(), arrays_.end(),
                     [](const ArrayUse& array) { return PieceShape{*array.segment->source.layout}.decodes_alone; });
}

const PatchAxis& ReadCosts::patches(Axis axis) const {
  return axis == Axis::y ? split_.sampler.y() : split_.sampler.x();
}

Index ReadCosts::units_under(const ArrayUse& array, Range cells, Axis axis) const {
  const Footprint& footprint = split_.footprints[array.field];
  const Layout& layout = *array.segment->source.layout;
  const GridMap& placed = array.segment->placement->cells;
  const Unit unit = unit_of(array, layout);
  if (axis == Axis::y) return footprint.rows_under(cells).through(placed.y).parts_touched(unit.rows);
  return footprint.columns_under(cells).through(placed.x).parts_touched(unit.columns);
}

double ReadCosts::units_under_patch(const ArrayUse& array, Axis axis) const {
  Index sum = 0;
  for (Index trial = 0; trial < kTrials; ++trial) {
    const Index origin = mul_add_div(2 * trial + 1, patches(axis).origins(), 0, 2 * kTrials);
    sum += units_under(array, {origin, origin + patches(axis).patch}, axis);
  }
  return ratio(sum, kTrials);
}

ReadCosts::AxisCost<ReadCosts::SpaceCost> ReadCosts::cost_in_space(Index size, Axis axis) const {
  const PatchAxis& along = patches(axis);
  const Index blocks = ceil_div(along.parts, size);
  const Index trials = std::min(blocks, kTrials);
  AxisCost<SpaceCost> cost{size};
  for (const ArrayUse& array : arrays_) {
    // Sites are one row of the job's grid, but lie in any rows of the maps around them.
    const Footprint& footprint = split_.footprints[array.field];
    if (axis == Axis::y && split_.sampler.x().lists_sites && footprint.overlay() != nullptr) {
      const Walk rows{footprint.extent().cells.y, footprint.extent().rows};
      const Index unit_rows = unit_of(array, *array.segment->source.layout).rows;
      const auto units = static_cast<double>(rows.through(array.segment->placement->cells.y).parts_touched(unit_rows));
      cost.arrays.push_back({units, units});
      continue;
    }
    Index sum = 0;
    Index most = 0;
    for (Index trial = 0; trial < trials; ++trial) {
      const Index first = trial * blocks / trials * size;
      const Index units = units_under(array, along.reach({first, std::min(first + size, along.parts)}), axis);
      sum += units;
      most = std::max(most, units);
    }
    cost.arrays.push_back({ratio(sum * blocks, trials), static_cast<double>(most)});
  }
  return cost;
}

std::vector<ReadCosts::AxisCost<ReadCosts::SpaceCost>> ReadCosts::costs_in_space(Axis axis) const {
  const PatchAxis& along = patches(axis);
  std::set<Index> sizes;  // Only those that a plan can state in cells.
  for (const Index blocks : sizes_to_try(along.parts))
    sizes.insert(along.parts_in(along.cells_in(ceil_div(along.parts, blocks))));
  std::vector<AxisCost<SpaceCost>> costs;
  costs.reserve(sizes.size());
  for (const Index size : sizes) costs.push_back(cost_in_space(size, axis));
  return costs;
}

/// A sum over a variable's own steps reads those, and no step of its field.
void ReadCosts::steps_in_use(const ArrayUse& array, Range anchors, std::vector<Range>& out) const {
  split_.anchors.steps_in_use(anchors, array.field, out);
  const bool is_summed = split_.footprints[array.field].field().sum_of(*array.variable).has_value();
  const Index first = is_summed ? array.variable->first_own_step : 0;
  std::erase_if(out, [&](Range steps) { return !Range{first, first + Variable::kStepsOfAxis}.contains(steps.begin); });
}

ReadCosts::TimeCost ReadCosts::cost_of_anchors(const ArrayUse& array, Range anchors) const {
  std::vector<Range> steps;
  steps_in_use(array, anchors, steps);
  TimeCost cost;
  std::pair<const Segment*, Index> last_unit{};
  // Members and runs come one after the other, and may lie in the same chunks.
  const bool has_tracks = !split_.footprints[array.field].field().series.timeline.tracks.empty();
  std::set<std::pair<const SourceFile*, Position>> seen_units;
  const Layout* known_layout = nullptr;
  Unit unit{};
  for (const Range range : steps) {
    for (Index step = range.begin; step < range.end;) {
      const Variable::Location at = array.variable->locate(step);
      const Layout& layout = *at.segment->source.layout;
      if (std::exchange(known_layout, &layout) != &layout) unit = unit_of(array, layout);
      const Index first = at.index % unit.steps;
      const Index count =
          array.variable->is_static ? range.size() : std::min({range.end - step, at.remaining, unit.steps - first});
      const std::pair this_unit{at.segment, at.index / unit.steps};
      const bool is_new = has_tracks
                              ? seen_units.emplace(at.segment->source.file.get(), unit_holding(at, unit.steps)).second
                              : std::exchange(last_unit, this_unit) != this_unit;
      if (is_new) cost.each_point = cost.each_point + unit.decoding;
      const Index pieces = (std::min(first + count, unit.steps) - 1) / unit.piece_steps - first / unit.piece_steps + 1;
      if (is_new || unit.piece_steps < unit.steps) cost.held_bytes += unit.piece_bytes * static_cast<double>(pieces);
      step += count;
    }
  }
  return cost;
}

/// A long block is judged by its start, since it has members times runs times leads of steps.
ReadCosts::TimeCost ReadCosts::estimate_for_tracks(const ArrayUse& array, Range anchors) const {
  const FieldData& field = split_.footprints[array.field].field();
  const Index chunk_steps = field.has_runs() ? 1 : array.segment->source.layout->chunk_steps();
  const Index count = std::min(anchors.size(), saturating_mul(split_.anchors.most_followed(), chunk_steps));
  const TimeCost start = cost_of_anchors(array, {anchors.begin, anchors.begin + count});
  if (field.is_static || array.variable->is_static || array.variable->is_static_in_members) return start;
  const double factor = ratio(anchors.size(), count);
  return {start.each_point * factor, start.held_bytes * factor};
}

ReadCosts::AxisCost<ReadCosts::TimeCost> ReadCosts::cost_in_time(Index size) const {
  // The anchors of a shared window are scattered, so they have nothing in common.
  const Index per_point = split_.sampler.anchors_per_point();
  const bool scattered = per_point > 1 && !split_.sampler.is_fixed() && size < split_.sampler.lattice()[0];
  const Index length = scattered ? 1 : size * per_point;
  const Index blocks = ceil_div(split_.anchors.count(), length);
  AxisCost<TimeCost> cost{size};
  for (const ArrayUse& array : arrays_) {
    const bool has_tracks = !split_.footprints[array.field].field().series.timeline.tracks.empty();
    const Index trials = std::min(blocks, has_tracks ? kTrialsOfTracks : kTrials);
    DecodeCost decoding;
    double most = 0;
    Index covered = 0;
    for (Index trial = 0; trial < trials; ++trial) {
      // Evenly spaced blocks could all lie alike in their chunks. So of 16 trials, the 5th takes a block 16 n + 5.
      const Index evenly = trial * blocks / trials;
      const Index first = (evenly - evenly % trials + trial) % blocks * length;
      const Range anchors{first, std::min(first + length, split_.anchors.count())};
      const TimeCost one = has_tracks ? estimate_for_tracks(array, anchors) : cost_of_anchors(array, anchors);
      decoding = decoding + one.each_point;
      most = std::max(most, one.held_bytes);
      covered += anchors.size();
    }
    cost.arrays.push_back(
        {decoding * ratio(per_point, covered), scattered ? most * static_cast<double>(size * per_point) : most});
  }
  return cost;
}

/// A block's rows of tiles are longer than a patch's, and follow each other in storage if they are whole.
double ReadCosts::requests_joined(const ArrayUse& array, const SpaceCost& y, const SpaceCost& x) const {
  const Layout& layout = *array.segment->source.layout;
  if (holding_ != Holding::cutouts || PieceShape{layout}.decodes_alone || layout.scheme->traits().has_object_per_chunk)
    return 1;
  const Unit unit = unit_of(array, layout);
  const bool has_whole_rows =
      x.in_worst_block >= static_cast<double>(ceil_div(layout.shape[layout.x_axis], unit.columns));
  const double units = std::min(x.in_worst_block * (has_whole_rows ? y.in_worst_block : 1),
                                ratio(kMostBytesTogether, layout.chunk_bytes()));
  return std::max(units * unit.decoding.requests / static_cast<double>(array.channel_chunks), 1.0);
}

BlockCost ReadCosts::combine(const AxisCost<TimeCost>& time, const AxisCost<SpaceCost>& y,
                             const AxisCost<SpaceCost>& x) const {
  BlockCost cost{{time.size, y.size, x.size}};
  const Sampler& sampler = split_.sampler;
  const auto samples =
      static_cast<double>(product({sampler.y().parts, sampler.x().parts, sampler.anchors_per_point()}));
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    const double units_per_sample = y.arrays[i].in_all_blocks * x.arrays[i].in_all_blocks / samples;
    DecodeCost reading = time.arrays[i].each_point * units_per_sample;
    if (reading.requests > 0) reading.requests /= requests_joined(arrays_[i], y.arrays[i], x.arrays[i]);
    cost.each_sample = cost.each_sample + reading;
    cost.held_bytes += time.arrays[i].held_bytes * y.arrays[i].in_worst_block * x.arrays[i].in_worst_block;
  }
  return cost;
}

BlockCost ReadCosts::of_block(const Triple& block) const {
  return combine(cost_in_time(block[0]), cost_in_space(block[1], Axis::y), cost_in_space(block[2], Axis::x));
}

std::vector<BlockCost> ReadCosts::of_shapes(double most_bytes, Index most_points) const {
  constexpr Index kMostWholeChunks = 8;
  const auto along_y = costs_in_space(Axis::y);
  const auto along_x = costs_in_space(Axis::x);
  const Index longest = std::min(split_.sampler.lattice()[0], most_points);
  std::set<Index> lengths = sizes_to_try(longest);
  for (Index chunks = 1; chunks <= kMostWholeChunks && !arrays_.empty(); ++chunks)
    lengths.insert(std::min(longest, chunks * arrays_[0].segment->source.layout->chunk_steps()));
  std::vector<BlockCost> shapes;
  for (const Index length : lengths) {
    const AxisCost<TimeCost> time = cost_in_time(length);
    // A longer block may lie better in its chunks, but not twice as well.
    if (combine(time, along_y.front(), along_x.front()).held_bytes > 2 * most_bytes) break;
    for (const auto& y : along_y) {
      for (const auto& x : along_x) {
        const BlockCost cost = combine(time, y, x);
        if (cost.held_bytes <= most_bytes && product(cost.block) <= most_points) shapes.push_back(cost);
      }
    }
  }
  return shapes;
}

DecodeCost ReadCosts::of_lone_sample() const {
  const AxisCost<TimeCost> time = cost_in_time(1);
  DecodeCost decoding;
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    const double units = units_under_patch(arrays_[i], Axis::y) * units_under_patch(arrays_[i], Axis::x);
    decoding = decoding + time.arrays[i].each_point * units;
  }
  return decoding * ratio(1, split_.sampler.anchors_per_point());
}

double ReadCosts::needed_bytes() const {
  double needed = 0;
  std::vector<Range> steps;
  for (const ArrayUse& array : arrays_) {
    steps_in_use(array, {0, 1}, steps);
    const Index map_bytes =
        product({split_.footprints[array.field].cells(), array.channels, array.variable->cell_bytes});
    for (const Range range : steps) needed += static_cast<double>(range.size()) * static_cast<double>(map_bytes);
  }
  return needed;
}

}  // namespace gridstream
