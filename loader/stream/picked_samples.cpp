#include "loader/stream/picked_samples.hpp"

#include "loader/stream/ring.hpp"

namespace gridstream {

PickedSamples::PickedSamples(const Batch& batch)
    : dataset_id(batch.lease_->ring->dataset_id), split(batch.lease_->ring->split), picks(batch.lease_->slot().picks) {
  for (const SlotField& field : batch.lease_->slot().fields) points.push_back(field.points);
}

}  // namespace gridstream
