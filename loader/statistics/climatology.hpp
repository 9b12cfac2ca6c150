#pragma once

#include <map>

#include "gridstream/job.hpp"
#include "loader/engine/extent.hpp"
#include "loader/engine/gather.hpp"

namespace gridstream {

/// The steps of each period that has any, in the order of the periods.
std::map<int, std::vector<Index>> group_steps(const Extent& extent, Anomaly::Period period);

/// Each cell's mean for each day of the year, or month. It lies in a file, float32 [periods][channels][rows][columns]
/// on the field's whole grid, and is read through the pool like any other series.
class Climatology {
 public:
  /// Opens what compute_climatology() wrote for the same arguments.
  Climatology(const std::string& path, const Extent& extent, Anomaly::Period period);

  /// Whether the steps that were averaged include the period of this time.
  [[nodiscard]] bool covers(Time time) const { return places_[period_of(time)] >= 0; }

  /// "month 3", "day 60 of the year".
  [[nodiscard]] std::string describe_period(Time time) const;

  /// The means that go with a window of the field's own series.
  [[nodiscard]] MapWindow under(const MapWindow& window) const;

  /// The same for any time, whatever the window's step.
  [[nodiscard]] MapWindow under(const MapWindow& window, Time time) const;

 private:
  [[nodiscard]] int period_of(Time time) const;

  Anomaly::Period period_;
  Calendar calendar_;
  std::vector<Index> places_;  ///< For each period, its place in the file or -1.
  Series means_;
};

}  // namespace gridstream
