#pragma once

#include "gridstream/gridstream.hpp"

namespace gridstream::cli {

/// The one change that would help a benchmark most.
struct Advice {
  std::string change;  ///< "shuffle", "memory", "disk", "convert", "subsample", "storage", "cores" or "none".
  std::string text;
  std::string flags;  ///< That make the change: of `convert` for that one, else of the same command.
};

/// Takes the alternatives that the plan lists for the split, and scales the measured times by what each would decode.
Advice advise(const PlanReport& plan, const SplitReport& split, const Metrics& metrics, Bottleneck bottleneck);

}  // namespace gridstream::cli
