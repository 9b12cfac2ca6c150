#pragma once

#include "core/json.hpp"
#include "gridstream/gridstream.hpp"

namespace gridstream::cli {

/// The one change that would help a benchmark most.
struct Advice {
  std::string change;  ///< "shuffle", "memory", "convert", "subsample", "storage", "cores" or "none".
  std::string text;
  std::string flags;  ///< That make the change: of `convert` for that one, else of the same command.
};

/// Plans the job again with each change, and scales the measured times by what it would then decode.
Advice advise(const Job& job, const std::string& split, const Json& plan, const std::string& bottleneck,
              const Metrics& metrics, double seconds);

}  // namespace gridstream::cli
