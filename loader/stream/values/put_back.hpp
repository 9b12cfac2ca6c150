#pragma once

#include <span>

#include "gridstream/values.hpp"
#include "loader/stream/assembly/sample_maps.hpp"

namespace gridstream {

/// Undoes the flips and turns of some samples in a field's physical values.
void put_values_back(const SampleMaps& maps, const PickedSamples& samples, const ValueOptions& options,
                     std::span<float> values);

}  // namespace gridstream
