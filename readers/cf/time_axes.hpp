#pragma once

#include "readers/cf/file_info.hpp"
#include "readers/cf/roles.hpp"

namespace gridstream {

/// Finds the times of a file's variables. Variables with the same time coordinate get the same object.
class TimeAxes {
 public:
  explicit TimeAxes(const Container& file) : file_(file) {}

  std::shared_ptr<const TimeAxis> of(const Array& variable, const Roles& roles);

  static std::shared_ptr<const TimeAxis> at(Time time);

 private:
  std::shared_ptr<const TimeAxis> along(const Array& variable, const Roles& roles);
  std::shared_ptr<const TimeAxis> scalar(const Array& variable);
  std::shared_ptr<const TimeAxis> decoded(const Array& coordinate, const Array* lead_time);

  const Container& file_;
  std::map<const Array*, std::shared_ptr<const TimeAxis>> known_;
};

}  // namespace gridstream
