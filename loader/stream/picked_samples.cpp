#include "loader/stream/picked_samples.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "loader/sampling/keys.hpp"
#include "loader/stream/ring.hpp"

namespace gridstream {
namespace {

std::vector<std::vector<Point>> points_in(const SampleSet& set, const Footprint& footprint, Index count) {
  const std::string& field = footprint.field().spec->name;
  const auto found = set.point_cells.find(field);
  const auto is_outside = [&](Index cell) { return cell < -1 || cell >= footprint.cells(); };
  if (found == set.point_cells.end() || std::ssize(found->second) != std::ssize(set.samples) * count ||
      std::any_of(found->second.begin(), found->second.end(), is_outside)) {
    fail(ErrorCode::misuse, "the samples lack the cells of the points of field '{}'; keep them as the batch gave them",
         field);
  }
  std::vector<std::vector<Point>> points(set.samples.size());
  for (Index i = 0; i < std::ssize(found->second); ++i) {
    if (found->second[i] >= 0) points[i / count].push_back({found->second[i], i % count});
  }
  return points;
}

}  // namespace

PickedSamples::PickedSamples(const Batch& batch)
    : dataset_id(batch.lease_->ring->dataset_id), split(batch.lease_->ring->split), picks(batch.lease_->slot().picks) {
  for (const SlotField& field : batch.lease_->slot().fields) points.push_back(field.points);
}

PickedSamples::PickedSamples(const OpenedJob& opened, const Plan& plan, const SampleSet& set)
    : dataset_id(opened.id()), split(set.split) {
  if (split < 0 || split >= std::ssize(plan.splits))
    fail(ErrorCode::misuse, "the samples are from another job, which has a split {}; use its dataset", split);
  const SplitPlan& own = plan.splits[split];
  picks.reserve(set.samples.size());
  for (const Sample& sample : set.samples) {
    Pick& pick = picks.emplace_back(pick_at(own, sample.key));
    pick.core = sample.core;
    pick.padding = sample.padding;
  }
  points.resize(own.fields.size());
  for (std::size_t field = 0; field < points.size(); ++field) {
    const FieldLayout& layout = own.fields[field];
    if (layout.format.points) points[field] = points_in(set, own.footprints[field], layout.x_count());
  }
}

}  // namespace gridstream
