#include "loader/stream/picked_samples.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "loader/sampling/keys.hpp"
#include "loader/sampling/patches/augment.hpp"

namespace gridstream {
namespace {

std::vector<std::vector<Point>> points_in(const SampleSet& set, std::span<const Pick> picks, const Footprint& footprint,
                                          Index count) {
  const std::string& field = footprint.field().spec->name;
  const auto found = set.point_cells.find(field);
  const auto is_outside = [&](Index cell) { return cell < -1 || cell >= footprint.count_given_cells(); };
  if (found == set.point_cells.end() || std::ssize(found->second) != std::ssize(set.samples) * count ||
      std::any_of(found->second.begin(), found->second.end(), is_outside)) {
    fail(ErrorCode::misuse, "the samples lack the cells of the points of field '{}'; keep them as the batch gave them",
         field);
  }
  std::vector<std::vector<Point>> points(set.samples.size());
  for (Index i = 0; i < std::ssize(found->second); ++i) {
    if (found->second[i] < 0) continue;
    const Pick& pick = picks[i / count];
    const Window cells = footprint.given_cells(pick);
    const Index cell = Orientation{pick.augmentation}.turn_back(found->second[i], {cells.rows, cells.columns});
    points[i / count].push_back({cell, i % count});
  }
  return points;
}

}  // namespace

PickedSamples::PickedSamples(const Plan& plan, const SampleSet& set) : split(set.split) {
  if (set.dataset_id && *set.dataset_id != plan.opened->id())
    fail(ErrorCode::misuse, "the batch is from another dataset; use the one that it came from");
  if (!set.part.empty() && set.part != plan.opened->job().origin.part)
    fail(ErrorCode::misuse, "the samples are from another dataset, or another part of the mixture; use their own");
  if (split < 0 || split >= std::ssize(plan.splits))
    fail(ErrorCode::misuse, "the samples are from another job, which has a split {}; use its dataset", split);
  const SplitPlan& own = plan.splits[split];
  picks.reserve(set.samples.size());
  for (const Sample& sample : set.samples) {
    if (set.augments != own.spec->augment.has_value() || !may_draw(*own.spec, sample.augmentation)) {
      fail(ErrorCode::misuse, "the samples lack the flips and turns of split '{}'; keep them as the batch gave them",
           own.spec->name);
    }
    Pick& pick = picks.emplace_back(own.slice.augmented(pick_at(own, sample.key), sample.augmentation));
    pick.core = own.slice.core_in_place(sample);
    pick.padding = sample.padding;
  }
  points.resize(own.fields.size());
  for (std::size_t field = 0; field < points.size(); ++field) {
    const FieldLayout& layout = own.fields[field];
    if (layout.format.points) points[field] = points_in(set, picks, own.footprints[field], layout.x_count());
  }
}

std::vector<std::uint8_t> core_mask_of(const PickedSamples& samples, const SplitPlan& split, Index field) {
  const FieldLayout& layout = split.fields[field];
  const FieldFormat& format = layout.format;
  const Index spacing = layout.spacing * format.mean_side;  // A mean counts where its first cell in place does.
  std::vector<std::uint8_t> mask(std::ssize(samples.picks) * format.cells());
  for (Index sample = 0; sample < std::ssize(samples.picks); ++sample) {
    Pick pick = samples.picks[sample];
    pick.core = split.slice.share_of(pick);
    // Points are kept in place, and maps as the batch has them.
    const Window cells = split.footprints[field].given_cells(pick);
    const Orientation orientation = format.points ? Orientation{} : Orientation{pick.augmentation};
    const Window core = orientation.turn(split.footprints[field].core(pick), {cells.rows, cells.columns});
    const auto counts = [&](Index row, Index column) -> std::uint8_t {
      return row >= core.row && row - core.row < core.rows && column >= core.column &&
                     column - core.column < core.columns
                 ? 1
                 : 0;
    };
    const std::span own = std::span{mask}.subspan(sample * format.cells(), format.cells());
    if (format.points) {
      for (const Point point : samples.points[field][sample])
        own[point.place] = counts(point.cell / cells.columns, point.cell % cells.columns);
    } else {
      const Index side = format.mean_side;
      const ShapeInPlace square{std::min(side, cells.rows), std::min(side, cells.columns)};
      const Window first = orientation.turn(Window{0, 0, 1, 1}, square);
      for (Index cell = 0; cell < format.cells(); ++cell)
        own[cell] =
            counts(cell / format.columns() * spacing + first.row, cell % format.columns() * spacing + first.column);
    }
  }
  return mask;
}

}  // namespace gridstream
