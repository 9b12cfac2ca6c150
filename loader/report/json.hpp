#pragma once

#include "core/json.hpp"
#include "gridstream/metrics.hpp"

// The reports become JSON in json.cpp. Their keys are public: add to them, but never rename or remove one.

namespace gridstream {

/// What `bench --json` and Python's Stream.metrics() both show.
Json json_of(const Metrics& metrics);

}  // namespace gridstream
