#pragma once

#include <tuple>

#include "readers/cf/file_info.hpp"
#include "readers/cf/roles.hpp"

namespace gridstream {

/// Finds the valid times of a file's variables. Variables whose times come from the same arrays get the same object.
class TimeAxes {
 public:
  struct Options {
    bool may_be_bounded = false;  ///< The file's attributes may say which of its times are written.
  };

  struct Found {
    std::shared_ptr<const TimeAxis> axis;
    bool gives_run_starts = false;  ///< No one valid time belongs to a step.
  };

  TimeAxes(const CoordinateIndex& index, Options options) : index_(index), options_(options) {}

  Found of(const Array& variable, const Roles& roles);

  [[nodiscard]] std::shared_ptr<const TimeAxis> none() const { return none_; }
  static std::shared_ptr<const TimeAxis> at(Time time);

 private:
  using Shared = std::shared_ptr<const TimeAxis>;
  struct Candidates;

  [[nodiscard]] Candidates candidates_for(const Array& variable, const Roles& roles) const;
  Shared stated_valid_time(const Candidates& candidates);
  Shared start_plus_lead(const Candidates& candidates);
  Found other_dates(const Candidates& candidates);
  Shared from_flags(const Array& variable, const Roles& roles);

  Shared decoded(const Array& coordinate);
  Shared forecast(const Array& start, const Array& lead_or_valid_time, Index steps);

  const CoordinateIndex& index_;
  Options options_;
  Shared none_ = std::make_shared<const TimeAxis>();
  /// By the arrays that they come from, and their number of steps.
  std::map<std::tuple<const Array*, const Array*, Index>, Shared> known_;
};

}  // namespace gridstream
