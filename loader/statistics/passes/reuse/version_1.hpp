#pragma once

#include "loader/sampling/plan.hpp"
#include "loader/statistics/passes/pass_input.hpp"
#include "loader/statistics/saved/result_file.hpp"

namespace gridstream {

/// Finds what format version 1 saved for a pass, and gives it as a result of today's. The files stay as they are, and
/// nothing is saved under these names. None of this may change.
class Version1Results {
 public:
  using Lookup = FunctionRef<std::optional<PassResult>(const PassRequest&)>;

  Version1Results(const Job& job, const Plan& plan) : job_(job), plan_(plan) {}

  [[nodiscard]] std::optional<PassResult> statistics(const PassInput& input, Lookup look_up) const;

  /// It has one array for all variables.
  [[nodiscard]] std::optional<PassResult> climatology(const PassInput& input, Anomaly::Period period,
                                                      Lookup look_up) const;

 private:
  [[nodiscard]] PassRequest renamed(PassRequest todays, const PassInput& input) const;
  [[nodiscard]] std::string digest_of_transforms(const PassInput& input) const;

  const Job& job_;
  const Plan& plan_;
};

}  // namespace gridstream
