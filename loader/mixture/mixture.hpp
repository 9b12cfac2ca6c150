#pragma once

#include <string>
#include <vector>

#include "core/numbers.hpp"
#include "gridstream/dataset.hpp"

namespace gridstream {

/// The parts of a mixture, each opened as a dataset with its share of the one budget. Thread-safe.
class Dataset::Mixture {
 public:
  /// Throws, naming the least budget that works, if the parts do not fit together.
  Mixture(Job job, const Hooks& hooks);

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const std::vector<Dataset>& parts() const { return parts_; }

  /// Of the parts that have this split.
  [[nodiscard]] Stream stream(std::string_view split, const StreamOptions& options) const;

  [[nodiscard]] PlanReport describe(Index world) const;

 private:
  const Job job_;
  std::vector<Dataset> parts_;
};

}  // namespace gridstream
